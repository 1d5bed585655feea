import assert from "node:assert/strict";
import { it } from "node:test";
import { SeededRandom } from "../support/random.js";
import { describeOnEachEngine } from "../support/server.js";
import {
  administrationClient,
  bodies,
  bodiesOnOffer,
  createReceiver,
  deadLetterReceiver,
  messageCounts,
  numbered,
  openQueue,
  peekAll,
  receive,
  serviceBusClient,
} from "../support/servicebus.js";
import { KIB, MIB } from "../support/sizes.js";
import { eventually, sleep } from "../support/waiting.js";

const EMPTY = { active: 0, deadLetters: 0 };
const LOCK_LOST = { code: "MessageLockLost" };

function defineSendingTests(server) {
  it("delivers a message with all that was sent", async () => {
    const { sender, receiver } = await openQueue(server);
    const sent = {
      body: { text: "é😀", list: [1, null] },
      messageId: "id",
      correlationId: "correlation",
      subject: "subject",
      contentType: "application/json",
      to: "to",
      replyTo: "reply",
      applicationProperties: { text: "a", whole: 7, fraction: 1.5, flag: true },
    };
    const before = Date.now();
    await sender.sendMessages(sent);
    const [message] = await receive(receiver, 1);

    for (const [name, value] of Object.entries(sent)) {
      assert.deepEqual(message[name], value, name);
    }
    assert.equal(message.deliveryCount, 0);
    assert.equal(message.sequenceNumber.toNumber(), 1);
    assert.ok(message.enqueuedTimeUtc >= before && message.enqueuedTimeUtc <= Date.now());
    assert.ok(message.lockedUntilUtc > message.enqueuedTimeUtc);
  });

  it("delivers single messages and batches in order, each with an id", async () => {
    const { sender, receiver } = await openQueue(server);
    const [first, ...rest] = numbered(600);
    await sender.sendMessages(first);
    await sender.sendMessages(rest);
    const messages = await receive(receiver, rest.length + 1);

    assert.deepEqual(bodies(messages), bodies([first, ...rest]));
    assert.ok(messages.every(({ body, sequenceNumber }) => sequenceNumber.equals(body + 1)));
    assert.equal(new Set(messages.map(({ messageId }) => messageId)).size, messages.length);
  });

  it("takes a batch that the SDK has filled to the advertised size", async () => {
    const { name, sender } = await openQueue(server);
    const batch = await sender.createMessageBatch();
    assert.equal(batch.maxSizeInBytes, 256 * KIB);
    while (batch.tryAddMessage({ body: Buffer.alloc(KIB) })) {
      continue;
    }
    await sender.sendMessages(batch);
    assert.equal((await messageCounts(server, name)).active, batch.count);
  });

  it("carries messages that span many frames", async () => {
    const { sender, receiver } = await openQueue(server, { maxMessageSizeInKilobytes: 4 * KIB });
    const random = new SeededRandom("large messages");
    const sent = [64 * KIB, 250 * KIB, 3 * MIB].map((size) => random.bytes(size));
    for (const body of sent) {
      await sender.sendMessages({ body });
    }
    const received = bodies(await receive(receiver, sent.length));
    assert.ok(sent.every((body, index) => body.equals(received[index])));
  });

  it("refuses a send to a full queue, until there is room again", async () => {
    const { name, sender, receiver } = await openQueue(server, { maxSizeInMegabytes: 1 });
    const fitting = 4;
    const message = { body: Buffer.alloc(MIB / fitting - KIB) };
    for (let i = 0; i < fitting; i++) {
      await sender.sendMessages(message);
    }
    await assert.rejects(sender.sendMessages(message), { code: "QuotaExceeded", message: /full/ });

    await receiver.completeMessage((await receive(receiver, 1))[0]);
    await sender.sendMessages(message);
    assert.equal((await messageCounts(server, name)).active, fitting);
  });

  it("tells senders and receivers that a queue does not exist", async () => {
    const client = serviceBusClient(server);
    const notFound = { code: "MessagingEntityNotFound" };
    await assert.rejects(client.createSender("absent").sendMessages({ body: 1 }), notFound);
    await assert.rejects(client.createReceiver("absent").receiveMessages(1), notFound);
  });

  it("tells them when their queue is deleted", async () => {
    const { name, sender, receiver } = await openQueue(server);
    await sender.sendMessages({ body: 1 });
    await receive(receiver, 1);
    const notFound = { code: "MessagingEntityNotFound" };
    const waiting = assert.rejects(receive(receiver, 1), notFound);

    await administrationClient(server).deleteQueue(name);
    await waiting;
    await assert.rejects(sender.sendMessages({ body: 2 }), notFound);
  });

  it("lets their links find a queue that is deleted and made again", async () => {
    const { name, sender, receiver } = await openQueue(server);
    await sender.sendMessages({ body: "old" });
    await receiver.peekMessages(1);
    await administrationClient(server).deleteQueue(name);
    await administrationClient(server).createQueue(name);

    const tolerate = ({ code }) => assert.equal(code, "MessagingEntityNotFound");
    const succeeds = (attempt) => () => attempt().then(() => true, tolerate);
    await eventually("a send", succeeds(() => sender.sendMessages({ body: "new" })));
    await eventually("a peek", succeeds(() => peekAll(receiver)));
    assert.deepEqual(bodies(await peekAll(receiver)), ["new"]);
  });
}

