// Receive-and-delete, deferring, changed properties and lost locks.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { describeOnEachEngine } from "../support/server.js";
import {
  bodies,
  bodiesIn,
  bodiesOnOffer,
  createQueue,
  createReceiver,
  deadLetterReceiver,
  messageCounts,
  numbered,
  openQueue,
  openTopic,
  peekAll,
  receive,
  serviceBusClient,
} from "../support/servicebus.js";
import { startServerWithSyncs } from "../support/syncs.js";
import { eventually } from "../support/waiting.js";
import { Wire } from "../support/wire.js";

const EMPTY = { active: 0, deadLetters: 0 };
const DELETING = { receiveMode: "receiveAndDelete" };
const NOT_FOUND = { code: "MessageNotFound" };
const CAUSE = { deadLetterReason: "Unreadable", deadLetterErrorDescription: "no stars" };

/** Sends and defers messages. Resolves to their sequence numbers. */
async function deferNew({ sender, receiver }, count) {
  await sender.sendMessages(numbered(count));
  const messages = await receive(receiver, count);
  await Promise.all(messages.map((message) => receiver.deferMessage(message)));
  return messages.map(({ sequenceNumber }) => sequenceNumber);
}

function defineDeletingTests(server) {
  it("receive-and-delete gives messages in order, unlocked, and keeps none", async () => {
    const { name, client, sender } = await openQueue(server);
    const sent = numbered(700);
    await sender.sendMessages(sent);
    const messages = await receive(createReceiver(client, name, DELETING), sent.length);

    assert.deepEqual(bodies(messages), bodies(sent));
    assert.ok(messages.every(({ lockedUntilUtc }) => lockedUntilUtc === undefined));
    assert.deepEqual(await messageCounts(server, name), EMPTY);
  });

  it("it takes no more than was asked for", async () => {
    const { name, client, sender } = await openQueue(server);
    await sender.sendMessages(numbered(5));
    await receive(createReceiver(client, name, DELETING), 2);
    assert.deepEqual(await bodiesIn(server, name), [2, 3, 4]);
  });

  it("it works on dead letters", async () => {
    const { name, client, sender, receiver } = await openQueue(server);
    await sender.sendMessages({ body: "a" });
    await receiver.deadLetterMessage((await receive(receiver, 1))[0]);
    const deleter = createReceiver(client, name, { ...DELETING, subQueueType: "deadLetter" });
    assert.deepEqual(bodies(await receive(deleter, 1)), ["a"]);
    assert.deepEqual(await messageCounts(server, name), EMPTY);
  });

  it("a receiver that has closed with credit left deletes nothing", async () => {
    const name = await createQueue(server);
    const wire = await Wire.open(server);
    const sender = await wire.sender(name);
    const sent = numbered(30);
    for (const message of sent) {
      const receiver = await wire.receiver(name, { settled: true });
      // Together, so that the broker may have deleted messages before it hears of the close.
      await wire.together(() => {
        receiver.grant(sent.length);
        return Promise.all([receiver.close(), sender.send(message)]);
      });
    }
    const isWhole = async () => (await messageCounts(server, name)).active === sent.length;
    await eventually("every message to be back", isWhole);
    const receiver = createReceiver(serviceBusClient(server), name);
    const messages = await receive(receiver, sent.length);
    assert.deepEqual(bodies(messages), bodies(sent));
    assert.ok(messages.every(({ deliveryCount }) => deliveryCount === 0));
  });
}

function defineDeferringTests(server) {
  it("a deferred message is had only by its number, and by one receiver at a time", async () => {
    const queue = await openQueue(server);
    const numbers = await deferNew(queue, 2);
    assert.deepEqual(await bodiesOnOffer(queue.receiver), []);

    const messages = await queue.receiver.receiveDeferredMessages(numbers);
    assert.deepEqual(bodies(messages), [0, 1]);
    assert.deepEqual([messages[0].state, messages[0].deliveryCount], ["deferred", 1]);
    const lockedUntil = messages[0].lockedUntilUtc;
    assert.ok((await queue.receiver.renewMessageLock(messages[0])) >= lockedUntil);
    await assert.rejects(queue.receiver.receiveDeferredMessages(numbers[0]), NOT_FOUND);
  });

  it("it can be completed, abandoned, deferred again or dead-lettered", async () => {
    const queue = await openQueue(server);
    const { receiver } = queue;
    const numbers = await deferNew(queue, 4);
    const [completed, abandoned, deferred, dead] = await receiver.receiveDeferredMessages(numbers);
    await receiver.completeMessage(completed);
    await receiver.abandonMessage(abandoned, { how: "abandoned" });
    await receiver.deferMessage(deferred, { how: "deferred" });
    await receiver.deadLetterMessage(dead, { ...CAUSE, how: "dead" });

    const left = await receiver.receiveDeferredMessages(numbers.slice(1, 3));
    const [letter] = await receive(deadLetterReceiver(queue), 1);
    const ways = [...left, letter].map(({ applicationProperties }) => applicationProperties.how);
    assert.deepEqual(ways, ["abandoned", "deferred", "dead"]);
    assert.equal(letter.deadLetterReason, CAUSE.deadLetterReason);
    assert.equal(letter.deadLetterErrorDescription, CAUSE.deadLetterErrorDescription);
    assert.deepEqual(await messageCounts(server, queue.name), { active: 2, deadLetters: 1 });
  });

  it("it can be received and deleted, all that are asked for or none", async () => {
    const queue = await openQueue(server);
    const [first, second] = await deferNew(queue, 2);
    const deleter = createReceiver(queue.client, queue.name, DELETING);
    await assert.rejects(deleter.receiveDeferredMessages([first, second.add(1)]), NOT_FOUND);

    assert.deepEqual(bodies(await deleter.receiveDeferredMessages([first, second])), [0, 1]);
    assert.deepEqual(await messageCounts(server, queue.name), EMPTY);
  });

  it("it stays deferred when its lock expires", async () => {
    const queue = await openQueue(server, { lockDuration: "PT2S" });
    const numbers = await deferNew(queue, 1);
    await queue.receiver.receiveDeferredMessages(numbers);
    const peekFirst = async () => (await peekAll(queue.receiver))[0];
    await eventually("the lock to expire", async () => (await peekFirst()).deliveryCount === 2);
    assert.equal((await peekFirst()).state, "deferred");
  });

  it("a message that is not deferred cannot be had by its number", async () => {
    const { sender, receiver } = await openQueue(server);
    await sender.sendMessages({ body: "a" });
    const [{ sequenceNumber }] = await peekAll(receiver);
    await assert.rejects(receiver.receiveDeferredMessages(sequenceNumber), NOT_FOUND);
  });
}

