// Time to live, scheduling and duplicate detection.
import assert from "node:assert/strict";
import { it } from "node:test";
import { describeOnEachEngine } from "../support/server.js";
import {
  bodies,
  bodiesIn,
  bodiesOnOffer,
  createReceiver,
  deadLetterReceiver,
  messageCounts,
  openQueue,
  openTopic,
  peekAll,
  receive,
  serviceBusClient,
} from "../support/servicebus.js";
import { fromNow, HOUR_MS, SECOND_MS } from "../support/times.js";
import { eventually } from "../support/waiting.js";

const SOON_MS = 300;
const DETECTING = { requiresDuplicateDetection: true };

async function openTopicAsQueue(server) {
  const topic = await openTopic(server, { all: {} });
  return { ...topic, receiver: topic.receivers.all };
}

function lifeOf({ expiresAtUtc, enqueuedTimeUtc }) {
  return expiresAtUtc - enqueuedTimeUtc;
}

function defineExpiryTests(server) {
  it("a message lives for the shorter of its own time and its queue's", async () => {
    const { sender, receiver } = await openQueue(server, { defaultMessageTimeToLive: "PT2H" });
    const lives = [HOUR_MS, 3 * HOUR_MS, undefined];
    await sender.sendMessages(lives.map((timeToLive) => ({ body: 1, timeToLive })));
    assert.deepEqual((await receive(receiver, 3)).map(lifeOf), [HOUR_MS, 2 * HOUR_MS, 2 * HOUR_MS]);
  });

  it("a queue's time may be longer than a message's header can say", async () => {
    const { sender, receiver } = await openQueue(server, { defaultMessageTimeToLive: "P100D" });
    await sender.sendMessages({ body: 1 });
    // This SDK looks only at the header. The others prefer the properties.
    const [{ _rawAmqpMessage: raw, enqueuedTimeUtc }] = await receive(receiver, 1);
    assert.equal(raw.properties.absoluteExpiryTime - enqueuedTimeUtc, 100 * 24 * HOUR_MS);
  });

  it("an expired message is dropped without anyone receiving", async () => {
    const { name, sender } = await openQueue(server);
    await sender.sendMessages([{ body: "brief", timeToLive: SOON_MS }, { body: "lasting" }]);
    await eventually("the expiry", async () => (await messageCounts(server, name)).active === 1);
    assert.deepEqual(await bodiesIn(server, name), ["lasting"]);
    assert.equal((await messageCounts(server, name)).deadLetters, 0);
  });

  it("or becomes a dead letter, which does not expire", async () => {
    const queue = await openQueue(server, { deadLetteringOnMessageExpiration: true });
    await queue.sender.sendMessages({ body: "brief", timeToLive: SOON_MS });
    const deadLetters = deadLetterReceiver(queue);
    await deadLetters.abandonMessage((await receive(deadLetters, 1))[0]);
    const [letter] = await receive(deadLetters, 1);
    assert.deepEqual([letter.body, letter.deadLetterReason], ["brief", "TTLExpiredException"]);
  });

  it("a locked message can be completed after its time", async () => {
    const { name, sender, receiver } = await openQueue(server, {
      deadLetteringOnMessageExpiration: true,
    });
    const receiving = receive(receiver, 1);
    await sender.sendMessages({ body: "a", timeToLive: 2 * SECOND_MS });
    const [message] = await receiving;
    await eventually("its time to pass", () => Date.now() > message.expiresAtUtc);
    await receiver.completeMessage(message);
    assert.deepEqual(await messageCounts(server, name), { active: 0, deadLetters: 0 });
  });

  it("each subscription has its own time to live", async () => {
    const brief = { defaultMessageTimeToLive: "PT1S", deadLetteringOnMessageExpiration: true };
    const { name, client, sender, receivers } = await openTopic(server, { brief, lasting: {} });
    await sender.sendMessages({ body: "a" });
    await receive(deadLetterReceiver({ client, name: `${name}/Subscriptions/brief` }), 1);
    assert.deepEqual(bodies(await receive(receivers.lasting, 1)), ["a"]);
  });
}

