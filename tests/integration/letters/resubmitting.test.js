// What becomes of a dead letter that an operator sends back, as the SDKs see it.
import assert from "node:assert/strict";
import { it } from "node:test";
import { fileWith } from "../support/commands.js";
import { partitionCounts, putHub, read } from "../support/events.js";
import {
  ask,
  dlq,
  entityNamed,
  groupWithLetters,
  queueWithLetters,
  queueWithManyLetters,
  reject,
  report,
  sequencesOf,
} from "../support/letters.js";
import { describeOnEachEngine } from "../support/server.js";
import {
  administrationClient,
  bodies,
  bodiesIn,
  createQueue,
  deadLetterReceiver,
  numbered,
  openQueue,
  openTopic,
  receive,
  updateQueue,
} from "../support/servicebus.js";
import { HOUR_MS } from "../support/times.js";
import { eventually } from "../support/waiting.js";
import { Wire } from "../support/wire.js";

const KB = 1024;

function resubmit(server, entity, order = {}) {
  return ask(server, "dead-letters/resubmit", { entity }, { sequences: [1], ...order });
}

function assertRefused({ status, json }, expectedStatus, sentence) {
  assert.equal(status, expectedStatus, json.error);
  assert.match(json.error, sentence);
}

function defineIdentityTests(server) {
  it("keeps its identity, passes duplicate detection, and starts afresh", async () => {
    const queue = await openQueue(server, {
      requiresDuplicateDetection: true,
      maxDeliveryCount: 1,
    });
    const identity = { messageId: "order-7", correlationId: "c", subject: "s", partitionKey: "k" };
    const sent = {
      ...identity,
      body: { total: 12 },
      timeToLive: HOUR_MS,
      applicationProperties: { due: new Date(5), n: 1 },
    };
    await queue.sender.sendMessages(sent);
    const [first] = await receive(queue.receiver, 1);
    await queue.receiver.abandonMessage(first, { tried: true });
    const [letter] = await dlq(server, "list", queue.name);
    assert.deepEqual([letter.reason, letter.deliveryCount], ["MaxDeliveryCountExceeded", 1]);

    assert.deepEqual(await dlq(server, "resubmit", queue.name, "--sequence", "1"), {
      count: 1,
      skipped: 0,
    });
    const [again] = await receive(queue.receiver, 1);
    for (const name of [...Object.keys(identity), "body", "timeToLive"]) {
      assert.deepEqual(again[name], sent[name], name);
    }
    assert.deepEqual(again.applicationProperties, { ...first.applicationProperties, tried: true });
    assert.deepEqual([again.deliveryCount, again.deadLetterReason], [0, undefined]);
    assert.ok(again.enqueuedTimeUtc > first.enqueuedTimeUtc);
    assert.equal(again.expiresAtUtc - again.enqueuedTimeUtc, HOUR_MS);
    assert.deepEqual(await dlq(server, "list", queue.name), []);
    assertRefused(await resubmit(server, queue.name), 404, /has no dead letter 1;/);

    await queue.receiver.deadLetterMessage(again, { deadLetterReason: "Still bad" });
    const [{ reason, description, resubmitCount }] = await dlq(server, "list", queue.name);
    assert.deepEqual([reason, description, resubmitCount], ["Still bad", "", 1]);
  });

  it("reaches its own subscription only, and a correction spares the others' copies", async () => {
    const topic = await openTopic(server, { a: {}, b: {}, c: {} });
    const path = (name) => `${topic.name}/Subscriptions/${name}`;
    await topic.sender.sendMessages({ body: { n: "one" }, applicationProperties: { x: 1, y: 2 } });
    await Promise.all([reject(topic.receivers.a, 1), reject(topic.receivers.b, 1)]);
    const correction = ["--body-file", fileWith('{"n":1}'), "--properties", '{"x":null,"z":1.5}'];
    await dlq(server, "resubmit", path("a"), "--sequence", "1", ...correction);
    await dlq(server, "resubmit", path("b"), "--sequence", "1");

    const seen = {};
    for (const [name, receiver] of Object.entries(topic.receivers)) {
      const [message] = await receive(receiver, 1);
      seen[name] = [message.body, message.applicationProperties];
      await receiver.completeMessage(message);
      assert.deepEqual(await bodiesIn(server, path(name)), []);
    }
    const original = [{ n: "one" }, { x: 1, y: 2 }];
    assert.deepEqual(seen, { a: [{ n: 1 }, { y: 2, z: 1.5 }], b: original, c: original });
    assert.equal((await entityNamed(server, topic.name)).sizeBytes, 0);
  });

  it("goes to the end of its session, and one without a session must be given one", async () => {
    const topic = await openTopic(server, { s: { requiresSession: true } });
    const path = `${topic.name}/Subscriptions/s`;
    await topic.sender.sendMessages({ body: "first", sessionId: "cart" });
    await topic.sender.sendMessages({ body: "stray" });
    const receiver = await topic.client.acceptSession(topic.name, "s", "cart");
    await reject(receiver, 1);
    await topic.sender.sendMessages({ body: "later", sessionId: "cart" });

    const { status, stdout, stderr } = await server.command(
      "dlq",
      "resubmit",
      path,
      "--all",
      "--yes",
    );
    assert.deepEqual([status, stdout], [5, "Dead letters resubmitted: 1\n"]);
    assert.match(stderr, /1 could not be resubmitted; the dead letter 2: .* has no SessionId/);
    await dlq(server, "resubmit", path, "--sequence", "2", "--session-id", "cart");
    const messages = await receive(receiver, 3);
    assert.deepEqual(bodies(messages), ["later", "first", "stray"]);
    assert.equal(messages[2].sessionId, "cart");
  });
}

