// Pairs whose sides crash, restart with settings, or come back with an older store.
import assert from "node:assert/strict";
import { cpSync, rmSync } from "node:fs";
import { describe, it } from "node:test";
import { jsonOf } from "../support/commands.js";
import { cosmosRequest, itemsPath } from "../support/cosmos.js";
import { read } from "../support/events.js";
import { createHub } from "../support/hub-administration.js";
import { rowsOf, times } from "../support/items.js";
import { outbox, records, untilRelayed } from "../support/outbox.js";
import {
  append,
  lettersIn,
  order,
  pair,
  sideOf,
  untilRole,
  untilShipped,
} from "../support/pairing.js";
import { item, newAccount, startAccount } from "../support/regions.js";
import { startServer } from "../support/server.js";
import {
  bodies,
  createQueue,
  createReceiver,
  messageCounts,
  peekAll,
  serviceBusClient,
} from "../support/servicebus.js";
import { bodiesIn, connectionStringOf, send, settingsFile, take } from "../support/settings.js";
import { KIB } from "../support/sizes.js";
import { Syncs } from "../support/syncs.js";
import { eventually } from "../support/waiting.js";

/** Resolves to a function that puts the region's data back as it is now. */
async function keepCopyOf(region) {
  const copy = `${region.data}-old`;
  await region.stop();
  cpSync(region.data, copy, { recursive: true });
  await region.start();
  return () => {
    rmSync(region.data, { recursive: true });
    cpSync(copy, region.data, { recursive: true });
  };
}

/** Resolves to an account of two regions, and the control over south's syncs. */
async function startWithSouthsSyncs(t) {
  const syncs = new Syncs();
  const env = await syncs.install();
  t.after(() => syncs.restore());
  const account = newAccount(t);
  const north = await account.add("north");
  const south = await account.add("south", { env });
  await account.untilLinked();
  return { north, south, syncs };
}

