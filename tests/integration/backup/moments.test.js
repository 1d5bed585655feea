// Restoring documents to a moment, and one container into a running server.
import assert from "node:assert/strict";
import { cpSync, existsSync, rmSync } from "node:fs";
import { it } from "node:test";
import { assertFailed, EXIT, itemsIn, jsonOf, nameOf } from "../support/commands.js";
import { cosmosClient, createContainer } from "../support/cosmos.js";
import { containerWith, creation, rowsOf, times } from "../support/items.js";
import { openOutbox, outbox, outboxStatus, records, untilRelayed } from "../support/outbox.js";
import { SeededRandom } from "../support/random.js";
import { item, startAccount, untilAllHold } from "../support/regions.js";
import { describeWithServer, ENGINES, holdfast, startServer } from "../support/server.js";
import { bodiesIn, updateQueue } from "../support/servicebus.js";
import { eventually, eventuallyEqual } from "../support/waiting.js";
import { backUp, moment, newPath, restored, twinOn } from "./support.js";

const ROUNDS = 6;
const WRITES_PER_ROUND = 25;
const IDS = 12;
const UNIQUE_VALUES = 20;

async function writeAtRandom(container, random) {
  const pk = `p${random.below(3)}`;
  const make = () => ({ id: `${random.below(IDS)}`, pk, code: random.below(UNIQUE_VALUES) });
  const { id, code } = make();
  const writes = [
    () => container.items.upsert(make()),
    () => container.items.upsert(make()),
    () => container.item(id, pk).delete(),
    () => container.item(id, pk).patch([{ op: "set", path: "/note", value: code }]),
    () => container.items.batch([{ operationType: "Delete", id }, creation(make())], pk),
  ];
  await writes[random.below(writes.length)]().catch((error) => {
    assert.ok([404, 409].includes(error.code), error);
  });
}

function stateOf(container) {
  return rowsOf(
    container,
    "SELECT c.id, c.pk, c.code, c.note, c._etag, c._ts FROM c ORDER BY c.code",
  );
}

function restoreContainer(server, source, container, name, ...more) {
  return server.command("restore", source, "--container", nameOf(container), "--as", name, ...more);
}

async function containersOf(database) {
  return (await database.containers.readAll().fetchAll()).resources.map(({ id }) => id);
}