function defineBodyTests(server) {
  const bytes = Buffer.from([0, 255, 13, 10, 254]);
  const kinds = [
    { bodyType: "data", body: Buffer.from([200, 1]), file: bytes, result: bytes },
    { bodyType: "value", body: "plain", file: "é\n", result: "é" },
    { bodyType: "value", body: Buffer.from([200]), file: bytes, result: bytes },
    { bodyType: "value", body: { a: [1] }, file: '{"a":[2,null],"b":0.5}' },
    { bodyType: "sequence", body: [1, "a"], file: '[2,"b",null]' },
  ];
  it("a corrected body keeps its kind", async () => {
    const queue = await queueWithLetters(
      server,
      kinds.map(({ body, bodyType }) => ({ body, bodyType })),
    );
    const letters = await dlq(server, "list", queue.name);
    assert.deepEqual(
      letters.map((letter) => [letter.bodyType, letter.body ?? letter.bodyBase64]),
      [
        ["data", "yAE="],
        ["string", "plain"],
        ["binary", "yA=="],
        ["value", '{"a":[1]}'],
        ["sequence", '[1,"a"]'],
      ],
    );
    const refusals = [
      [{ sequences: [2], bodyBase64: "/w==" }, /AMQP string, so its correction must be UTF-8/],
      [{ sequences: [4], body: "{" }, /AMQP value, so its correction must be JSON/],
      [{ sequences: [5], body: "{}" }, /must be a JSON array/],
      [{ sequences: [1, 2], body: "{}" }, /one letter at a time/],
    ];
    for (const [order, sentence] of refusals) {
      assertRefused(await resubmit(server, queue.name, order), 400, sentence);
    }
    for (const [index, { file }] of kinds.entries()) {
      await dlq(
        server,
        "resubmit",
        queue.name,
        "--sequence",
        `${index + 1}`,
        "--body-file",
        fileWith(file),
      );
    }
    const typeOf = ({ bodyType }) => bodyType;
    assert.deepEqual((await report(server, "peek", queue.name)).map(typeOf), letters.map(typeOf));
    assert.deepEqual(
      bodies(await receive(queue.receiver, kinds.length)),
      kinds.map(({ file, result }) => result ?? JSON.parse(file)),
    );
  });

  it("a full queue takes its letters back, but none that grows or is too large", async () => {
    const large = { body: Buffer.alloc(250 * KB, 1) };
    const queue = await queueWithLetters(server, [large, { body: 1 }, large, large, large], {
      maxSizeInMegabytes: 1,
    });
    await assert.rejects(queue.sender.sendMessages(large), { code: "QuotaExceeded" });
    const grow = (size) => resubmit(server, queue.name, { sequences: [2], body: "x".repeat(size) });
    assertRefused(await grow(100 * KB), 403, /is full/);
    assertRefused(
      await grow(300 * KB),
      413,
      /corrected message has \d+ bytes, and .* takes 262144/,
    );

    assert.equal((await dlq(server, "resubmit", queue.name, "--all", "--yes")).count, 5);
    assert.deepEqual(bodies(await receive(queue.receiver, 2)), [large.body, 1]);
  });
}

