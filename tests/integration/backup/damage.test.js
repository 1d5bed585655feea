// Backups that are damaged, wrongly keyed or interrupted, and restores that must not overwrite.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { before, it } from "node:test";
import { assertFailed, EXIT, fileWith, itemsIn, nameOf } from "../support/commands.js";
import { containerWith, times } from "../support/items.js";
import { Child, output, PROJECT_ROOT } from "../support/process.js";
import { SeededRandom } from "../support/random.js";
import { item } from "../support/regions.js";
import { BINARY, describeWithServer, ENGINES, holdfast, newServer } from "../support/server.js";
import { backUp, backupsIn, newPath, newTarget, restored, twinOn } from "./support.js";

const MARKER = "a-text-that-only-this-item-has";
const RANDOM_FLIPS = 6;
const HEADER_SIZE = 80;

function copyOf(directory) {
  const copy = newPath();
  fs.cpSync(directory, copy, { recursive: true });
  return copy;
}

function flipBit(path, offset) {
  const bytes = fs.readFileSync(path);
  bytes[(offset + bytes.length) % bytes.length] ^= 1;
  fs.writeFileSync(path, bytes);
}

/** Both commands fail and name it, and nothing is left behind. */
async function assertRefused(source, named, args = [], status = EXIT.failed) {
  const data = newPath("data");
  const restore = await holdfast(["restore", source, "--data", data, ...args]);
  for (const result of [restore, await holdfast(["backup", "verify", source, ...args])]) {
    assertFailed(result, /./, status);
    assert.ok(result.stderr.includes(named), `${result.stderr} does not name ${named}`);
  }
  assert.equal(fs.existsSync(data), false);
  return restore.stderr;
}

/** Runs a command whose files cannot grow large, as on a full disk. */
function withSmallFiles(args) {
  return new Child("prlimit", ["--fsize=200000", BINARY, ...args]).wait();
}