function defineReceivingTests(server) {
  it("hides a locked message from others, and removes it when completed", async () => {
    const { name, client, sender, receiver } = await openQueue(server);
    await sender.sendMessages({ body: "a" });
    const [message] = await receive(receiver, 1);
    assert.deepEqual(await bodiesOnOffer(createReceiver(client, name)), []);
    assert.equal((await messageCounts(server, name)).active, 1);

    await receiver.completeMessage(message);
    assert.deepEqual(await messageCounts(server, name), EMPTY);
  });

  it("puts an abandoned message back in its place, and counts the delivery", async () => {
    const { sender, receiver } = await openQueue(server);
    await sender.sendMessages(numbered(2));
    const [first] = await receive(receiver, 1);
    await receiver.abandonMessage(first);

    const messages = await receive(receiver, 2);
    assert.deepEqual(bodies(messages), [0, 1]);
    assert.deepEqual(messages.map(({ deliveryCount }) => deliveryCount), [1, 0]);
    assert.notEqual(messages[0].lockToken, first.lockToken);
  });

  it("delivers again when a lock expires, and honours only the new lock", async () => {
    const { name, client, sender, receiver } = await openQueue(server, { lockDuration: "PT2S" });
    await sender.sendMessages({ body: "a" });
    const [expired] = await receive(receiver, 1);
    const other = createReceiver(client, name);
    const [current] = await receive(other, 1);

    assert.ok(Date.now() >= expired.lockedUntilUtc);
    assert.equal(current.deliveryCount, 1);
    await other.completeMessage(current);
    await assert.rejects(receiver.renewMessageLock(expired), LOCK_LOST);
    await assert.rejects(receiver.completeMessage(expired), LOCK_LOST);
  });

  it("keeps a renewed lock past its first expiry", async () => {
    const renewalIntervalMs = 200;
    const { name, sender, receiver } = await openQueue(server, { lockDuration: "PT2S" });
    await sender.sendMessages({ body: "a" });
    const [message] = await receive(receiver, 1);
    const firstExpiry = message.lockedUntilUtc;

    while (Date.now() <= firstExpiry) {
      await sleep(renewalIntervalMs);
      assert.ok((await receiver.renewMessageLock(message)) > firstExpiry);
    }
    await receiver.completeMessage(message);
    assert.deepEqual(await messageCounts(server, name), EMPTY);
  });

  it("keeps locks when their link closes, and settles them without it", async () => {
    const { name, client, sender, receiver } = await openQueue(server);
    await sender.sendMessages(numbered(3));
    const [completed, abandoned, deadLettered] = await receive(receiver, 3);
    await receiver.close();
    const other = createReceiver(client, name);
    assert.deepEqual(await bodiesOnOffer(other), []);

    await other.completeMessage(completed);
    await other.abandonMessage(abandoned);
    await other.deadLetterMessage(deadLettered);
    assert.deepEqual(await messageCounts(server, name), { active: 1, deadLetters: 1 });
    assert.deepEqual(bodies(await receive(other, 1)), [abandoned.body]);
  });

  it("answers a drain with what it has, and keeps no credit afterwards", async () => {
    const { name, client, sender, receiver } = await openQueue(server);
    await sender.sendMessages(numbered(3));
    const messages = await receiver.receiveMessages(10);
    assert.deepEqual(bodies(messages), [0, 1, 2]);

    await sender.sendMessages({ body: "later" });
    const [later] = await receive(createReceiver(client, name), 1);
    assert.deepEqual([later.body, later.deliveryCount], ["later", 0]);
  });

  it("gives each message to just one of several subscribers", async () => {
    const subscribers = 3;
    const { name, sender } = await openQueue(server);
    const sent = numbered(200);
    const received = [];
    const allReceived = new Promise((resolve, reject) => {
      const handlers = {
        processMessage: async ({ body }) => received.push(body) === sent.length && resolve(),
        processError: async ({ error }) => reject(error),
      };
      for (let i = 0; i < subscribers; i++) {
        createReceiver(serviceBusClient(server), name).subscribe(handlers);
      }
    });
    await sender.sendMessages(sent);
    await allReceived;
    assert.deepEqual(received.sort((a, b) => a - b), bodies(sent));
  });
}

