// What a passive side gets, what an old primary hands back, and how a pairing begins and ends.
import assert from "node:assert/strict";
import { afterEach, it } from "node:test";
import { blobService, createBlobContainer, putBlob } from "../support/blobs.js";
import { assertFailed, EXIT } from "../support/commands.js";
import {
  createGroup,
  eventsOf,
  openHub,
  producerClient,
  read,
  subscribe,
} from "../support/events.js";
import { createHub } from "../support/hub-administration.js";
import { ask } from "../support/monitoring.js";
import { healthOf } from "../support/nodes.js";
import { outbox, records, untilRelayed } from "../support/outbox.js";
import {
  brokerHealthOf,
  ERA,
  lettersIn,
  order,
  pair,
  sideOf,
  UNSHIPPED,
  untilRole,
  untilShipped,
} from "../support/pairing.js";
import { describeWithAccount, item, MIXED_REGIONS } from "../support/regions.js";
import {
  administrationClient,
  bodies,
  connectionStringWithKey,
  createQueue,
  createReceiver,
  messagingKey,
  numbered,
  openQueue,
  openTopic,
  peekAll,
  receive,
  serviceBusClient,
} from "../support/servicebus.js";
import { bodiesIn, send, take } from "../support/settings.js";
import { fromNow, HOUR_MS } from "../support/times.js";
import { eventually, eventuallyEqual } from "../support/waiting.js";

const PASSIVE = /passive in this region/;

function checkpointName(hub, group = "$default") {
  return `balancer.example/${hub}/${group}/checkpoint/0`;
}

function writeCheckpoint(container, name, sequence) {
  const metadata = { sequencenumber: String(sequence), offset: String(sequence) };
  return putBlob(container, name, "", { metadata });
}

async function checkpointIn(region, { containerName }, name) {
  const blob = blobService(region).getContainerClient(containerName).getBlobClient(name);
  return Number((await blob.getProperties()).metadata.sequencenumber);
}

function summaries(letters) {
  return letters.map(({ body, deadLetterReason }) => [body, deadLetterReason]);
}

function unshipped(...all) {
  return all.map((body) => [body, UNSHIPPED]);
}

/** South takes over while north is cut off, and north then hears of it. */
async function failOver({ north, south }, whileBothServe) {
  await order(south, "promote", { force: true });
  await whileBothServe?.();
  await north.drill("heal");
  await untilRole(north, "passive");
  await untilShipped(south);
}