/** Resolves to a library that kills a restore once it has loaded rows, and begins on the writes. */
async function killerOfRestores() {
  const library = newPath("killer.so");
  const source = join(PROJECT_ROOT, "tests/integration/backup/killer.c");
  await output("cc", ["-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source]);
  return library;
}

describeWithServer(
  "damage",
  (server) => {
    const key = randomBytes(32).toString("base64");
    const keyed = ["--key-file", fileWith(`${key}\n`)];
    const [plain, encrypted] = [newPath(), newPath()];
    let container;
    let items;

    before(async () => {
      const filler = () => randomBytes(400).toString("hex");
      container = await containerWith(
        server,
        times(3000, (n) => item(`${n}`, { text: filler() })),
      );
      for (const id of ["a", "b", MARKER]) {
        await container.items.create(item(id));
        await backUp(server, plain);
        await backUp(server, encrypted, ...keyed);
      }
      items = await itemsIn(container);
    });

    for (const [kind, source, args] of [
      ["plain", plain, []],
      ["encrypted", encrypted, keyed],
    ]) {
      it(`verifies and restores a whole ${kind} backup`, async (t) => {
        const { stdout } = await holdfast(["backup", "verify", source, ...args, "--json"]);
        assert.equal(JSON.parse(stdout).backups, 3);
        const copy = await restored(t, source, { args });
        assert.deepEqual(await itemsIn(twinOn(copy, container)), items);
        for (const path of [source, ...fs.readdirSync(source).map((name) => join(source, name))]) {
          assert.equal(fs.statSync(path).mode & 0o077, 0, path);
        }
      });

      it(`refuses any ${kind} file that is altered, cut or missing`, async () => {
        const random = new SeededRandom(kind);
        for (const name of fs.readdirSync(source)) {
          const size = fs.statSync(join(source, name)).size;
          const offsets = [
            0,
            30,
            HEADER_SIZE,
            -20,
            -1,
            ...times(RANDOM_FLIPS, () => random.below(size)),
          ];
          const harms = [
            ...offsets.map((offset) => (path) => flipBit(path, offset)),
            ...[0, size >> 1, size - 1].map((length) => (path) => fs.truncateSync(path, length)),
            (path) => fs.appendFileSync(path, "\n"),
            (path) => fs.rmSync(path),
          ];
          const copy = copyOf(source);
          for (const harm of harms) {
            harm(join(copy, name));
            const named = fs.existsSync(join(copy, name)) ? name : name.split("-")[0];
            await assertRefused(copy, join(copy, named), args);
            fs.copyFileSync(join(source, name), join(copy, name));
          }
        }
      });
    }

    it("hides the items only when it encrypts", () => {
      const holds = (source) =>
        fs.readFileSync(join(source, backupsIn(source)[2])).includes(MARKER);
      assert.deepEqual([holds(plain), holds(encrypted)], [true, false]);
    });

    it("refuses a wrong key, none, or one that is not needed", async () => {
      const wrong = ["--key-file", fileWith(randomBytes(32).toString("hex"))];
      const first = (source) => join(source, backupsIn(source)[0]);
      const refusal = (source, args) => assertRefused(source, first(source), args, EXIT.refused);
      assert.match(await refusal(encrypted, wrong), /another key/);
      assert.match(await refusal(encrypted, []), /give its --key-file/);
      assert.match(await refusal(plain, keyed), /not encrypted/);
      assertFailed(await server.command("backup", encrypted, "--full"), /--key-file/, EXIT.refused);
    });

    it("takes a key file as editors save it, and refuses a weak or garbled one", async () => {
      const verify = (text) =>
        holdfast(["backup", "verify", encrypted, "--key-file", fileWith(text)]);
      for (const text of [key, `\uFEFF${key}\r\n`, ` ${key} \n\n`]) {
        assert.equal((await verify(text)).status, 0);
      }
      for (const text of ["", "secret", Buffer.from(`\uFEFF${key}`, "utf16le")]) {
        assertFailed(await verify(text), /at least 32 characters .* UTF-8/, EXIT.failed);
      }
    });

    it("refuses files that are swapped, or come from other backups", async () => {
      const other = newPath();
      await backUp(server, other);
      await backUp(server, other);
      const mixed = copyOf(plain);
      fs.rmSync(join(mixed, backupsIn(plain)[1]));
      fs.copyFileSync(join(other, backupsIn(other)[1]), join(mixed, backupsIn(other)[1]));
      assert.match(await assertRefused(mixed, backupsIn(other)[1]), /does not follow/);

      const swapped = copyOf(plain);
      fs.copyFileSync(join(plain, backupsIn(plain)[1]), join(swapped, backupsIn(plain)[2]));
      assert.match(await assertRefused(swapped, backupsIn(plain)[2]), /than its name says/);
    });

    it("restores up to the damage, and goes on from it only with --full", async (t) => {
      const copy = copyOf(plain);
      fs.truncateSync(join(copy, backupsIn(copy)[2]), HEADER_SIZE);
      fs.rmSync(join(copy, "index"));
      const { stdout } = await holdfast(["backup", "list", copy, "--json"]);
      const early = await restored(t, copy, { args: ["--at", JSON.parse(stdout)[1].taken] });
      assert.equal((await itemsIn(twinOn(early, container))).length, items.length - 1);

      assertFailed(await server.command("backup", copy), /only a --full backup/, EXIT.failed);
      await backUp(server, copy, "--full");
      assert.deepEqual(await itemsIn(twinOn(await restored(t, copy), container)), items);
    });

    it("leaves nothing that looks complete when a backup fails or is killed", async () => {
      const destination = newPath();
      const args = ["backup", destination, "--data", server.data];
      assertFailed(await withSmallFiles(args), /write .*unfinished: File too large/, EXIT.failed);
      assert.deepEqual(fs.readdirSync(destination), ["index"]);

      // It stops at a pipe that nobody reads, in the middle of its file.
      const draft = join(destination, "unfinished");
      await new Child("mkfifo", [draft]).wait();
      const reader = fs.openSync(draft, fs.constants.O_RDWR);
      const child = new Child(BINARY, args);
      await new Promise((resolve) => fs.read(reader, resolve));
      assertFailed(await server.command("backup", destination), /another backup/, EXIT.conflict);
      await child.stop("SIGKILL");
      fs.closeSync(reader);
      await assertRefused(destination, "holds no finished backup", [], EXIT.notFound);

      fs.rmSync(draft);
      fs.writeFileSync(draft, "what a killed backup left");
      assert.equal((await backUp(server, destination)).kind, "full");
      assert.deepEqual(fs.readdirSync(destination), [...backupsIn(destination), "index"]);
    });

    it("leaves nothing when a restore fails", async () => {
      const data = newPath("data");
      assertFailed(await withSmallFiles(["restore", plain, "--data", data]), /too large/);
      assert.equal(fs.existsSync(data), false);

      const as = ["--container", nameOf(container), "--as", `${container.database.id}/copy`];
      assertFailed(await withSmallFiles(["restore", plain, "--data", server.data, ...as]), /large/);
      const { resources } = await container.database.containers.readAll().fetchAll();
      assert.deepEqual(
        resources.map(({ id }) => id),
        [container.id],
      );
    });

    for (const engine of ENGINES) {
      it(`lets no server start on a restore that was killed (${engine})`, async (t) => {
        const { server: target, place } = await newTarget(t, { engine });
        const env = {
          LD_PRELOAD: await killerOfRestores(),
          ASAN_OPTIONS: "verify_asan_link_order=0",
        };
        assert.equal((await holdfast(["restore", plain, ...place], { env })).signal, "SIGKILL");
        await assert.rejects(target.start(), /a restore into .* has not finished/);
        if (target.storeUrl) {
          const node = newServer(t, { storeUrl: target.storeUrl });
          await assert.rejects(node.start(), /a restore into this store has not finished/);
        }
        assert.equal((await holdfast(["restore", plain, ...place])).status, 0);
        assert.deepEqual(await itemsIn(twinOn(await target.start(), container)), items);
      });

      it(`overwrites neither a directory nor a store (${engine})`, async (t) => {
        const { server: target, place } = await newTarget(t, { engine });
        const kept = await containerWith(await target.start(), [item("kept")]);
        await target.stop();
        assertFailed(await holdfast(["restore", plain, ...place]), /not empty/, EXIT.conflict);
        if (target.storeUrl) {
          const elsewhere = ["--data", newPath(), "--store", target.storeUrl];
          assertFailed(await holdfast(["restore", plain, ...elsewhere]), /holds a region/, 5);
        }
        await target.start();
        assert.deepEqual(await itemsIn(kept), [item("kept")]);
      });
    }

    it("writes no backup among other files", async () => {
      const used = join(fileWith("mine"), "..");
      assertFailed(await server.command("backup", used), /holds other files/, EXIT.conflict);
    });
  },
  { engine: "embedded", concurrency: 2 },
);
