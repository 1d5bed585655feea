// Shards that change hands: by agreement, because a node dies, and because one is frozen.
import assert from "node:assert/strict";
import { it } from "node:test";
import { amqpConnection, openSender } from "../support/amqp.js";
import { cosmosRequest, createContainer, itemsPath } from "../support/cosmos.js";
import { errorOf, eventsOf, openHub, subscribe } from "../support/events.js";
import { createHub } from "../support/hub-administration.js";
import { healthOf, Nodes, untilSpread } from "../support/nodes.js";
import { sql } from "../support/postgres.js";
import {
  bodies,
  createQueue,
  createReceiver,
  numbered,
  receive,
  serviceBusClient,
} from "../support/servicebus.js";
import { eventually, sleep } from "../support/waiting.js";

// Enough to fall on every shard.
const KEYS = Array.from({ length: 24 }, (_, i) => `key-${i}`);
const PIPELINE = 50;

function upsert(node, path, key, fields, headers = {}) {
  return cosmosRequest(node, "POST", path, {
    body: { id: key, pk: key, ...fields },
    partitionKey: key,
    headers: { "x-ms-documentdb-is-upsert": "true", ...headers },
  });
}

function readItem(node, path, key) {
  return cosmosRequest(node, "GET", `${path}/${key}`, { partitionKey: key });
}

async function setAll(node, path, value) {
  const answers = await Promise.all(KEYS.map((key) => upsert(node, path, key, { value })));
  assert.deepEqual(
    answers.filter(({ status }) => status > 201).map(({ text }) => text),
    [],
  );
}

async function valuesAt(node, path) {
  const answers = await Promise.all(KEYS.map((key) => readItem(node, path, key)));
  return [...new Set(answers.map(({ status, json }) => (status === 200 ? json.value : status)))];
}

/** Sends rising numbers without waiting for each, until `running` is cleared. */
async function sendInPipeline(node, address, load) {
  const sender = await openSender(await amqpConnection(node), address);
  const counts = { sent: 0, accepted: 0 };
  sender.on("accepted", () => counts.accepted++);
  sender.on("rejected", ({ delivery }) =>
    load.faults.push(delivery.remote_state.error.description),
  );
  while (load.running) {
    while (sender.sendable() && counts.sent - counts.accepted < PIPELINE) {
      sender.send({ body: counts.sent++ });
    }
    await sleep(20);
  }
  await eventually(
    "every outcome",
    () => counts.accepted === counts.sent || load.faults.length > 0,
  );
  return counts.sent;
}

async function countWithETags(node, path, key, load) {
  let count = 0;
  await upsert(node, path, key, { count });
  while (load.running) {
    const { status, json, text } = await readItem(node, path, key);
    if (status !== 200 || json.count !== count++) {
      load.faults.push(text);
      return;
    }
    const written = await upsert(node, path, key, { count }, { "if-match": json._etag });
    if (written.status !== 200) {
      load.faults.push(written.text);
      return;
    }
  }
}

it("clients notice nothing while nodes come and go in good order", async (t) => {
  const nodes = new Nodes(t);
  let owner = await nodes.add();
  const gateway = await nodes.add("--gateway");
  const path = itemsPath(await createContainer(gateway));
  const [queue, hub] = [await createQueue(gateway), await createHub(gateway)];
  const reader = subscribe(gateway, hub, 1, { ownerLevel: 1 });
  const deleting = { receiveMode: "receiveAndDelete" };
  const receiver = createReceiver(serviceBusClient(gateway), queue, deleting);
  const load = { running: true, faults: [] };
  gateway.beforeClose(() => (load.running = false));
  const received = [];
  const subscription = receiver.subscribe({
    processMessage: async ({ body }) => received.push(body),
    processError: async ({ error }) => load.faults.push(error.message),
  });
  const loops = Promise.all([
    sendInPipeline(gateway, queue, load),
    sendInPipeline(gateway, `${hub}/Partitions/1`, load),
    ...KEYS.slice(0, 6).map((key) => countWithETags(gateway, path, key, load)),
  ]);

  for (let round = 0; round < 4; round++) {
    const successor = await nodes.add();
    await untilSpread(gateway, [owner, successor]);
    assert.doesNotMatch(await owner.stop(), /error|without a handover/);
    owner = successor;
  }
  load.running = false;
  const [messages, events] = await loops;
  assert.deepEqual(load.faults, []);
  assert.deepEqual(bodies(await eventsOf(reader, events)), bodies(numbered(events)));
  await eventually("every message", () => received.length >= messages);
  assert.deepEqual(received, bodies(numbered(messages)));
  await subscription.close();
});

it("a node that gets a shard back has nothing cached from before", async (t) => {
  const nodes = new Nodes(t);
  const first = await nodes.add();
  const path = itemsPath(await createContainer(first));
  await setAll(first, path, "old");
  assert.deepEqual(await valuesAt(first, path), ["old"]);
  const second = await nodes.add();
  await untilSpread(first, [first, second]);
  await setAll(second, path, "new");
  await second.stop();
  await untilSpread(first, [first]);
  assert.deepEqual(await valuesAt(first, path), ["new"]);
});