for (const engine of ENGINES) {
  describeWithServer(
    `restoring to a moment (${engine})`,
    (server) => {
      it("gives the items of any moment, across full and incremental backups", async (t) => {
        const uniqueKeyPolicy = { uniqueKeys: [{ paths: ["/code"] }] };
        const container = await createContainer(server, { uniqueKeyPolicy });
        const random = new SeededRandom("moments");
        const destination = newPath();
        const states = new Map();
        await backUp(server, destination);
        for (let round = 0; round < ROUNDS; round++) {
          for (let i = 0; i < WRITES_PER_ROUND; i++) {
            await writeAtRandom(container, random);
          }
          states.set(await moment(), await stateOf(container));
          if (round % 2 === 1) {
            await writeAtRandom(container, random);
            await backUp(server, destination, ...(round === 3 ? ["--full"] : []));
          }
        }
        for (const [time, state] of states) {
          const copy = await restored(t, destination, { args: ["--at", time] });
          assert.deepEqual(await stateOf(twinOn(copy, container)), state, time);
        }
      });

      it("brings back what a mistake deleted, and leaves out what came later", async (t) => {
        const destination = newPath();
        const [first, second] = [item("first"), item("second")];
        const emptied = await containerWith(server, [first]);
        const dropped = await containerWith(server, [first]);
        await backUp(server, destination);
        const brief = await containerWith(server, [first]);
        await dropped.items.create(second);
        const before = await moment();
        await emptied.item("first", "p").delete();
        await dropped.database.delete();
        await brief.delete();
        const late = await createContainer(server);
        await backUp(server, destination);

        const copy = await restored(t, destination, { engine, args: ["--at", before] });
        assert.deepEqual(await itemsIn(twinOn(copy, emptied)), [first]);
        assert.deepEqual(await itemsIn(twinOn(copy, dropped)), [first, second]);
        assert.deepEqual(await itemsIn(twinOn(copy, brief)), [first]);
        await assert.rejects(twinOn(copy, late).read(), { code: 404 });
        assert.deepEqual(await itemsIn(await containerWith(copy, [second])), [second]);

        const latest = await restored(t, destination);
        assert.deepEqual(await itemsIn(twinOn(latest, emptied)), []);
        await assert.rejects(twinOn(latest, dropped).read(), { code: 404 });
      });

      it("pauses the outboxes, which then send what the broker lacks", async (t) => {
        const destination = newPath();
        const { container, queue } = await openOutbox(server);
        await backUp(server, destination);
        await updateQueue(server, queue, { status: "SendDisabled" });
        await container.items.create(item("1", { $outbox: records(queue, "waited") }));
        const time = await moment();
        await backUp(server, destination);

        const copy = await restored(t, destination, { args: ["--at", time] });
        assert.ok(copy.summary.pausedOutboxes >= 1);
        await updateQueue(copy, queue, { status: "Active" });
        await twinOn(copy, container).items.create(item("2", { $outbox: records(queue, "new") }));
        await copy.restart();
        const { paused, waiting } = await outboxStatus(copy, container);
        assert.deepEqual({ paused, waiting }, { paused: true, waiting: 2 });
        assert.deepEqual(await bodiesIn(copy, queue), []);
        await outbox(copy, "resume", container);
        await untilRelayed(copy, container);
        assert.deepEqual(await bodiesIn(copy, queue), ["waited", "new"]);
      });

      it("restores one container under a new name, even after it was deleted", async () => {
        const destination = newPath();
        const items = times(250, (n) => item(String(n).padStart(3, "0"), { n }));
        const indexingPolicy = {
          excludedPaths: [{ path: "/n/?" }],
          includedPaths: [{ path: "/*" }],
        };
        const container = await createContainer(server, { indexingPolicy, throughput: 9000 });
        const { database } = container;
        await container.items.create(items[0]);
        await backUp(server, destination);
        const early = await moment();
        await Promise.all(items.slice(1).map((each) => container.items.create(each)));
        const { resource: definition } = await container.read();
        await container.delete();
        await backUp(server, destination);
        await backUp(server, destination, "--full");

        const back = await restoreContainer(server, destination, container, nameOf(container));
        assert.match(back.stdout, /Items: 250\./, back.stderr);
        assert.deepEqual(await itemsIn(container), items);
        assert.deepEqual(
          (await container.read()).resource.indexingPolicy,
          definition.indexingPolicy,
        );
        assert.equal((await container.readOffer()).resource.content.offerThroughput, 9000);

        const name = `${database.id} "new"/früher & then`;
        await restoreContainer(server, destination, container, name, "--at", early);
        const other = cosmosClient(server).database(`${database.id} "new"`);
        assert.deepEqual(await itemsIn(other.container("früher & then")), [items[0]]);

        const again = await restoreContainer(server, destination, container, nameOf(container));
        assertFailed(again, /'items' exists, and a restore overwrites nothing/, EXIT.conflict);
        const unknown = await restoreContainer(server, destination, { database, id: "no" }, "a/b");
        assertFailed(unknown, /have no container/, EXIT.notFound);
        assert.deepEqual(await containersOf(database), ["items"]);
      });

      it("restores a container's items as they were alive at the moment", async () => {
        const destination = newPath();
        const container = await createContainer(server, { defaultTtl: -1 });
        await container.items.create(item("lasting"));
        await backUp(server, destination);
        await container.items.create(item("brief", { ttl: 2 }));
        const alive = await moment();
        await eventuallyEqual(() => itemsIn(container), [item("lasting")]);
        await backUp(server, destination);
        const count = async (name, ...more) => {
          const as = `${container.database.id}/${name}`;
          const { stdout } = await restoreContainer(server, destination, container, as, ...more);
          return JSON.parse(stdout).items;
        };
        assert.equal(await count("then", "--at", alive, "--json"), 2);
        assert.equal(await count("now", "--json"), 1);
      });
    },
    { engine, concurrency: 2 },
  );
}