describeWithAccount("a paired namespace", MIXED_REGIONS, (account) => {
  afterEach(async () => {
    await account.heal();
    if (await sideOf(account.north)) {
      await order(account.north, "unpair");
    }
    await Promise.all(account.regions.map((region) => untilRole(region, undefined)));
  });

  it("is not overwritten without a yes, and refuses what makes no sense", async () => {
    const { north, south } = account;
    const { name, sender } = await openQueue(south);
    await sender.sendMessages(numbered(3));
    const broker = (...args) => north.command("broker", ...args);
    assertFailed(await broker("pair", "south"), /1 entities, with 3 messages.*--yes/, EXIT.refused);
    assert.deepEqual(await bodiesIn(south, name), [0, 1, 2]);
    assert.deepEqual(await north.json("broker", "status"), []);

    assertFailed(await broker("pair", "north"), /another region/);
    assertFailed(await broker("pair", "east"), /no region 'east'/, EXIT.notFound);
    assertFailed(await broker("pair", "south", "--namespace", "x"), /'x'/, EXIT.notFound);
    assertFailed(await broker("pair"), /usage/, EXIT.usage);
    assertFailed(await broker("pair", "south", "--force"), /no option/, EXIT.usage);
    assertFailed(await broker("promote"), /not paired/, EXIT.notFound);

    await north.json("broker", "pair", "south", "--yes");
    assertFailed(await broker("pair", "south", "--yes"), /already/, EXIT.conflict);
    assertFailed(await south.command("broker", "pair", "north", "--yes"), /already/, EXIT.conflict);
    assert.match((await north.command("status")).stdout, /default +south +passive +north/);
    const [{ action, target }] = await ask(north, "audit?limit=1");
    assert.deepEqual([action, target], ["pairing pair", "to=south"]);

    await order(south, "promote");
    assert.equal(await administrationClient(south).queueExists(name), false);
  });

  it("turns clients of the passive side away, and tells load balancers", async () => {
    const { north, south } = account;
    const queue = await createQueue(north);
    const hub = await createHub(north);
    await pair(north, south);
    const busy = { message: PASSIVE, retryable: true };
    await assert.rejects(send(south, queue, { body: 1 }), { ...busy, code: "ServiceBusy" });
    await assert.rejects(producerClient(south, hub).sendBatch([{ body: 1 }]), busy);
    await assert.rejects(createQueue(south), { statusCode: 503 });
    const container = await createBlobContainer(south);
    await assert.rejects(writeCheckpoint(container, checkpointName(hub), 0), { statusCode: 503 });
    await putBlob(container, "not/a/checkpoint");

    assert.equal((await brokerHealthOf(north)).status, 200);
    const { status, json } = await brokerHealthOf(south, "?namespace=default");
    assert.deepEqual([status, json], [503, { status: "passive" }]);
    assert.equal((await brokerHealthOf(south, "?namespace=other")).status, 404);
    assert.equal((await healthOf(south)).status, 200);
    const { reasons } = await ask(south, "health");
    assert.deepEqual(
      reasons.filter(({ check }) => check !== "store"),
      [],
    );
  });

  it("has messages in every state, rules, keys and history after a promotion", async () => {
    const { north, south } = account;
    const authorizationRules = [
      {
        keyName: "own",
        claimType: "SharedAccessKey",
        accessRights: ["Send"],
        primaryKey: btoa("k".repeat(32)),
      },
    ];
    const { name, sender, receiver } = await openQueue(north, {
      requiresDuplicateDetection: true,
      authorizationRules,
    });
    const all = ["done", "deferred", "dead", "locked"];
    await sender.sendMessages(all.map((body) => ({ body, messageId: body })));
    await pair(north, south);
    const [done, deferred, dead] = await receive(receiver, all.length);
    await receiver.completeMessage(done);
    await receiver.deferMessage(deferred);
    await receiver.deadLetterMessage(dead, { deadLetterReason: "Mine" });
    const later = { body: "later", messageId: "later" };
    const [scheduled] = await sender.scheduleMessages(later, fromNow(HOUR_MS));
    const sessions = await createQueue(north, { requiresSession: true });
    await (await serviceBusClient(north).acceptSession(sessions, "s")).setSessionState("half");
    const defaultRuleOptions = { name: "big", filter: { sqlExpression: "size > 1" } };
    const topic = await openTopic(north, { big: { defaultRuleOptions } });

    await order(south, "promote");
    const client = serviceBusClient(south);
    const taker = createReceiver(client, name);
    assert.deepEqual(bodies(await receive(taker, 1)), ["locked"]);
    const [again] = await taker.receiveDeferredMessages(deferred.sequenceNumber);
    assert.equal(again.body, "deferred");
    assert.deepEqual(summaries(await lettersIn(south, name)), [["dead", "Mine"]]);
    await client.createSender(name).cancelScheduledMessages(scheduled);
    const ownKey = connectionStringWithKey(south, authorizationRules[0]);
    await send(
      south,
      name,
      ["done", "new"].map((body) => ({ body, messageId: body })),
      ownKey,
    );
    const held = await peekAll(taker);
    assert.deepEqual(bodies(held), ["deferred", "locked", "new"]);
    assert.equal(held.at(-1).sequenceNumber.toNumber(), scheduled.toNumber() + 1);
    assert.equal(await (await client.acceptSession(sessions, "s")).getSessionState(), "half");
    const sized = [1, 2].map((size) => ({ body: size, applicationProperties: { size } }));
    await send(south, topic.name, sized);
    assert.deepEqual(await bodiesIn(south, `${topic.name}/Subscriptions/big`), [2]);
  });

  it("shows what is at risk, and hands it back whatever state it is in", async () => {
    const { north, south } = account;
    const { name, sender, receiver } = await openQueue(north);
    const sessions = await createQueue(north, { requiresSession: true });
    const topic = await openTopic(north, { one: {}, two: {} });
    await pair(north, south);
    const dueSoon = fromNow(1500);
    await sender.scheduleMessages({ body: "shipped" }, dueSoon);
    await untilShipped(north);

    await north.drill("isolate");
    await sender.sendMessages(["done", "deferred", "dead", "ready"].map((body) => ({ body })));
    const [done, deferred, dead] = await receive(receiver, 3);
    await receiver.completeMessage(done);
    await receiver.deferMessage(deferred);
    await receiver.deadLetterMessage(dead, { deadLetterReason: "Mine" });
    await sender.scheduleMessages({ body: "later" }, fromNow(HOUR_MS));
    await send(north, sessions, { body: "in session", sessionId: "s" });
    await topic.sender.sendMessages({ body: "published" });
    await topic.sender.scheduleMessages({ body: "later" }, fromNow(HOUR_MS));
    const unknown = await createQueue(north);
    await send(north, unknown, { body: "orphan" });
    assertFailed(await south.command("broker", "promote"), /out of touch/);
    const unconfirmed = await south.command("broker", "promote", "--force");
    assertFailed(unconfirmed, /'south' active without .*, 9 messages, 0 events;/, EXIT.refused);

    await failOver(account, async () => {
      await sender.sendMessages({ body: "after the promotion" });
      await send(south, name, { body: "new" });
      await eventually("the shipped one to be due", () => Date.now() > dueSoon);
    });
    const letters = await lettersIn(south, name);
    const expected = unshipped("deferred", "ready", "later", "after the promotion", "dead");
    assert.deepEqual(summaries(letters), expected);
    assert.match(letters[2].deadLetterErrorDescription, /'north' accepted it.*scheduled for 2/);
    assert.match(letters[4].deadLetterErrorDescription, /dead letter there: Mine/);
    for (const path of ["one", "two"].map((own) => `${topic.name}/Subscriptions/${own}`)) {
      const copies = summaries(await lettersIn(south, path));
      assert.deepEqual(copies.sort(), unshipped("later", "published"));
    }
    const [orphan] = await lettersIn(south, "holdfast-unshipped");
    assert.deepEqual([orphan.body, orphan.deadLetterSource], ["orphan", unknown]);
    const live = await take(south, name, 2);
    assert.deepEqual(bodies(live).sort(), ["new", "shipped"]);
    assert.ok(live.find(({ body }) => body === "new").sequenceNumber.greaterThan(ERA));

    await south.json("dlq", "resubmit", sessions, "--all", "--yes");
    const session = await serviceBusClient(south).acceptSession(sessions, "s");
    assert.deepEqual(bodies(await receive(session, 1)), ["in session"]);
  });

  it("leaves a gap in a hub, clamps checkpoints, and hands back outstanding events", async () => {
    const { north, south } = account;
    const { hub, producer } = await openHub(north, { PartitionCount: 2 });
    await createGroup(north, hub, "slow");
    const container = await createBlobContainer(north);
    const append = (client, ...all) =>
      client.sendBatch(
        all.map((body) => ({ body })),
        { partitionId: "0" },
      );
    await append(producer, "a", "b");
    await writeCheckpoint(container, checkpointName(hub, "slow"), 0);
    // As if it had overtaken the events on its way.
    await writeCheckpoint(container, checkpointName(hub), 2);
    await pair(north, south);
    await untilShipped(north);
    await north.drill("isolate");
    await append(producer, "c", "d");
    assert.equal((await sideOf(north)).lagEvents, 2);

    let afterGap;
    await failOver(account, async () => {
      assert.equal(await checkpointIn(south, container, checkpointName(hub)), 1);
      const ahead = subscribe(south, hub, 0, { startPosition: { sequenceNumber: 3 } });
      await append(producerClient(south, hub), "e");
      [afterGap] = await eventsOf(ahead, 1);
      await ahead.close();
    });
    assert.deepEqual([afterGap.body, afterGap.sequenceNumber % ERA], ["e", 2]);
    assert.ok(afterGap.sequenceNumber > ERA);
    const lettersOf = (group) => lettersIn(south, `${hub}/ConsumerGroups/${group}`);
    assert.deepEqual(summaries(await lettersOf("$Default")), unshipped("d"));
    const slow = await lettersOf("slow");
    assert.deepEqual(summaries(slow), unshipped("c", "d"));
    assert.equal(Number(slow[0].applicationProperties.SequenceNumber), 2);
    const [lag] = await ask(south, `lag?hub=${hub}&group=slow`);
    assert.deepEqual([lag.checkpoint, lag.events], [0, 2]);

    await order(north, "promote");
    assert.deepEqual(bodies(await read(north, hub, 0, 3)), ["a", "b", "e"]);
    const startPosition = { enqueuedOn: new Date(0) };
    assert.deepEqual(bodies(await read(north, hub, 0, 3, { startPosition })), ["a", "b", "e"]);
    assert.equal(await checkpointIn(north, container, checkpointName(hub)), 1);
  });

  it("has the serving side relay the outbox of both, each record once", async () => {
    const { north, south } = account;
    const queue = await createQueue(north);
    const hub = await createHub(north, { PartitionCount: 1 });
    const copies = await account.createContainer();
    await outbox(north, "enable", copies.north, "--to", `${queue},${hub}`);
    await pair(north, south);
    const write = (copy, body) =>
      copy.items.create(item(body, { $outbox: [...records(queue, body), ...records(hub, body)] }));
    await write(copies.south, "from the passive side");
    await untilRelayed(south, copies.south);

    await south.drill("isolate");
    await write(copies.south, "while cut off");
    await write(copies.north, "from the active side");
    await untilRelayed(north, copies.north);
    await south.drill("heal");
    await order(south, "promote");
    await write(copies.north, "afterwards");
    for (const region of account.regions) {
      assert.equal((await untilRelayed(region, copies.north)).parked, 0);
    }
    const all = ["afterwards", "from the active side", "from the passive side", "while cut off"];
    assert.deepEqual((await bodiesIn(south, queue)).sort(), all);
    assert.deepEqual(bodies(await read(south, hub, 0, all.length)).sort(), all);
  });

  it("lets the later of two promotions that cross prevail", async () => {
    const { north, south } = account;
    const queue = await createQueue(north);
    await pair(north, south);
    await north.drill("delay", { ms: 1000 });
    const planned = south.api("POST", "pairing/promote");
    await untilRole(north, "yielding");
    await north.drill("isolate");
    await order(south, "promote", { force: true });
    await order(north, "promote", { force: true });
    await planned;
    await send(north, queue, { body: "north" });
    await send(south, queue, { body: "south" });

    await north.drill("heal");
    await untilRole(south, "passive");
    await untilShipped(north);
    assert.deepEqual(await bodiesIn(north, queue), ["north"]);
    assert.deepEqual(summaries(await lettersIn(north, queue)), unshipped("south"));
  });

  it("does not promote a first copy that is half made", async () => {
    const { north, south } = account;
    const own = await createQueue(south);
    await send(south, own, { body: "kept" });
    await south.drill("delay", { ms: 10_000 });
    const pairing = pair(north, south);
    await untilRole(south, "passive");
    const forced = await south.command("broker", "promote", "--force", "--yes");
    assertFailed(forced, /first copy is not complete/, EXIT.refused);
    await order(south, "unpair", { force: true });
    assert.deepEqual(await bodiesIn(south, own), ["kept"]);
    await untilRole(north, undefined);
    await pairing;
  });

  it("empties the passive side at the end, and keeps the keys where they are in use", async () => {
    const { north, south } = account;
    const { name, sender } = await openQueue(north);
    const { hub, producer } = await openHub(north, { PartitionCount: 1 });
    await sender.sendMessages({ body: "shipped" });
    await producer.sendBatch([{ body: "event" }]);
    await pair(north, south);
    await north.drill("fail");
    await order(south, "promote", { force: true });
    assertFailed(await south.command("broker", "unpair"), /--yes/, EXIT.refused);
    await south.json("broker", "unpair", "--yes");
    await north.drill("heal");
    await untilRole(north, undefined);
    assert.deepEqual(await bodiesIn(north, name), []);
    assert.ok((await producerClient(north, hub).getPartitionProperties("0")).isEmpty);

    const key = { keyName: "RootManageSharedAccessKey", primaryKey: messagingKey(north) };
    const withNorthsKey = () => bodiesIn(south, name, connectionStringWithKey(south, key));
    assert.deepEqual(await withNorthsKey(), ["shipped"]);
    await south.json("broker", "forget-keys", "--yes");
    await assert.rejects(withNorthsKey(), { code: "UnauthorizedAccess" });

    await pair(south, north);
    await order(north, "promote");
    assert.deepEqual(await bodiesIn(north, name), ["shipped"]);
    assert.deepEqual(bodies(await read(north, hub, 0, 1)), ["event"]);
  });

  it("replicates only definitions if it is told to, and still loses nothing", async () => {
    const { north, south } = account;
    const { hub, producer } = await openHub(north, { PartitionCount: 1 });
    await producer.sendBatch([{ body: "stays" }]);
    await north.json("broker", "pair", "south", "--definitions-only", "--yes");
    const { name, sender } = await openQueue(north, { maxDeliveryCount: 3 });
    await sender.sendMessages({ body: "left behind" });

    await order(south, "promote");
    assert.equal((await administrationClient(south).getQueue(name)).maxDeliveryCount, 3);
    assert.ok((await producerClient(south, hub).getPartitionProperties("0")).isEmpty);
    const letters = async () => summaries(await lettersIn(south, name));
    await eventuallyEqual(letters, unshipped("left behind"));
    assert.deepEqual(await bodiesIn(south, name), []);

    await order(north, "promote");
    assert.deepEqual(bodies(await read(north, hub, 0, 1)), ["stays"]);
    assert.deepEqual(await bodiesIn(north, name), []);
  });
});
