// Sending events: where they go, what is kept of them, and what is refused.
import assert from "node:assert/strict";
import { it } from "node:test";
import { EventHubBufferedProducerClient } from "@azure/event-hubs";
import rhea from "rhea";
import { amqpConnection, BATCH_FORMAT, nextEvent, openSender, sendBytes } from "../support/amqp.js";
import { atomRequest } from "../support/atom.js";
import { openHub, partitionCounts, producerClient, putHub, read } from "../support/events.js";
import { createHub } from "../support/hub-administration.js";
import { describeOnEachEngine } from "../support/server.js";
import { administrationClient, bodies, createQueue, numbered } from "../support/servicebus.js";

function batchOf(encodedEvents, envelope = {}) {
  return rhea.message.encode({ ...envelope, body: rhea.message.data_sections(encodedEvents) });
}

describeOnEachEngine("sending events", (server) => {
  it("keeps an event whole, and numbers a partition's events from 0", async () => {
    const { hub, producer } = await openHub(server);
    const sent = {
      body: { reading: "ünï", values: [1, 2.5] },
      properties: { kind: "probe", level: 3, urgent: true },
      contentType: "application/json",
      correlationId: "c-1",
      messageId: "m-1",
    };
    const before = Date.now();
    await producer.sendBatch([sent, { body: Buffer.from([0, 255]) }], { partitionId: "2" });
    await producer.sendBatch([{ body: "third" }], { partitionId: "2" });

    const events = await read(server, hub, 2, 3);
    assert.deepEqual(bodies(events), [sent.body, Buffer.from([0, 255]), "third"]);
    for (const name of ["properties", "contentType", "correlationId", "messageId"]) {
      assert.deepEqual(events[0][name], sent[name]);
    }
    const places = events.map(({ sequenceNumber, offset }) => [sequenceNumber, offset]);
    assert.deepEqual(places, [
      [0, "0"],
      [1, "1"],
      [2, "2"],
    ]);
    assert.ok(events.every(({ enqueuedTimeUtc: time }) => time >= before && time <= Date.now()));
    assert.deepEqual(await partitionCounts(producer), [0, 0, 3, 0]);
  });

  it("tells of the hub and its partitions", async () => {
    const before = Date.now();
    const { hub, producer } = await openHub(server, { PartitionCount: 2 });
    const { name, partitionIds, createdOn } = await producer.getEventHubProperties();
    assert.deepEqual([name, partitionIds], [hub, ["0", "1"]]);
    assert.ok(createdOn >= before && createdOn <= Date.now());

    await producer.sendBatch(numbered(5), { partitionId: "1" });
    const [last] = (await read(server, hub, 1, 5)).slice(-1);
    assert.deepEqual(await producer.getPartitionProperties("1"), {
      eventHubName: hub,
      partitionId: "1",
      isEmpty: false,
      beginningSequenceNumber: 0,
      lastEnqueuedSequenceNumber: 4,
      lastEnqueuedOffset: "4",
      lastEnqueuedOnUtc: last.enqueuedTimeUtc,
    });
    assert.deepEqual(await producer.getPartitionProperties("0"), {
      eventHubName: hub,
      partitionId: "0",
      isEmpty: true,
      beginningSequenceNumber: -1,
      lastEnqueuedSequenceNumber: -1,
      lastEnqueuedOffset: "-1",
      lastEnqueuedOnUtc: new Date(0),
    });
  });

  it("deals whole batches round the partitions", async () => {
    const { producer } = await openHub(server);
    for (let i = 0; i < 8; i++) {
      await producer.sendBatch(numbered(3));
    }
    assert.deepEqual(await partitionCounts(producer), [6, 6, 6, 6]);
  });

  it("puts a key where the SDK's buffered producer does", async () => {
    const { hub, producer } = await openHub(server, { PartitionCount: 7 });
    const buffered = new EventHubBufferedProducerClient(
      server.env.EVENTHUBS_CONNECTION_STRING,
      hub,
      { onSendEventsErrorHandler: ({ error }) => assert.fail(error), maxWaitTimeInMs: 10 },
    );
    const keys = Array.from({ length: 40 }, (_, length) => `ключ-${"k".repeat(length)}`);
    for (const partitionKey of keys) {
      await producer.sendBatch([{ body: partitionKey }], { partitionKey });
      await buffered.enqueueEvent({ body: partitionKey }, { partitionKey });
    }
    await buffered.close();

    const counts = await partitionCounts(producer);
    const found = await Promise.all(counts.map((count, id) => read(server, hub, id, count)));
    assert.equal(found.flat().length, 2 * keys.length);
    for (const events of found) {
      assert.equal(new Set(bodies(events)).size * 2, events.length);
      assert.ok(events.some(({ partitionKey, body }) => partitionKey === body));
    }
  });

  it("gives a batch's events the key of its envelope, and their own places", async () => {
    const hub = await createHub(server);
    const sender = await openSender(await amqpConnection(server), hub);
    const stale = { "x-opt-sequence-number": 77, "x-opt-offset": "77", "x-own": "kept" };
    const event = rhea.message.encode({ body: "a", message_annotations: stale });
    const envelope = { message_annotations: { "x-opt-partition-key": "123456789012" } };
    assert.equal(await sendBytes(sender, batchOf([event], envelope), BATCH_FORMAT), undefined);
    const [{ partitionKey, sequenceNumber, offset, systemProperties }] = await read(
      server,
      hub,
      1,
      1,
    );
    assert.deepEqual([partitionKey, sequenceNumber, offset], ["123456789012", 0, "0"]);
    assert.equal(systemProperties["x-own"], "kept");
  });

  it("stores nothing of a batch that has a bad event or is too large", async () => {
    const { hub, producer } = await openHub(server, { PartitionCount: 1 });
    const sender = await openSender(await amqpConnection(server), hub);
    const good = rhea.message.encode({ body: "good" });
    const bad = await sendBytes(sender, batchOf([good, good.subarray(0, -1)]), BATCH_FORMAT);
    assert.match(bad.description, /message 2 of the batch: malformed/);
    const large = rhea.message.encode({ body: Buffer.alloc(600 * 1024) });
    const tooLarge = await sendBytes(sender, batchOf([large, large]), BATCH_FORMAT);
    assert.equal(tooLarge.condition, "amqp:link:message-size-exceeded");
    assert.deepEqual(await partitionCounts(producer), [0]);

    assert.equal((await producer.createBatch()).maxSizeInBytes, 1024 * 1024);
    await producer.sendBatch([{ body: Buffer.alloc(1000 * 1024, 0xff) }]);
    assert.deepEqual(bodies(await read(server, hub, 0, 1)), [Buffer.alloc(1000 * 1024, 0xff)]);
  });

  it("names what is wrong with an address", async () => {
    const { hub, producer } = await openHub(server);
    const outOfRange = { code: "ArgumentOutOfRangeError", message: /partitions 0 to 3/ };
    await assert.rejects(producer.sendBatch(numbered(1), { partitionId: "4" }), outOfRange);
    await assert.rejects(producer.getPartitionProperties("x"), outOfRange);

    const missing = producerClient(server, "missing");
    const notFound = { code: "MessagingEntityNotFoundError" };
    await assert.rejects(missing.sendBatch(numbered(1)), notFound);
    await assert.rejects(missing.getPartitionIds(), notFound);

    const queue = producerClient(server, await createQueue(server));
    await assert.rejects(queue.getPartitionIds(), /is a queue, and not a hub/);
    await assert.rejects(queue.sendBatch(numbered(1), { partitionId: "0" }), /is in a queue/);

    const connection = await amqpConnection(server);
    const refusals = [
      [`${hub}/ConsumerGroups/$Default`, {}, /is a consumer group/],
      [`${hub}/ConsumerGroups/$Default/Partitions/0`, {}, /is a consumer group/],
      [`${hub}/$DeadLetterQueue`, {}, /cannot be sent to a dead-letter queue/],
      [hub, { "com.microsoft:transfer-destination-address": hub }, /cannot involve a hub/],
    ];
    for (const [target, properties, cause] of refusals) {
      const sender = connection.open_sender({ target, properties });
      await nextEvent(sender, "sender_error");
      assert.match(sender.error.description, cause);
    }
  });

  it("is refused while the hub is disabled for sending", async () => {
    const { hub, producer } = await openHub(server, { PartitionCount: 1 });
    await producer.sendBatch(numbered(1));
    await putHub(server, hub, { PartitionCount: 1, Status: "SendDisabled" }, { replaces: true });
    await assert.rejects(producer.sendBatch(numbered(1)), { code: "MessagingEntityDisabledError" });
    await putHub(server, hub, { PartitionCount: 1, Status: "Active" }, { replaces: true });
    await producer.sendBatch(numbered(1));
    assert.deepEqual(await partitionCounts(producer), [2]);
  });

  it("fails once when its hub is made again, and then uses the new one", async () => {
    const { hub, producer } = await openHub(server, { PartitionCount: 1 });
    await producer.sendBatch(numbered(3));
    await atomRequest(server, "DELETE", hub);
    await putHub(server, hub, { PartitionCount: 1 });
    await assert.rejects(producer.sendBatch(numbered(1)), { code: "MessagingEntityNotFoundError" });
    assert.deepEqual(await partitionCounts(producer), [0]);
    await producer.sendBatch([{ body: "new" }]);
    assert.deepEqual(bodies(await read(server, hub, 0, 1)), ["new"]);
  });

  it("does not forward messages to a hub", async () => {
    const forwardTo = await createHub(server);
    const creating = administrationClient(server).createQueue("forwards", { forwardTo });
    await assert.rejects(creating, /no such queue or topic/);
  });
});