it("refuses a moment that the backups do not cover, and reads times as people type them", async (t) => {
  const server = await startServer(t);
  const destination = newPath();
  const first = await backUp(server, destination);
  const time = new Date(await moment());
  const last = await backUp(server, destination);
  const restoreAt = (at, data = newPath()) =>
    holdfast(["restore", destination, "--data", data, "--at", at, "--json"]);

  const data = newPath();
  assertFailed(await restoreAt("2020-01-01T00:00Z", data), RegExp(`begin at ${first.taken}`), 3);
  assertFailed(await restoreAt("2100-01-01T00:00Z", data), RegExp(`end at ${last.taken}`), 3);
  assertFailed(await restoreAt("2027-01-04 22:00:00", data), /could be in any zone/, EXIT.usage);
  assertFailed(await restoreAt("2027-01-04", data), /could be in any zone/, EXIT.usage);
  for (const wrong of [
    "yesterday",
    "04/01/2027 22:00Z",
    "2027-02-30T00:00Z",
    "2027-01-04T22:00+1",
  ]) {
    assertFailed(await restoreAt(wrong, data), /is not a time such as/, EXIT.usage);
  }
  assert.equal(existsSync(data), false);

  const shifted = (minutes) =>
    new Date(time.getTime() + minutes * 60_000).toISOString().slice(0, -1);
  for (const spelling of [
    `${shifted(0)}123456Z`,
    ` ${shifted(330).replace("T", " ").replace(".", ",")} +05:30\n`,
    `${shifted(-480)}-0800`,
    `${shifted(60).toLowerCase()}+01`,
  ]) {
    const { stdout, stderr } = await restoreAt(spelling);
    assert.equal(JSON.parse(stdout || "{}").documentsAt, time.toISOString(), stderr);
  }
});

it("copies afresh from a store that has gone back in time, and admits the gap", async (t) => {
  const server = await startServer(t, { engine: "embedded" });
  const [destination, old] = [newPath(), newPath()];
  const container = await containerWith(server, [item("first")]);
  await backUp(server, destination);
  await server.stop();
  cpSync(server.data, old, { recursive: true });
  await server.start();
  await container.items.create(item("undone"));
  await backUp(server, destination);
  await server.stop();
  rmSync(server.data, { recursive: true });
  cpSync(old, server.data, { recursive: true });
  await server.start();
  await container.items.create(item("instead"));
  const inGap = await moment();
  await container.items.create(item("last"));
  await backUp(server, destination);

  const copy = await restored(t, destination);
  assert.deepEqual(await itemsIn(twinOn(copy, container)), await itemsIn(container));
  const refused = await holdfast(["restore", destination, "--data", newPath(), "--at", inGap]);
  assertFailed(refused, /items: the backups do not cover .* changes are missing/, EXIT.notFound);
});

it("makes one of several regions the only one of a new account", async (t) => {
  const account = await startAccount(t);
  const { north, south } = account;
  const destination = newPath();
  const copies = await account.createContainer();
  await copies.north.items.create(item("deleted"));
  await untilAllHold(copies, [item("deleted")]);
  await backUp(south, destination);
  await account.apart(
    () => copies.north.items.create(item("both", { by: "north" })),
    () => copies.south.item("deleted", "p").delete(),
    () => copies.north.items.upsert(item("deleted", { late: true })),
    () => copies.south.items.create(item("both", { by: "south" })),
  );
  const agreed = [item("both", { by: "south" })];
  await untilAllHold(copies, agreed);
  await eventually("the conflicts", async () => (await south.conflicts(copies.south)).length === 2);
  await backUp(south, destination);
  assertFailed(await north.command("backup", destination), /another region/, EXIT.conflict);

  const copy = await restored(t, destination);
  const twin = twinOn(copy, copies.south);
  assert.deepEqual(await itemsIn(twin), agreed);
  assert.equal((await jsonOf(copy, "conflicts", nameOf(twin))).length, 2);
  const active = (await jsonOf(copy, "status")).filter(({ state }) => state !== "removed");
  assert.deepEqual(
    active.map(({ region }) => region),
    ["south"],
  );
  assert.notEqual(copy.env.COSMOS_KEY, south.env.COSMOS_KEY);
  assert.notEqual(
    (await copy.api("GET", "invitation")).json.secret,
    (await south.invitation()).secret,
  );
  assertFailed(await copy.command("backup", destination), /another region/, EXIT.conflict);

  await twin.items.create(item("only here"));
  const next = newPath();
  await backUp(copy, next);
  await twin.item("both", "p").delete();
  await backUp(copy, next);
  const heir = await restored(t, next, { args: ["--keys-from", copy.data] });
  assert.deepEqual(await itemsIn(twinOn(heir, twin)), [item("only here")]);
  assert.equal(heir.env.COSMOS_KEY, copy.env.COSMOS_KEY);
  assert.deepEqual(heir.ca, copy.ca);
  await untilAllHold(copies, agreed);
});