function defineObstacleTests(server) {
  it("a locked letter is left to its receiver, and a deferred one is not", async () => {
    const queue = await queueWithLetters(server, numbered(4));
    const receiver = deadLetterReceiver(queue);
    const [locked, deferred] = await receive(receiver, 2);
    await receiver.deferMessage(deferred);
    const states = (await dlq(server, "list", queue.name)).map(({ state }) => state);
    assert.deepEqual(states, ["active", "deferred", "active", "active"]);
    assertRefused(
      await resubmit(server, queue.name),
      409,
      /dead letter 1: a receiver has it locked/,
    );
    const purge = await ask(
      server,
      "dead-letters/purge",
      { entity: queue.name },
      { sequences: [4, 1, 4, 9] },
    );
    assert.deepEqual([purge.json.count, purge.json.skipped], [1, 2]);

    const { json } = await resubmit(server, queue.name, { sequences: undefined, all: true });
    assert.deepEqual([json.count, json.skipped], [2, 1]);
    await receiver.completeMessage(locked);
    assert.deepEqual(await bodiesIn(server, queue.name), [1, 2]);
    assert.deepEqual(await dlq(server, "list", queue.name), []);
  });

  it("a queue that is disabled for sending takes none, and one that is paused does", async () => {
    const { name } = await queueWithLetters(server, numbered(2));
    await updateQueue(server, name, { status: "Disabled" });
    assertRefused(await resubmit(server, name), 403, /is disabled for sending/);
    assert.deepEqual(sequencesOf(await dlq(server, "list", name)), [1, 2]);
    await updateQueue(server, name, { status: "ReceiveDisabled" });
    assert.equal((await resubmit(server, name)).json.count, 1);
    const { active, deadLetters } = await entityNamed(server, name);
    assert.deepEqual([active, deadLetters], [1, 1]);
  });

  it("is forwarded on, past the target's duplicate detection", async () => {
    const target = await openQueue(server, { requiresDuplicateDetection: true });
    const source = await queueWithLetters(server, [{ body: "again", messageId: "m" }]);
    await target.sender.sendMessages({ body: "before", messageId: "m" });
    await updateQueue(server, source.name, { forwardTo: target.name });
    await resubmit(server, source.name);
    assert.deepEqual(bodies(await receive(target.receiver, 2)), ["before", "again"]);
  });

  it("--all ends, though each letter fails again at once", async () => {
    const count = 2500;
    const { name } = await queueWithManyLetters(server, count);
    const target = await createQueue(server, { status: "SendDisabled" });
    await updateQueue(server, name, { forwardTo: target });
    assert.deepEqual(await dlq(server, "resubmit", name, "--all", "--yes"), { count, skipped: 0 });
    await eventually("them to fail", async () => (await entityNamed(server, name)).active === 0);
    assert.deepEqual(await dlq(server, "reasons", name), [
      { reason: "MessagingEntityDisabled", count },
    ]);

    const portions = [];
    for (let last = { next: 0 }; last.next !== null; portions.push(last.count)) {
      const order = { all: true, seconds: 0, from: last.next, before: last.before };
      last = (await ask(server, "dead-letters/resubmit", { entity: name }, order)).json;
    }
    assert.deepEqual(portions, [2048, count - 2048]);
  });
}

