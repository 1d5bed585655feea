// Backups that go on by themselves.
import assert from "node:assert/strict";
import { mkdirSync, rmdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { it } from "node:test";
import { assertFailed, EXIT, itemsIn, jsonOf } from "../support/commands.js";
import { containerWith } from "../support/items.js";
import { scrape, scrapeWhen } from "../support/monitoring.js";
import { Child } from "../support/process.js";
import { item } from "../support/regions.js";
import { BINARY, describeWithServer, holdfast, startServer } from "../support/server.js";
import { eventually } from "../support/waiting.js";
import { backUp, backupsIn, moment, newPath, restored, twinOn } from "./support.js";

function keepBackingUp(t, server, destination, ...args) {
  const child = new Child(BINARY, [
    "backup",
    destination,
    "--data",
    server.data,
    "--json",
    ...args,
  ]);
  t.after(() => child.stop("SIGKILL"));
  const taken = () => child.stdout.split("\n").slice(0, -1).map(JSON.parse);
  const until = (what, test) => eventually(what, () => taken().find(test));
  return { child, taken, until };
}

describeWithServer(
  "scheduled backups",
  (server) => {
    it("follow each change, over a restart of the server", async (t) => {
      const own = await startServer(t);
      const destination = newPath();
      const container = await containerWith(own, [item("first")]);
      const { child, until } = keepBackingUp(t, own, destination, "--continuous");
      await until("a full backup", ({ kind }) => kind === "full");
      await own.stop();
      await eventually("it to notice", () => /will be tried again/.test(child.stderr));
      await own.start();
      await container.items.create(item("second"));
      const time = await moment();
      await container.item("first", "p").delete();
      const end = await moment();
      const last = await until("the deletion", ({ taken }) => taken > end);
      assert.equal(last.kind, "incremental");
      assert.equal((await child.stop("SIGTERM")).status, 0, child.stderr);

      const copy = await restored(t, destination, { args: ["--at", time] });
      assert.deepEqual(await itemsIn(twinOn(copy, container)), [item("first"), item("second")]);
    });

    it("remove only what no moment within --keep needs", async (t) => {
      const destination = newPath();
      const container = await containerWith(server, [item("first")]);
      const { child, taken, until } = keepBackingUp(
        t,
        server,
        destination,
        "--every=1s",
        "--keep=2 s",
      );
      await until("a removal", ({ removed }) => removed > 0);
      await child.stop("SIGINT");
      const listed = await jsonOf(server, "backup", "list", destination);
      assert.ok(listed[0].number > 1 && backupsIn(destination).length === listed.length);
      assert.equal((await holdfast(["backup", "verify", destination])).status, 0);
      const oldest = new Date(Date.parse(taken().at(-1).taken) - 2000).toISOString();
      const copy = await restored(t, destination, { args: ["--at", oldest] });
      assert.deepEqual(await itemsIn(twinOn(copy, container)), [item("first")]);
    });

    it("stay whole over a failure to write the index", async (t) => {
      const destination = newPath();
      const { child, until } = keepBackingUp(t, server, destination, "--every=1s");
      await until("a full backup", ({ kind }) => kind === "full");
      const obstacle = join(destination, "index.new");
      mkdirSync(obstacle);
      await eventually("a failure", () => /will be tried again/.test(child.stderr));
      rmdirSync(obstacle);
      await eventually("a success", () => /being taken again/.test(child.stderr));
      await child.stop("SIGTERM");
      assert.ok((await jsonOf(server, "backup", "verify", destination)).backups >= 3);
    });

    it("begin afresh when what they go on from has been removed", async (t) => {
      const destination = newPath();
      const container = await containerWith(server, [item("first")]);
      const { child, until } = keepBackingUp(t, server, destination, "--every=1s");
      const first = await until("a full backup", ({ kind }) => kind === "full");
      rmSync(first.file);
      await until("another", ({ kind, file }) => kind === "full" && file !== first.file);
      assert.match(child.stderr, /next backup is a full one: .*00000001-\* is missing/);
      await child.stop("SIGTERM");
      const copy = await restored(t, destination);
      assert.deepEqual(await itemsIn(twinOn(copy, container)), [item("first")]);
    });

    it("show in the metrics once stored, and add no file while nothing changes", async (t) => {
      const own = await startServer(t, { engine: "embedded" });
      const [age, interval] = ["holdfast_backup_age_seconds", "holdfast_backup_interval_seconds"];
      const [blocked, destination] = [newPath(), newPath()];
      mkdirSync(join(blocked, "unfinished"), { recursive: true });
      assertFailed(await own.command("backup", blocked), /unfinished/);
      assert.equal((await scrape(own, "scope=region")).value(age), undefined);

      const { child, taken, until } = keepBackingUp(t, own, destination, "--continuous");
      await until("a full backup", ({ kind }) => kind === "full");
      await eventually("the age to be renewed without a file", async () => {
        const askedMs = Date.now();
        const scraped = await scrape(own, "scope=region");
        const seconds = scraped.value(age) + scraped.value("holdfast_sample_age_seconds");
        const sinceFileMs = askedMs - seconds * 1000 - Date.parse(taken().at(-1).taken);
        return scraped.value(interval) === 1 && sinceFileMs > 1500;
      });
      await child.stop("SIGTERM");
      await backUp(own, destination);
      await own.restart();
      assert.equal((await scrapeWhen(own, age, {}, (is) => is > 0)).value(interval), undefined);
    });

    it("are in the audit log, and need the operator key", async () => {
      await jsonOf(server, "backup", newPath());
      assert.ok((await jsonOf(server, "audit")).some(({ action }) => /backup/.test(action)));
      assert.equal((await server.api("POST", "backup", "wrong")).status, 401);
      assert.equal((await server.api("POST", "backup")).status, 400);
      assert.equal((await server.api("POST", "backup/next?backup=1&page=0")).status, 503);
    });

    it("refuse what makes no sense", async () => {
      for (const [args, cause] of [
        [["--every", "5"], /--every: '5' is not a duration such as/],
        [["--keep", "0.1s"], /--keep must be from a second/],
        [["--every", "1h", "--continuous"], /not both/],
      ]) {
        assertFailed(await server.command("backup", newPath(), ...args), cause, EXIT.usage);
      }
      assertFailed(await holdfast(["backup", "verify"]), /backup verify DEST/, EXIT.usage);
      const nowhere = await holdfast(["backup", newPath(), "--data", newPath(), "--continuous"]);
      assertFailed(nowhere, /no server is running/, EXIT.unreachable);
    });
  },
  { concurrency: 6 },
);