describe("a pair that is interrupted", { concurrency: true }, () => {
  it("hands each message back once, though either side is killed meanwhile", async (t) => {
    const { north, south } = await startAccount(t);
    const queue = await createQueue(north);
    await pair(north, south);
    await north.drill("isolate");
    // More than a window, so that a delay of the answers stops it half way.
    const count = 200;
    const padding = "x".repeat(200 * KIB);
    const messages = times(count, (id) => ({ body: { id, padding } }));
    for (let sent = 0; sent < count; sent += 20) {
      await Promise.all(messages.slice(sent, sent + 20).map((one) => send(north, queue, one)));
    }
    await order(south, "promote", { force: true });
    await south.drill("delay", { ms: 500 });
    await north.drill("heal");
    const letters = async () => (await messageCounts(south, queue)).deadLetters;

    await eventually("some letters", letters);
    await north.kill();
    assert.ok((await letters()) < count);
    await south.kill();
    await north.start();
    await south.start();
    await south.drill("heal");
    await untilShipped(south);
    const ids = (await lettersIn(south, queue)).map(({ body }) => body.id);
    assert.deepEqual(
      ids.sort((a, b) => a - b),
      times(count, (id) => id),
    );
    await order(north, "promote");
    assert.deepEqual(await messageCounts(north, queue), { active: 0, deadLetters: count });
  });

  it("gets back what an active side loses by going back in time", async (t) => {
    const { north, south } = await startAccount(t);
    const queue = await createQueue(north);
    const hub = await createHub(north, { PartitionCount: 1 });
    const write = (body) => Promise.all([send(north, queue, { body }), append(north, hub, body)]);
    await pair(north, south);
    await write("early");
    const goBack = await keepCopyOf(north);
    await write("forgotten");
    await untilShipped(north);

    await south.drill("isolate");
    await north.stop();
    goBack();
    await north.start();
    await write("late");
    await south.drill("heal");
    await order(south, "promote");
    assert.deepEqual(await bodiesIn(south, queue), ["early", "late"]);
    assert.deepEqual(bodies(await read(south, hub, 0, 2)), ["early", "late"]);
    for (const path of [queue, `${hub}/ConsumerGroups/$Default`]) {
      assert.deepEqual(bodies(await lettersIn(south, path)), ["forgotten"]);
    }
  });

  it("stands down before it serves, and leaves the settings' entities alone", async (t) => {
    const account = newAccount(t);
    const Namespaces = [{ Name: "billing", Queues: [{ Name: "invoices" }] }];
    const args = ["--config", settingsFile({ Queues: [{ Name: "orders" }], Namespaces })];
    const north = await account.add("north", { args });
    const south = await account.add("south", { args });
    const namespace = "billing";
    const inBilling = (region) => connectionStringOf(region, "--namespace", namespace);
    await pair(north, south, { namespace });
    await send(north, "invoices", { body: 1 }, await inBilling(north));
    await untilShipped(north, namespace);

    await north.kill();
    await order(south, "promote", { namespace, force: true });
    await north.start();
    assert.equal((await sideOf(north, namespace)).role, "passive");
    assert.match(north.stderr, /'billing' is passive, so its entities are not applied/);
    assert.equal(await sideOf(north), undefined);
    await send(north, "orders", { body: "its own" });
    assert.deepEqual(await bodiesIn(south, "orders"), []);
    const northsKey = (await inBilling(north)).replace(north.port("amqp"), south.port("amqp"));
    assert.deepEqual(bodies(await take(south, "invoices", 1, northsKey)), [1]);
  });

  it("finishes a planned promotion after the active side has crashed in it", async (t) => {
    const { north, south } = await startAccount(t);
    const queue = await createQueue(north);
    await pair(north, south);
    await north.drill("delay", { ms: 5000 });
    await send(north, queue, { body: "last" });
    const promotion = order(south, "promote");
    await untilRole(north, "yielding");
    await north.kill();
    await north.start();
    await north.drill("heal");
    await promotion;
    assert.deepEqual(await bodiesIn(south, queue), ["last"]);
  });

  it("can be paired again after a crash has left only one side paired", async (t) => {
    const { north, south, syncs } = await startWithSouthsSyncs(t);
    const queue = await createQueue(north);
    const goBack = await keepCopyOf(south);
    syncs.hold();
    const pairing = pair(north, south).catch(() => {});
    await untilRole(north, "active");
    await north.kill();
    await south.kill();
    await pairing;
    syncs.restore();
    goBack(); // As if it had lost power before its sync.
    await north.start();
    await south.start();
    assert.deepEqual([(await sideOf(north)).role, await sideOf(south)], ["active", undefined]);
    await send(north, queue, { body: 1 });
    await pair(north, south);
    await order(south, "promote");
    assert.deepEqual(await bodiesIn(south, queue), [1]);
  });

  it("has a message for each write that outlives the active side", async (t) => {
    const account = await startAccount(t);
    const { north, south } = account;
    const queue = await createQueue(north);
    const copies = await account.createContainer();
    await outbox(north, "enable", copies.north, "--to", queue);
    await pair(north, south);
    let written = 0;
    const write = async (writer) => {
      for (;;) {
        const id = `${writer}-${written++}`;
        const body = item(id, { $outbox: records(queue, id) });
        await cosmosRequest(north, "POST", itemsPath(copies.north), { body, partitionKey: "p" });
      }
    };
    const writing = Promise.allSettled(times(4, write));
    await eventually("some writes", () => written > 200);
    await north.kill();
    await writing;

    await order(south, "promote", { force: true });
    await untilRelayed(south, copies.south);
    const ids = await rowsOf(copies.south, "SELECT VALUE c.id FROM c");
    const messages = bodies(await peekAll(createReceiver(serviceBusClient(south), queue)));
    assert.ok(ids.length > 0);
    assert.deepEqual(
      ids.filter((id) => !messages.includes(id)),
      [],
    );
    assert.equal(new Set(messages).size, messages.length);
  });

  it("works between regions of one process", async (t) => {
    const server = await startServer(t, { engine: "embedded", args: ["--regions", "a,b"] });
    const queue = await createQueue(server);
    await send(server, queue, { body: 1 });
    await jsonOf(server, "broker", "pair", "b");
    await jsonOf(server, "broker", "promote");
    await server.restart();
    const sides = await jsonOf(server, "broker", "status");
    assert.deepEqual(
      sides.map(({ role }) => role),
      ["passive", "active"],
    );
    const inB = await connectionStringOf(server, "--region", "b");
    assert.deepEqual(await bodiesIn(server, queue, inB), [1]);
  });
});