function defineTransferTests(server) {
  it("one that was sent via a queue goes where it was bound, if that is still there", async () => {
    const [via, target] = [await createQueue(server), await openQueue(server)];
    const wire = await Wire.open(server);
    const sender = await wire.sender(via, {
      "com.microsoft:transfer-destination-address": target.name,
    });
    await updateQueue(server, target.name, { status: "SendDisabled" });
    await sender.send({ body: "a" });
    await sender.send({ body: "b" });
    const path = `${via}/$Transfer/$DeadLetterQueue`;
    assert.deepEqual(await dlq(server, "list", via), []);
    assert.deepEqual(sequencesOf(await dlq(server, "list", via, "--transfer")), [1, 2]);
    assertRefused(await resubmit(server, path), 403, /is disabled for sending/);

    await updateQueue(server, target.name, { status: "Active" });
    await dlq(server, "resubmit", via, "--transfer", "--sequence", "1");
    const [{ body, deadLetterReason }] = await receive(target.receiver, 1);
    assert.deepEqual([body, deadLetterReason], ["a", undefined]);
    await administrationClient(server).deleteQueue(target.name);
    assertRefused(
      await resubmit(server, path, { sequences: [2] }),
      404,
      /bound for has been deleted/,
    );
    await dlq(server, "purge", path, "--all", "--yes");
    const { active, transferDeadLetters, sizeBytes } = await entityNamed(server, via);
    assert.deepEqual([active, transferDeadLetters, sizeBytes], [0, 0, 0]);
  });

  it("a dead letter that could not be forwarded goes back to its own queue", async () => {
    const forwardDeadLetteredMessagesTo = await createQueue(server, { status: "SendDisabled" });
    const queue = await queueWithLetters(server, [{ body: "a" }], {
      forwardDeadLetteredMessagesTo,
    });
    await dlq(server, "resubmit", queue.name, "--transfer", "--sequence", "1");
    assert.deepEqual(bodies(await receive(queue.receiver, 1)), ["a"]);
  });

  it("a consumer group's letter goes to its partition, marked with that group", async () => {
    const { hub, path, producer } = await groupWithLetters(server, 4);
    assert.deepEqual(await dlq(server, "reasons", path), [{ reason: "Unreadable", count: 4 }]);
    await putHub(server, hub, { PartitionCount: 2, Status: "SendDisabled" }, { replaces: true });
    assertRefused(await resubmit(server, path), 403, /the hub .* is disabled for sending/);
    await putHub(server, hub, { PartitionCount: 2, Status: "Active" }, { replaces: true });

    const correction = ["--sequence", "4", "--body-file", fileWith("33")];
    const { stdout } = await server.command("dlq", "resubmit", path.toUpperCase(), ...correction);
    assert.match(stdout, /resubmitted: 1; every consumer group of the hub reads them again/);
    await dlq(server, "resubmit", path, "--all", "--reason", "Unreadable", "--yes");
    assert.deepEqual(await partitionCounts(producer), [2, 2]);
    const events = await read(server, hub, 1, 2);
    assert.deepEqual(bodies(events), [33, 1]);
    assert.deepEqual(events[0].properties, {
      PartitionId: "1",
      SequenceNumber: 3,
      ResubmittedFor: "billing",
    });
    const [group, whole] = [await entityNamed(server, path), await entityNamed(server, hub)];
    assert.deepEqual([group.active, group.deadLetters, whole.sizeBytes], [0, 0, 0]);
  });
}

describeOnEachEngine(
  "a resubmitted dead letter",
  (server) => {
    defineIdentityTests(server);
    defineBodyTests(server);
    defineObstacleTests(server);
    defineTransferTests(server);
  },
  { concurrency: true },
);