function defineSchedulingTests(server, kind, open) {
  it(`a ${kind} holds back what is scheduled by call or by annotation`, async () => {
    const { sender, receiver } = await open(server);
    const due = fromNow(SOON_MS);
    await sender.scheduleMessages({ body: "never" }, fromNow(HOUR_MS));
    await sender.sendMessages({ body: "never", scheduledEnqueueTimeUtc: fromNow(HOUR_MS) });
    await sender.scheduleMessages({ body: "called" }, due);
    await sender.sendMessages({ body: "annotated", scheduledEnqueueTimeUtc: due });

    const messages = await receive(receiver, 2);
    assert.deepEqual(bodies(messages).sort(), ["annotated", "called"]);
    for (const { enqueuedTimeUtc, scheduledEnqueueTimeUtc, state } of messages) {
      assert.ok(enqueuedTimeUtc >= due);
      assert.deepEqual([scheduledEnqueueTimeUtc, state], [due, "active"]);
    }
    assert.deepEqual(await bodiesOnOffer(receiver), []);
  });

  it(`a ${kind} cancels scheduled messages, all that are named or none`, async () => {
    const { name, sender } = await open(server);
    const later = fromNow(HOUR_MS);
    const [a, b] = await sender.scheduleMessages([{ body: "a" }, { body: "b" }], later);
    await sender.cancelScheduledMessages(a);
    await assert.rejects(sender.cancelScheduledMessages([b, a]), { code: "MessageNotFound" });
    assert.deepEqual(await bodiesIn(server, name), ["b"]);
  });

  it(`a ${kind} delivers what is scheduled for the past, beyond cancelling`, async () => {
    const { sender, receiver } = await open(server);
    const [number] = await sender.scheduleMessages({ body: "late" }, fromNow(-HOUR_MS));
    assert.deepEqual(bodies(await receive(receiver, 1)), ["late"]);
    await assert.rejects(sender.cancelScheduledMessages(number), { code: "MessageNotFound" });
  });
}

function defineDuplicateTests(server) {
  it("a repeated id is accepted and dropped, in a batch or scheduled too", async () => {
    const { name, sender } = await openQueue(server, DETECTING);
    const message = (messageId, body) => ({ messageId, body });
    await sender.sendMessages([message("a", 1), message("a", 2), message("b", 3)]);
    await sender.sendMessages(message("b", 4));
    await sender.scheduleMessages(message("a", 5), fromNow(HOUR_MS));
    await sender.sendMessages([{ body: 6 }, { body: 7 }]);
    assert.deepEqual(await bodiesIn(server, name), [1, 3, 6, 7]);
  });

  it("a scheduled message is no duplicate of itself, and a topic drops repeats", async () => {
    const { sender, receivers } = await openTopic(server, { all: {} }, DETECTING);
    await sender.scheduleMessages({ messageId: "a", body: 1 }, fromNow(SOON_MS));
    await sender.sendMessages({ messageId: "a", body: 2 });
    await receive(receivers.all, 1);
    assert.deepEqual(bodies(await peekAll(receivers.all)), [1]);
  });
}

describeOnEachEngine(
  "timing",
  (server) => {
    defineExpiryTests(server);
    defineSchedulingTests(server, "queue", openQueue);
    defineSchedulingTests(server, "topic", openTopicAsQueue);
    defineDuplicateTests(server);
  },
  { concurrency: 4 },
);

describeOnEachEngine("timing over a restart", (server) => {
  it("ids that were seen are remembered, and scheduled messages come due", async () => {
    const { name, client, sender, receiver } = await openQueue(server, DETECTING);
    await sender.sendMessages({ messageId: "a", body: "first" });
    await receiver.completeMessage((await receive(receiver, 1))[0]);
    const [cancelled] = await sender.scheduleMessages({ body: "cancelled" }, fromNow(HOUR_MS));
    await sender.scheduleMessages({ body: "scheduled" }, fromNow(SECOND_MS));
    await client.close();

    await server.restart();

    const newClient = serviceBusClient(server);
    const newSender = newClient.createSender(name);
    await newSender.sendMessages({ messageId: "a", body: "repeat" });
    await newSender.cancelScheduledMessages(cancelled);
    await receive(createReceiver(newClient, name), 1);
    assert.deepEqual(await bodiesIn(server, name), ["scheduled"]);
  });
});