function defineDeadLetterTests(server) {
  it("dead-letters a message that was abandoned the maximum number of times", async () => {
    const maxDeliveryCount = 3;
    const queue = await openQueue(server, { maxDeliveryCount });
    await queue.sender.sendMessages({ body: "poison" });
    for (let delivery = 0; delivery < maxDeliveryCount; delivery++) {
      const [message] = await receive(queue.receiver, 1);
      assert.equal(message.deliveryCount, delivery);
      await queue.receiver.abandonMessage(message);
    }
    assert.deepEqual(await messageCounts(server, queue.name), { active: 0, deadLetters: 1 });

    const deadLetters = deadLetterReceiver(queue);
    const [letter] = await receive(deadLetters, 1);
    assert.equal(letter.body, "poison");
    assert.equal(letter.deadLetterReason, "MaxDeliveryCountExceeded");
    await deadLetters.completeMessage(letter);
    assert.deepEqual(await messageCounts(server, queue.name), EMPTY);
  });

  it("dead-letters a message whose last lock expires", async () => {
    const queue = await openQueue(server, { maxDeliveryCount: 1, lockDuration: "PT1S" });
    await queue.sender.sendMessages({ body: "slow" });
    await receive(queue.receiver, 1);
    const [letter] = await receive(deadLetterReceiver(queue), 1);
    assert.deepEqual([letter.body, letter.deadLetterReason], ["slow", "MaxDeliveryCountExceeded"]);
  });

  it("dead-letters on request, with the receiver's reason", async () => {
    const queue = await openQueue(server, { maxDeliveryCount: 1 });
    const cause = { deadLetterReason: "Unreadable", deadLetterErrorDescription: "no stars" };
    await queue.sender.sendMessages({ body: "a", applicationProperties: { kept: true } });
    await queue.receiver.deadLetterMessage((await receive(queue.receiver, 1))[0], cause);

    // The limit on deliveries does not apply to dead letters.
    const deadLetters = deadLetterReceiver(queue);
    await deadLetters.abandonMessage((await receive(deadLetters, 1))[0]);
    const [letter] = await receive(deadLetters, 1);
    assert.equal(letter.deadLetterReason, cause.deadLetterReason);
    assert.equal(letter.deadLetterErrorDescription, cause.deadLetterErrorDescription);
    assert.equal(letter.applicationProperties.kept, true);
  });
}

// Much of their time goes on waiting for locks, so they run side by side.
describeOnEachEngine(
  "queues",
  (server) => {
    defineSendingTests(server);
    defineReceivingTests(server);
    defineDeadLetterTests(server);
  },
  { concurrency: 4 },
);

describeOnEachEngine("queues over a restart", (server) => {
  it("keep messages, delivery counts and numbering, and drop locks", async () => {
    const { name, client, sender, receiver } = await openQueue(server);
    await sender.sendMessages(numbered(4));
    const [, abandoned, deadLettered, completed] = await receive(receiver, 4);
    await receiver.abandonMessage(abandoned);
    await receiver.deadLetterMessage(deadLettered);
    await receiver.completeMessage(completed);
    await client.close();

    await server.restart();

    assert.deepEqual(await messageCounts(server, name), { active: 2, deadLetters: 1 });
    const newClient = serviceBusClient(server);
    await newClient.createSender(name).sendMessages({ body: "new" });
    const messages = await receive(createReceiver(newClient, name), 3);
    assert.deepEqual(bodies(messages), [0, 1, "new"]);
    assert.deepEqual(messages.map(({ deliveryCount }) => deliveryCount), [0, 1, 0]);
    assert.deepEqual(messages.map(({ sequenceNumber }) => sequenceNumber.toNumber()), [1, 2, 5]);
  });
});
