// Backups that are taken under load, and restored on the other engine.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { blobService, createBlobContainer, putBlob } from "../support/blobs.js";
import { itemsIn, jsonOf } from "../support/commands.js";
import { openHub, partitionCounts, producerClient, read } from "../support/events.js";
import { creation, fill, rowsOf, times } from "../support/items.js";
import { openOutbox, untilRelayed } from "../support/outbox.js";
import { createDatabase, Postgres } from "../support/postgres.js";
import { newServer } from "../support/server.js";
import {
  administrationClient,
  bodiesIn,
  createReceiver,
  numbered,
  openQueue,
  openTopic,
  receive,
  serviceBusClient,
} from "../support/servicebus.js";
import { eventually } from "../support/waiting.js";
import { backUp, newPath, restored, twinOn } from "./support.js";

const PARTITION_KEYS = ["a", "b", "c"];
const STEPS_BETWEEN_BACKUPS = 10;
const LARGE_BODY = "x".repeat(200_000);

/** Each loop counts up, a step at a time, and `done` has how many were acknowledged. */
class Load {
  done = {};
  #isRunning = true;
  #loops;

  constructor(steps) {
    this.#loops = Object.entries(steps).map(async ([name, step]) => {
      for (this.done[name] = 0; this.#isRunning; this.done[name]++) {
        await step(this.done[name]);
      }
    });
  }

  async goOn() {
    const before = { ...this.done };
    const hasGoneOn = (name) => this.done[name] >= before[name] + STEPS_BETWEEN_BACKUPS;
    const waiting = eventually("the load to go on", () => Object.keys(before).every(hasGoneOn));
    await Promise.race([waiting, ...this.#loops]);
  }

  stop() {
    this.#isRunning = false;
    return Promise.all(this.#loops);
  }
}

function assertPrefix(numbers, acknowledged, what) {
  assert.deepEqual(
    numbers,
    times(numbers.length, (n) => n),
    what,
  );
  assert.ok(numbers.length >= acknowledged, `${what}: ${numbers.length} of ${acknowledged}`);
}

async function openWorld(server) {
  const { container, queue: relayed } = await openOutbox(server);
  const [kept, worked] = [await openQueue(server), await openQueue(server)];
  const { hub, producer } = await openHub(server, { PartitionCount: 2 });
  const blobs = await createBlobContainer(server);
  const steps = {
    messages: (n) => kept.sender.sendMessages({ body: n }),
    events: (n) => producer.sendBatch([{ body: n }], { partitionId: "1" }),
    checkpoint: (n) => putBlob(blobs, "checkpoint", String(n)),
    async settled(n) {
      await worked.sender.sendMessages({ body: n });
      await worked.receiver.completeMessage((await receive(worked.receiver, 1))[0]);
    },
  };
  for (const pk of PARTITION_KEYS) {
    steps[pk] = async (n) => {
      const id = `${pk}-${n}`;
      const item = { id, pk, n, $inbox: id, $outbox: [{ id, to: relayed, body: id }] };
      const total = { operationType: "Upsert", resourceBody: { id: "total", pk, count: n + 1 } };
      assert.equal((await container.items.batch([creation(item), total], pk)).code, 200);
    };
  }
  return { container, relayed, kept, worked, hub, blobs, steps };
}

async function assertHolds(server, world, done) {
  const container = twinOn(server, world.container);
  const ids = [];
  for (const pk of PARTITION_KEYS) {
    const sql = `SELECT VALUE c.n FROM c WHERE c.pk = '${pk}' AND c.n >= 0 ORDER BY c.n`;
    const numbers = await rowsOf(container, sql);
    assertPrefix(numbers, done[pk], `the items of ${pk}`);
    assert.equal((await container.item("total", pk).read()).resource.count, numbers.length);
    ids.push(...numbers.map((n) => `${pk}-${n}`));
  }
  await assert.rejects(container.items.create({ id: "again", pk: "a", $inbox: "a-0" }), {
    code: 409,
  });
  await untilRelayed(server, container);
  const relayed = await bodiesIn(server, world.relayed);
  assert.equal(new Set(relayed).size, relayed.length, "no message is doubled");
  // Only between stores can the broker be ahead of the items.
  const expected = done.isAtomic ? relayed : relayed.filter((id) => ids.includes(id));
  assert.deepEqual(expected.sort(), ids.sort());

  assertPrefix(await bodiesIn(server, world.kept.name), done.messages, "the messages");
  const unsettled = await bodiesIn(server, world.worked.name);
  assert.ok(unsettled.length <= 1 && unsettled.every((n) => n >= done.settled), `${unsettled}`);
  const [, count] = await partitionCounts(producerClient(server, world.hub));
  const events = (await read(server, world.hub, 1, count)).map(({ body }) => body);
  assertPrefix(events, done.events, "the events");
  const blobs = blobService(server).getContainerClient(world.blobs.containerName);
  const checkpoint = await blobs.getBlobClient("checkpoint").downloadToBuffer();
  assert.ok(Number(checkpoint) >= done.checkpoint - 1);
}

async function backUpUnderLoad(t, source, engine) {
  const world = await openWorld(source);
  const load = new Load(world.steps);
  const [onlyFull, chain] = [newPath(), newPath()];
  const acknowledged = new Map();
  try {
    for (const destination of [onlyFull, chain, chain, chain]) {
      await load.goOn();
      acknowledged.set(destination, { ...load.done, isAtomic: source.moreStoreUrls.length === 0 });
      await backUp(source, destination);
    }
  } finally {
    await load.stop();
  }
  const kinds = (await jsonOf(source, "backup", "list", chain)).map(({ kind }) => kind);
  assert.deepEqual(kinds, ["full", "incremental", "incremental"]);
  for (const [destination, done] of acknowledged) {
    await assertHolds(await restored(t, destination, { engine }), world, done);
  }
}

describe("a backup under load holds a prefix of each shard, and every outbox message", () => {
  it("from the embedded engine to PostgreSQL", async (t) => {
    await backUpUnderLoad(t, await newServer(t, { engine: "embedded" }).start(), "postgresql");
  });

  it("from a cluster with --shards 3, through a node that owns none", async (t) => {
    const source = newServer(t, { engine: "gateway", args: ["--shards", "3"] });
    await backUpUnderLoad(t, await source.start(), "embedded");
  });

  it("from two stores", async (t) => {
    const source = newServer(t, { engine: "postgresql" });
    const second = await Postgres.create();
    t.after(() => second.destroy());
    source.moreStoreUrls = [await createDatabase(second.url)];
    await source.start();
    await jsonOf(source, "shard", "move", "1,2,100", "--to", "2");
    await backUpUnderLoad(t, source, "embedded");
  });
});

for (const [from, to] of [
  ["embedded", "postgresql"],
  ["postgresql", "embedded"],
]) {
  it(`keeps definitions and every kind of message, from ${from} to ${to}`, async (t) => {
    const source = await newServer(t, { engine: from }).start();
    const destination = newPath();
    const { container } = await openOutbox(source, {
      definition: { uniqueKeyPolicy: { uniqueKeys: [{ paths: ["/email"] }] } },
    });
    const items = times(3000, (n) => ({
      id: `${n}`,
      pk: "p",
      email: `${n}@`,
      text: "x".repeat(999),
    }));
    await fill(source, container, items);
    const doomed = await openQueue(source);
    await doomed.sender.sendMessages(numbered(50));
    const topic = await openTopic(source, { all: {}, other: {} });
    const sessions = await openQueue(source, { requiresSession: true });
    const queue = await openQueue(source, { requiresDuplicateDetection: true });
    await queue.sender.sendMessages(
      ["dead", "deferred"].map((body) => ({ body, messageId: body })),
    );
    await backUp(source, destination);

    await administrationClient(source).deleteQueue(doomed.name);
    await topic.sender.sendMessages({ body: LARGE_BODY });
    await topic.receivers.other.completeMessage((await receive(topic.receivers.other, 1))[0]);
    await sessions.sender.sendMessages({ body: "in a session", sessionId: "s" });
    await (await sessions.client.acceptSession(sessions.name, "s")).setSessionState("half done");
    const [dead, deferred] = await receive(queue.receiver, 2);
    await queue.receiver.deadLetterMessage(dead);
    await queue.receiver.deferMessage(deferred);
    const later = { body: "scheduled", messageId: "scheduled" };
    await queue.sender.scheduleMessages(later, new Date("2100-01-01"));
    await container.item("7", "p").replace({ id: "7", pk: "p", email: "new@" });
    await backUp(source, destination);

    const copy = await restored(t, destination, { engine: to });
    const twin = twinOn(copy, container);
    assert.deepEqual(await itemsIn(twin), await itemsIn(container));
    const etagOf = async (each) => (await each.item("7", "p").read()).etag;
    assert.equal(await etagOf(twin), await etagOf(container));
    await assert.rejects(twin.items.create({ id: "x", pk: "p", email: "new@" }), { code: 409 });
    await twin.items.create({ id: "x", pk: "p", email: "7@" });
    assert.deepEqual(await rowsOf(twin, "SELECT VALUE c.id FROM c WHERE c.email = '7@'"), ["x"]);

    const client = serviceBusClient(copy);
    assert.equal(await administrationClient(copy).queueExists(doomed.name), false);
    assert.deepEqual(await bodiesIn(copy, `${topic.name}/Subscriptions/all`), [LARGE_BODY]);
    assert.deepEqual(await bodiesIn(copy, `${topic.name}/Subscriptions/other`), []);
    const session = await client.acceptNextSession(sessions.name);
    assert.equal(await session.getSessionState(), "half done");
    assert.equal((await receive(session, 1))[0].body, "in a session");
    await client.createSender(queue.name).sendMessages({ body: "repeat", messageId: "dead" });
    assert.deepEqual(await bodiesIn(copy, queue.name), ["deferred", "scheduled"]);
    assert.deepEqual(await bodiesIn(copy, `${queue.name}/$deadletterqueue`), ["dead"]);
    const receiver = createReceiver(client, queue.name);
    assert.equal((await receiver.receiveDeferredMessages(deferred.sequenceNumber)).length, 1);
  });
}
