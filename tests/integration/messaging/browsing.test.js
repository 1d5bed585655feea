// Peeking, and deleting in batches.
import assert from "node:assert/strict";
import { it } from "node:test";
import { describeOnEachEngine } from "../support/server.js";
import {
  bodies,
  bodiesIn,
  deadLetterReceiver,
  numbered,
  openQueue,
  peekAll,
  receive,
} from "../support/servicebus.js";
import { KIB } from "../support/sizes.js";
import { fromNow, HOUR_MS } from "../support/times.js";
import { Wire } from "../support/wire.js";

/** A queue with one message in each state, whose body names the state. */
async function queueWithEveryState(server) {
  const queue = await openQueue(server);
  const { sender, receiver } = queue;
  await sender.sendMessages(["locked", "deferred", "dead"].map((body) => ({ body })));
  const [, deferred, dead] = await receive(receiver, 3);
  await receiver.deferMessage(deferred);
  await receiver.deadLetterMessage(dead, { deadLetterReason: "Bad" });
  await sender.scheduleMessages({ body: "scheduled" }, fromNow(HOUR_MS));
  await sender.sendMessages({ body: "available" });
  return queue;
}

async function deleteBatch(server, path, count, before = fromNow(HOUR_MS)) {
  const node = await (await Wire.open(server)).management(path);
  const request = { "message-count": count, "enqueued-time-utc": before };
  return (await node.request("batch-delete-messages", request)).body["message-count"];
}

describeOnEachEngine("browsing", (server) => {
  it("a peek shows every state in order, and dead letters apart", async () => {
    const queue = await queueWithEveryState(server);
    assert.deepEqual(
      (await peekAll(queue.receiver)).map(({ body, state }) => `${body} is ${state}`),
      ["locked is active", "deferred is deferred", "scheduled is scheduled", "available is active"],
    );
    const [letter, ...others] = await peekAll(deadLetterReceiver(queue));
    assert.deepEqual([letter.body, letter.deadLetterReason, others], ["dead", "Bad", []]);
  });

  it("it goes on from where it stopped, and neither locks nor counts", async () => {
    const { sender, receiver } = await openQueue(server);
    assert.deepEqual(await receiver.peekMessages(1), []);
    await sender.sendMessages(numbered(3));
    assert.deepEqual(bodies(await receiver.peekMessages(2)), [0, 1]);
    assert.deepEqual(bodies(await receiver.peekMessages(2)), [2]);
    assert.deepEqual(await receiver.peekMessages(2), []);

    const messages = await receive(receiver, 3);
    assert.deepEqual(
      messages.map(({ deliveryCount }) => deliveryCount),
      [0, 0, 0],
    );
  });

  it("it gives large messages in pages, and misses none", async () => {
    const { sender, receiver } = await openQueue(server);
    const sent = numbered(30, { applicationProperties: { padding: "x".repeat(200 * KIB) } });
    await Promise.all(sent.map((message) => sender.sendMessages(message)));
    assert.ok((await receiver.peekMessages(sent.length)).length < sent.length);
    assert.deepEqual(
      bodies(await peekAll(receiver)).sort((a, b) => a - b),
      bodies(sent),
    );
  });

  it("a batch delete takes the oldest, up to a count and before a time", async () => {
    const { name, sender, receiver } = await openQueue(server);
    await sender.sendMessages(numbered(5));
    const [{ enqueuedTimeUtc }] = await peekAll(receiver);
    assert.equal(await deleteBatch(server, name, 5, enqueuedTimeUtc), 0);
    assert.equal(await deleteBatch(server, name, 2), 2);
    assert.deepEqual(await bodiesIn(server, name), [2, 3, 4]);
  });

  it("it spares what is locked, deferred or scheduled, and works on dead letters", async () => {
    const { name } = await queueWithEveryState(server);
    assert.equal(await deleteBatch(server, name, 10), 1);
    assert.deepEqual(await bodiesIn(server, name), ["locked", "deferred", "scheduled"]);
    assert.equal(await deleteBatch(server, `${name}/$DeadLetterQueue`, 10), 1);
    assert.deepEqual(await bodiesIn(server, `${name}/$DeadLetterQueue`), []);
  });
});