it("requests wait for a dead node's shards, whose upkeep goes on", async (t) => {
  const nodes = new Nodes(t);
  const [doomed, survivor] = [await nodes.add(), await nodes.add()];
  await untilSpread(survivor, [doomed, survivor]);
  const path = itemsPath(await createContainer(survivor));
  const expiring = itemsPath(await createContainer(survivor, { defaultTtl: 2 }));
  const queue = await createQueue(survivor);
  await serviceBusClient(survivor).createSender(queue).sendMessages(numbered(3));
  await setAll(survivor, path, "before");
  await setAll(survivor, expiring, "brief");
  await doomed.kill();
  await sleep(200);

  await eventually("every item", async () => (await valuesAt(survivor, path)).join() === "before");
  await setAll(survivor, path, "after");
  const receiver = createReceiver(serviceBusClient(survivor), queue);
  assert.deepEqual(bodies(await receive(receiver, 3)), [0, 1, 2]);
  const stored = "SELECT count(*) FROM holdfast.data WHERE position('brief' IN value) > 0";
  await eventually(
    "expired items to go",
    async () => (await sql(survivor.storeUrl, stored)) === "0",
  );
});

it("an owner that wakes after its lease serves nothing old, and commits nothing", async (t) => {
  const nodes = new Nodes(t);
  const sleeper = await nodes.add();
  const path = itemsPath(await createContainer(sleeper));
  await setAll(sleeper, path, "old");
  const before = await Promise.all(KEYS.map((key) => readItem(sleeper, path, key)));
  const other = await nodes.add();
  await untilSpread(other, [sleeper, other]);
  assert.deepEqual(await valuesAt(sleeper, path), ["old"]);

  process.kill(sleeper.pid, "SIGSTOP");
  let late;
  try {
    await untilSpread(other, [other]);
    await setAll(other, path, "new");
    const writes = KEYS.map((key, i) =>
      upsert(sleeper, path, key, { value: "stale" }, { "if-match": before[i].json._etag }),
    );
    late = Promise.all([valuesAt(sleeper, path), ...writes]);
    await sleep(100);
  } finally {
    process.kill(sleeper.pid, "SIGCONT");
  }
  const [values, ...writes] = await late;
  assert.deepEqual(
    values.filter((value) => value !== "new" && value !== 503),
    [],
  );
  assert.deepEqual(
    writes.filter(({ status }) => status !== 412 && status !== 503),
    [],
  );

  await untilSpread(other, [sleeper, other]);
  await eventually("it to be healthy", async () => (await healthOf(sleeper)).status === 200);
  assert.match(sleeper.stderr, /joins afresh/);
  await eventually("it to serve", async () => (await valuesAt(sleeper, path)).join() === "new");
  assert.deepEqual(await valuesAt(other, path), ["new"]);
});

for (const signal of ["SIGKILL", "SIGSTOP"]) {
  it(`what a gateway's clients held is let go after ${signal}`, async (t) => {
    const nodes = new Nodes(t);
    const owner = await nodes.add();
    const gateway = await nodes.add("--gateway");
    const { hub, producer } = await openHub(owner, { PartitionCount: 1 });
    const queue = await createQueue(owner);
    await producer.sendBatch(numbered(1));
    const connection = await amqpConnection(gateway);
    connection.open_receiver(queue);
    const source = `${hub}/ConsumerGroups/$Default/Partitions/0`;
    const reader = connection.open_receiver({ source, properties: { "com.microsoft:epoch": 9 } });
    let events = 0;
    reader.on("message", () => events++);
    await eventually("the reader to be attached", () => events > 0);
    assert.equal((await errorOf(subscribe(owner, hub, 0))).code, "ReceiverDisconnectedError");

    process.kill(gateway.pid, "SIGSTOP");
    if (signal === "SIGKILL") {
      await gateway.kill();
    }
    try {
      await eventually("the partition to be free", async () => {
        const plain = subscribe(owner, hub, 0);
        await eventually("an outcome", () => plain.events.length + plain.errors.length > 0);
        return plain.events.length > 0;
      });
      const client = serviceBusClient(owner);
      await client.createSender(queue).sendMessages({ body: "not for the gateway" });
      const [message] = await receive(createReceiver(client, queue), 1);
      assert.equal(message.deliveryCount, 0);
    } finally {
      if (signal === "SIGSTOP") {
        await gateway.kill();
      }
    }
  });
}

it("a node that sleeps through the end of a time to live expires nothing by it", async (t) => {
  const nodes = new Nodes(t);
  const [sleeper, other] = [await nodes.add(), await nodes.add()];
  await untilSpread(other, [sleeper, other]);
  const container = await createContainer(other, { defaultTtl: 1 });
  const path = itemsPath(container);
  await setAll(sleeper, path, "brief");

  process.kill(sleeper.pid, "SIGSTOP");
  try {
    await untilSpread(other, [other]);
    const { resource } = await container.read();
    await container.replace({ ...resource, defaultTtl: undefined });
    await setAll(other, path, "lasting");
    await sleep(2500);
  } finally {
    process.kill(sleeper.pid, "SIGCONT");
  }
  await untilSpread(other, [sleeper, other]);
  await eventually("it to be healthy", async () => (await healthOf(sleeper)).status === 200);
  assert.deepEqual(await valuesAt(sleeper, path), ["lasting"]);
  assert.deepEqual(await valuesAt(other, path), ["lasting"]);
});
