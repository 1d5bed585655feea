import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, it } from "node:test";
import { handleOrder } from "../../../examples/outbox/handler.js";
import { createHub } from "../support/hub-administration.js";
import { partitionCounts, producerClient, read } from "../support/events.js";
import { fill, rowsOf, times } from "../support/items.js";
import { openOutbox, outbox, outboxStatus, records, untilRelayed } from "../support/outbox.js";
import { output, PROJECT_ROOT } from "../support/process.js";
import { ENGINES, startServer } from "../support/server.js";
import {
  administrationClient,
  bodies,
  bodiesIn,
  createQueue,
  createReceiver,
  receive,
  serviceBusClient,
  updateQueue,
} from "../support/servicebus.js";
import { sleep } from "../support/waiting.js";

class Crash extends Error {}

/** The handler's clients, which crash before or after their call number `step`, counting both. */
function crashingAt(step, { orders, receiver, sender }) {
  let passed = 0;
  const pass = () => {
    if (passed++ === step) {
      throw new Crash();
    }
  };
  const guarded =
    (call) =>
    async (...args) => {
      pass();
      await call(...args);
      pass();
    };
  return {
    orders: { items: { create: guarded((order) => orders.items.create(order)) } },
    receiver: { completeMessage: guarded((message) => receiver.completeMessage(message)) },
    send: guarded((body) => sender.sendMessages({ body })),
  };
}

async function storeUnlessThere(orders, order) {
  try {
    await orders.items.create(order);
    return true;
  } catch (error) {
    if (error.code === 409) {
      return false;
    }
    throw error;
  }
}

async function sendThenStore(message, { orders, receiver, send }) {
  await send({ order: message.body.id });
  await storeUnlessThere(orders, message.body);
  await receiver.completeMessage(message);
}

async function storeThenSend(message, { orders, receiver, send }) {
  if (await storeUnlessThere(orders, message.body)) {
    await send({ order: message.body.id });
  }
  await receiver.completeMessage(message);
}

/** Handles what is in the queue, if anything. Resolves to false if the handler crashed. */
async function deliver(server, { container, queue, input }, handler, step) {
  const client = serviceBusClient(server);
  const receiver = createReceiver(client, input);
  const isThere = (await receiver.peekMessages(1)).length > 0;
  const [message] = isThere ? await receive(receiver, 1) : [];
  const clients = { orders: container, receiver, sender: client.createSender(queue) };
  try {
    if (message) {
      await handler(message, { ...crashingAt(step, clients), shipments: queue });
    }
    return true;
  } catch (error) {
    if (!(error instanceof Crash)) {
      throw error;
    }
    // As when its lock runs out. That fails if it had settled the message.
    await receiver.abandonMessage(message).catch(() => {});
    return false;
  } finally {
    await client.close();
  }
}

/** Resolves to {stored, shipped} for each step at which an order's first handling can crash. */
async function crashAtEachStep(server, handler, { path, afterCrash = () => {} }) {
  const opened = await openOutbox(server, { definition: { partitionKey: { paths: [path] } } });
  const shop = { ...opened, input: await createQueue(server) };
  const ids = [];
  for (let isThrough = false; !isThrough;) {
    const id = `order-${ids.length}`;
    const client = serviceBusClient(server);
    await client.createSender(shop.input).sendMessages({ messageId: id, body: { id, shop: "s" } });
    await client.close();
    isThrough = await deliver(server, shop, handler, ids.length);
    ids.push(id);
    await afterCrash();
    assert.equal(await deliver(server, shop, handler), true);
  }
  await untilRelayed(server, shop.container);
  const stored = await rowsOf(shop.container, "SELECT VALUE c.id FROM c");
  const shipped = (await bodiesIn(server, shop.queue)).map(({ order }) => order);
  const count = (list, id) => list.filter((each) => each === id).length;
  return ids.map((id) => ({ stored: count(stored, id), shipped: count(shipped, id) }));
}

async function killAndStart(server) {
  await server.kill();
  await server.start();
}

