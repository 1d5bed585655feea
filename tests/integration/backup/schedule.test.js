// Backups that go on by themselves.
import assert from "node:assert/strict";
import { it } from "node:test";
import { assertFailed, EXIT, itemsIn, jsonOf } from "../support/commands.js";
import { containerWith } from "../support/items.js";
import { Child } from "../support/process.js";
import { item } from "../support/regions.js";
import { BINARY, describeWithServer, holdfast, startServer } from "../support/server.js";
import { eventually } from "../support/waiting.js";
import { backupsIn, moment, newPath, restored, twinOn } from "./support.js";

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
  { concurrency: 4 },
);
