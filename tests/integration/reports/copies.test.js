// Copies that are followed, shared, interrupted, and overtaken by what happens to the server.
import assert from "node:assert/strict";
import { closeSync, constants, openSync, readdirSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { it } from "node:test";
import { moment, newPath, restored } from "../backup/support.js";
import { assertFailed, EXIT, jsonOf, nameOf } from "../support/commands.js";
import { cosmosClient } from "../support/cosmos.js";
import { containerWith, fill, sortedIds, times } from "../support/items.js";
import { output, temporaryDirectory } from "../support/process.js";
import { SeededRandom } from "../support/random.js";
import { backUp, item, startAccount, untilAllHold } from "../support/regions.js";
import {
  copyOf,
  report,
  reportedIds,
  startCommand,
  startFollower,
  tableOf,
} from "../support/reports.js";
import { describeWithServer, ENGINES, startServer } from "../support/server.js";
import { eventually, eventuallyEqual, sleep } from "../support/waiting.js";

const KILLS = 6;
const ITEMS_BETWEEN_KILLS = 200;
const FILLER = "x".repeat(4000);

/** A descriptor, once a reader has opened the pipe. */
function openForWriting(pipe) {
  return eventually("a reader of the pipe", () => {
    try {
      return openSync(pipe, constants.O_WRONLY | constants.O_NONBLOCK);
    } catch (error) {
      assert.equal(error.code, "ENXIO");
      return false;
    }
  });
}

for (const engine of ENGINES) {
  describeWithServer(
    `a copy (${engine})`,
    (server) => {
      it("is added, listed, read as it is and dropped", async () => {
        const container = await containerWith(server, [item("a")]);
        const asItIs = ["report", `SELECT id FROM ${tableOf(container)}`, "--as-is"];
        assertFailed(await server.command(...asItIs), /must have a copy/, EXIT.notFound);
        const [added] = await jsonOf(server, "copies", "add", nameOf(container));
        assert.deepEqual([added.state, added.items], ["current", 1]);

        await fill(server, container, [item("b"), item("c")]);
        const { stdout, stderr } = await server.command(...asItIs);
        assert.equal(stdout, "id\n--\na\n");
        assert.equal(
          stderr,
          `${nameOf(container)} was updated at ${added.updated}, 2 changes behind\n`,
        );
        const behind = { ...added, state: "behind", changesBehind: 2 };
        assert.deepEqual(await copyOf(server, container), behind);

        const drop = ["copies", "drop", nameOf(container)];
        assertFailed(await server.command(...drop), /--yes/, EXIT.refused);
        assert.deepEqual(await jsonOf(server, ...drop, "--yes"), []);
        const files = readdirSync(join(server.data, "reports"));
        assert.ok(files.every((file) => file.endsWith(".lock")));
      });

      it("goes with its container, and is made anew for a namesake", async () => {
        const container = await containerWith(server, [item("old")]);
        const { resource: definition } = await container.read();
        assert.deepEqual(await reportedIds(server, container), ["old"]);
        await container.delete();
        await container.database.containers.create(definition);
        await fill(server, container, [item("new"), item("newer")]);
        assert.deepEqual(await reportedIds(server, container), ["new", "newer"]);

        await container.delete();
        const result = await server.command("report", `FROM ${tableOf(container)}`);
        assertFailed(result, /does not exist/, EXIT.notFound);
        const { state, bytes } = await copyOf(server, container);
        assert.deepEqual({ state, bytes }, { state: "deleted", bytes: 0 });
      });

      it("serves reports that come at once, beside a follower", async () => {
        const container = await containerWith(server, [item("first")]);
        const follower = await startFollower(server);
        const writeAndReport = async (id) => {
          await container.items.create(item(id));
          assert.ok((await reportedIds(server, container)).includes(id));
        };
        await Promise.all(times(4, (n) => writeAndReport(`${n}`)));

        await container.item("first", "p").delete();
        const followed = () => reportedIds(server, container, "--as-is");
        await eventuallyEqual(followed, ["0", "1", "2", "3"]);
        assert.equal((await follower.stop("SIGTERM")).status, 0);
      });

      it("repeats and loses nothing when its writer is killed", async () => {
        const random = new SeededRandom(engine);
        const container = await containerWith(server, []);
        const startedMs = performance.now();
        await jsonOf(server, "copies", "add", nameOf(container));
        const usualMs = Math.ceil(performance.now() - startedMs);
        const items = [];
        for (let round = 0; round < KILLS; round++) {
          const make = (n) => item(`${round}-${n}`, { [`p${round}`]: FILLER });
          items.push(...times(ITEMS_BETWEEN_KILLS, make));
          await fill(server, container, items.slice(-ITEMS_BETWEEN_KILLS));
          await container.item(items.shift().id, "p").delete();
          const writer = startCommand(server, "copies", "add", nameOf(container));
          await sleep(usualMs / 2 + random.below(usualMs));
          await writer.stop("SIGKILL");
        }
        assert.deepEqual(await reportedIds(server, container), sortedIds(items));
      });
    },
    { engine },
  );
}

it("a report that takes long keeps no other from catching up", async (t) => {
  const server = await startServer(t);
  const container = await containerWith(server, [item("a", { v: 1 }), item("b")]);
  const pipe = join(temporaryDirectory(), "pipe");
  await output("mkfifo", [pipe]);
  const sql = `SELECT count(*) AS n FROM ${tableOf(container)}, read_csv('${pipe}')`;
  const slow = startCommand(server, "report", sql, "--json");
  const writing = await openForWriting(pipe);

  await container.items.upsert(item("a", { v: "one" }));
  await container.item("b", "p").delete();
  await fill(server, container, [item("c", { v: 3 }), item("d")]);
  assert.deepEqual(await report(server, container, "SELECT id, v FROM ITEMS ORDER BY id"), [
    { id: "a", v: "one" },
    { id: "c", v: 3 },
    { id: "d", v: null },
  ]);
  writeSync(writing, "heading\n1\n");
  closeSync(writing);
  assert.deepEqual(JSON.parse((await slow.wait()).stdout), [{ n: 2 }]);
});

it("a copy outlasts a stop, and forgets what a restore has undone", async (t) => {
  const server = await startServer(t);
  const container = await containerWith(server, [item("kept")]);
  const restore = await backUp(server);
  await container.items.create(item("undone"));
  assert.deepEqual(await reportedIds(server, container), ["kept", "undone"]);

  await server.stop();
  const sql = `SELECT count(*) FROM ${tableOf(container)}`;
  assertFailed(await server.command("report", sql), /no server/i, EXIT.unreachable);
  assert.deepEqual(await reportedIds(server, container, "--as-is"), ["kept", "undone"]);

  // The copies are elsewhere, so that the restore leaves them as they are.
  await server.start();
  const elsewhere = ["--copies", temporaryDirectory()];
  await reportedIds(server, container, ...elsewhere);
  await restore();
  await fill(server, container, [item("new"), item("newer")]);
  assert.deepEqual(await reportedIds(server, container, ...elsewhere), ["kept", "new", "newer"]);

  const other = await startServer(t);
  const { database } = await cosmosClient(other).databases.create({ id: container.database.id });
  const namesake = await database.containers.create({ id: container.id, partitionKey: "/pk" });
  await fill(other, namesake.container, [item("foreign")]);
  assert.deepEqual(await reportedIds(other, container, ...elsewhere), ["foreign"]);

  const file = readdirSync(elsewhere[1]).find((name) => name.endsWith(".duckdb"));
  writeFileSync(join(elsewhere[1], file), "damaged");
  assertFailed(await other.command("report", sql, ...elsewhere), /holdfast copies drop/);
});

it("a copy follows a restore to an earlier moment, whatever is written next", async (t) => {
  const server = await startServer(t);
  const elsewhere = ["--copies", temporaryDirectory()];
  const backups = newPath();
  const container = await containerWith(server, [item("kept")]);
  await jsonOf(server, "backup", backups);
  const before = await moment();
  await container.items.create(item("undone"));
  await jsonOf(server, "backup", backups);
  assert.deepEqual(await reportedIds(server, container, ...elsewhere), ["kept", "undone"]);

  const successor = await restored(t, backups, { args: ["--at", before] });
  await fill(successor, container, [item("new")]);
  assert.deepEqual(await reportedIds(successor, container, ...elsewhere), ["kept", "new"]);
});

it("a copy gets other regions' writes, and only the winner of a conflict", async (t) => {
  const account = await startAccount(t);
  const copies = await account.createContainer();
  const rowsIn = (region) => report(region, copies.north, "SELECT id, v FROM ITEMS ORDER BY id");
  await fill(account.north, copies.north, [item("a", { v: 0 }), item("b", { v: 0 })]);
  await untilAllHold(copies, [item("a", { v: 0 }), item("b", { v: 0 })]);
  await Promise.all(account.regions.map(rowsIn));

  await account.apart(
    () => copies.north.items.upsert(item("a", { v: 1 })),
    () => copies.south.items.upsert(item("a", { v: 2 })),
    () => copies.south.item("b", "p").delete(),
  );
  await untilAllHold(copies, [item("a", { v: 2 })]);
  for (const region of account.regions) {
    assert.deepEqual(await rowsIn(region), [{ id: "a", v: 2 }]);
  }
});