describe("a handler that crashes at each step", { concurrency: 2 }, () => {
  const once = times(5, () => ({ stored: 1, shipped: 1 }));

  for (const path of ["/id", "/shop"]) {
    it(`has one effect with the outbox, under ${path}`, async (t) => {
      const server = await startServer(t, { engine: "embedded" });
      assert.deepEqual(await crashAtEachStep(server, handleOrder, { path }), once);
    });

    it(`has one effect under ${path} if the server is killed at that step too`, async (t) => {
      const server = await startServer(t, { engine: "embedded" });
      const afterCrash = () => killAndStart(server);
      assert.deepEqual(await crashAtEachStep(server, handleOrder, { path, afterCrash }), once);
    });
  }

  it("ships twice if it sends first, and never if it stores first", async (t) => {
    const server = await startServer(t, { engine: "embedded" });
    const shipped = async (handler) =>
      (await crashAtEachStep(server, handler, { path: "/id" })).map((order) => order.shipped);
    assert.deepEqual(await shipped(sendThenStore), [1, 2, 2, 2, 2, 1, 1]);
    assert.deepEqual(await shipped(storeThenSend), [1, 0, 0, 1, 1, 1, 1]);
  });
});

describe("a server that is killed while it relays", () => {
  const ITEMS = 600;
  const RECORDS_PER_ITEM = 10;
  const KILLS = 8;
  // Each run of the relay then has few records, so that a kill is likely to come in mid-backlog.
  const padding = "x".repeat(8000);

  for (const engine of ENGINES) {
    it(`delivers each record once and in order (${engine})`, async (t) => {
      const server = await startServer(t, { engine, args: ["--ranges", "2"] });
      const hub = await createHub(server, { PartitionCount: 1 });
      const options = { settings: { status: "SendDisabled" }, others: [hub] };
      const { container, queue } = await openOutbox(server, options);
      const numbers = (n) => times(RECORDS_PER_ITEM, (k) => n * RECORDS_PER_ITEM + k);
      const items = times(ITEMS, (n) => ({
        id: `${n}`,
        pk: "p",
        $outbox: records(queue, ...numbers(n)).map((each) => ({
          ...each,
          properties: { padding },
        })),
      }));
      for (let first = 0; first < ITEMS; first += 20) {
        await fill(server, container, items.slice(first, first + 20));
      }
      await updateQueue(server, queue, { status: "Active" });
      for (let kill = 0; kill < KILLS; kill++) {
        await container.items.create({ id: `k${kill}`, pk: "p", $outbox: records(hub, kill) });
        await sleep(kill);
        await killAndStart(server);
      }

      await untilRelayed(server, container);
      const all = times(ITEMS * RECORDS_PER_ITEM, (n) => n);
      assert.deepEqual(await bodiesIn(server, queue), all);
      assert.deepEqual(await partitionCounts(producerClient(server, hub)), [KILLS]);
      assert.deepEqual(bodies(await read(server, hub, "0", KILLS)), all.slice(0, KILLS));
    });
  }
});

it("relays a record that is retried after a restart, though its queue is not named", async (t) => {
  const server = await startServer(t);
  const { container, queue } = await openOutbox(server);
  await administrationClient(server).deleteQueue(queue);
  await container.items.create({ id: "1", pk: "p", $outbox: records(queue, "late") });
  await untilRelayed(server, container);
  await outbox(server, "disable", container);
  await server.kill();
  await server.start();

  await administrationClient(server).createQueue(queue);
  assert.equal((await outboxStatus(server, container)).parked, 1);
  await outbox(server, "retry", container, "--all");
  assert.equal((await untilRelayed(server, container)).parked, 0);
  assert.deepEqual(await bodiesIn(server, queue), ["late"]);
});

it("examples/outbox ships an order once that is delivered twice", async (t) => {
  const args = ["--config", join(PROJECT_ROOT, "examples/outbox/settings.json")];
  const server = await startServer(t, { args });
  await outbox(server, "enable", { database: { id: "shop" }, id: "orders" }, "--to", "shipments");
  const options = { env: server.env, cwd: PROJECT_ROOT };
  const printed = await output(process.execPath, ["examples/outbox"], options);
  assert.equal(printed, "Deliveries: 2. Shipments: 1.\n");
});
