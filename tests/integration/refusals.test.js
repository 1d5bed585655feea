// What Holdfast lacks is refused by name. Silently ignoring it would pass for success.
import assert from "node:assert/strict";
import { it } from "node:test";
import { httpRequest } from "./support/http.js";
import { LOOPBACK } from "./support/ports.js";
import { describeWithServer } from "./support/server.js";
import { messageCounts, openQueue, receive } from "./support/servicebus.js";

const MINUTE_MS = 60_000;

const inAMinute = () => new Date(Date.now() + MINUTE_MS);

// Each gets a queue that holds one message.
const QUEUE_OPERATIONS = {
  "time to live": ({ sender }) => sender.sendMessages({ body: 1, timeToLive: MINUTE_MS }),
  "scheduled messages": ({ sender }) =>
    sender.sendMessages([{ body: 1 }, { body: 2, scheduledEnqueueTimeUtc: inAMinute() }]),
  "schedule-message": ({ sender }) => sender.scheduleMessages({ body: 1 }, inAMinute()),
  "peek-message": ({ receiver }) => receiver.peekMessages(1),
  sessions: ({ client, name }) => client.acceptNextSession(name),
  "receive-and-delete": ({ client, name }) =>
    client.createReceiver(name, { receiveMode: "receiveAndDelete" }).receiveMessages(1),
  subscriptions: ({ client }) => client.createReceiver("topic", "all").receiveMessages(1),
  deferring: async ({ receiver }) => receiver.deferMessage((await receive(receiver, 1))[0]),
  "changing a message's properties": async ({ receiver }) =>
    receiver.abandonMessage((await receive(receiver, 1))[0], { attempt: 2 }),
};

function naming(feature) {
  return { message: new RegExp(`does not support .*${feature}`) };
}

describeWithServer("refusals by name", (server) => {
  for (const [feature, attempt] of Object.entries(QUEUE_OPERATIONS)) {
    it(feature, async () => {
      const queue = await openQueue(server);
      await queue.sender.sendMessages({ body: "only" });
      await assert.rejects(attempt(queue), naming(feature));
      assert.deepEqual(await messageCounts(server, queue.name), { active: 1, deadLetters: 0 });
    });
  }

  it("Blob storage", async () => {
    const url = `http://${LOOPBACK}:${server.port("blobs")}/holdfast/checkpoints`;
    const { status, text } = await httpRequest(url);
    assert.equal(status, 501);
    assert.match(text, naming("Blob storage").message);
  });
});