function defineLostLockTests(server) {
  for (const way of ["its link", "$management"]) {
    it(`every settlement of a lost lock through ${way} fails, and changes nothing`, async () => {
      const { name, client, sender, receiver } = await openQueue(server, { lockDuration: "PT1S" });
      const settlements = ["complete", "abandon", "defer", "deadLetter"];
      await sender.sendMessages(numbered(settlements.length));
      const messages = await receive(receiver, settlements.length);
      const other = createReceiver(client, name);
      const isFree = ({ deliveryCount, state }) => deliveryCount === 1 && state === "active";
      await eventually("the locks to expire", async () => (await peekAll(other)).every(isFree));
      if (way === "$management") {
        await receiver.close();
      }

      const settler = receiver.isClosed ? other : receiver;
      for (const [index, settlement] of settlements.entries()) {
        const attempt = settler[`${settlement}Message`](messages[index]);
        await assert.rejects(attempt, { code: "MessageLockLost" }, settlement);
      }
      assert.equal((await peekAll(other)).filter(isFree).length, settlements.length);
    });
  }
}

describeOnEachEngine(
  "settling",
  (server) => {
    defineDeletingTests(server);
    defineDeferringTests(server);
    defineLostLockTests(server);
  },
  { concurrency: 4 },
);

describe("a deleting receiver that leaves while its messages are being deleted", () => {
  async function leaveMidway(syncs, link) {
    const before = syncs.count;
    syncs.hold();
    link.grant(2);
    await eventually("the deletion's sync to begin", () => syncs.count > before);
    await link.close();
    syncs.restore();
  }

  it("gives them back to a subscription, even as the last to hold their bodies", async (t) => {
    const { server, syncs } = await startServerWithSyncs(t, "embedded");
    const { name, sender, receivers } = await openTopic(server, { own: {}, other: {} });
    await sender.sendMessages(numbered(3));
    for (const message of await receive(receivers.other, 3)) {
      await receivers.other.completeMessage(message);
    }
    const wire = await Wire.open(server);
    await leaveMidway(syncs, await wire.receiver(`${name}/Subscriptions/own`, { settled: true }));

    await eventually("their return", async () => (await peekAll(receivers.own)).length === 3);
    assert.deepEqual(bodies(await receive(receivers.own, 3)), [0, 1, 2]);
  });

  it("gives them back to a session before its next holder can miss them", async (t) => {
    const { server, syncs } = await startServerWithSyncs(t, "embedded");
    const { name, sender } = await openQueue(server, { requiresSession: true });
    await sender.sendMessages(numbered(3, { sessionId: "a" }));
    const wire = await Wire.open(server);
    const leaving = await wire.sessionReceiver(name, "a", { settled: true });
    const next = wire.sessionReceiver(name, null, { credit: 1 });
    await wire.sender(name); // By its answer, the wait has begun.
    await leaveMidway(syncs, leaving);

    const { message } = await (await next).receive();
    assert.equal(message.message_annotations["x-opt-sequence-number"], 1);
  });
});

describeOnEachEngine("changed properties", (server) => {
  it("are merged into those that were sent, and survive a restart", async () => {
    const { name, client, sender, receiver } = await openQueue(server);
    const sent = { kept: "yes", attempt: 1 };
    const changes = { attempt: 2, ratio: 0.5, flag: true, note: "é" };
    await sender.sendMessages(numbered(3, { applicationProperties: sent }));
    const [abandoned, deferred, dead] = await receive(receiver, 3);
    await receiver.abandonMessage(abandoned, { attempt: 0, earlier: "too" });
    await receiver.abandonMessage((await receive(receiver, 1))[0], changes);
    await receiver.deferMessage(deferred, changes);
    await receiver.deadLetterMessage(dead, { ...CAUSE, ...changes });
    await client.close();

    await server.restart();

    const queue = { name, client: serviceBusClient(server) };
    const again = createReceiver(queue.client, name);
    const messages = [
      ...(await receive(again, 1)),
      ...(await again.receiveDeferredMessages(deferred.sequenceNumber)),
      ...(await receive(deadLetterReceiver(queue), 1)),
    ];
    const merged = { ...sent, ...changes };
    const cause = { DeadLetterReason: "Unreadable", DeadLetterErrorDescription: "no stars" };
    assert.deepEqual(
      messages.map(({ applicationProperties }) => applicationProperties),
      [{ ...merged, earlier: "too" }, merged, { ...merged, ...cause }],
    );
  });
});
