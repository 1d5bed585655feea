// Forwarding, sending by way of another queue, and entities that are disabled.
import assert from "node:assert/strict";
import { it } from "node:test";
import { describeOnEachEngine } from "../support/server.js";
import {
  administrationClient,
  bodies,
  bodiesIn,
  createQueue,
  deadLetterReceiver,
  messageCounts,
  numbered,
  openQueue,
  openTopic,
  receive,
  updateQueue,
} from "../support/servicebus.js";
import { fromNow, HOUR_MS } from "../support/times.js";
import { Wire } from "../support/wire.js";

const DISABLED = { code: "MessagingEntityDisabled" };

async function senderVia(server, via, destination) {
  const wire = await Wire.open(server);
  return wire.sender(via, { "com.microsoft:transfer-destination-address": destination });
}

function defineForwardingTests(server) {
  it("messages pass in order through a queue, a topic and a subscription", async () => {
    const last = await openQueue(server);
    const topic = await openTopic(server, { onward: { forwardTo: last.name } });
    const first = await openQueue(server, { forwardTo: topic.name });
    const sent = numbered(300, { subject: "kept" });
    await first.sender.sendMessages(sent);

    const messages = await receive(last.receiver, sent.length);
    assert.deepEqual(bodies(messages), bodies(sent));
    assert.equal(messages[0].subject, "kept");
    assert.deepEqual(await messageCounts(server, first.name), { active: 0, deadLetters: 0 });
  });

  it("a queue that begins to forward passes on what it holds, and takes no receiver", async () => {
    const [source, target] = [await openQueue(server), await openQueue(server)];
    await source.sender.sendMessages({ body: "earlier" });
    await updateQueue(server, source.name, { forwardTo: target.name });
    assert.deepEqual(bodies(await receive(target.receiver, 1)), ["earlier"]);
    await assert.rejects(source.receiver.receiveMessages(1), { message: /forward/ });
  });

  it("what the target cannot take becomes a dead letter", async () => {
    const forwardTo = await createQueue(server, { status: "SendDisabled" });
    const source = await openQueue(server, { forwardTo });
    await source.sender.sendMessages({ body: "a" });
    const [letter] = await receive(deadLetterReceiver(source), 1);
    assert.deepEqual([letter.body, letter.deadLetterReason], ["a", "MessagingEntityDisabled"]);
  });

  it("a message that goes round in a circle becomes a dead letter", async () => {
    const first = await openQueue(server);
    await updateQueue(server, first.name, {
      forwardTo: await createQueue(server, { forwardTo: first.name }),
    });
    await first.sender.sendMessages({ body: "a" });
    const [letter] = await receive(deadLetterReceiver(first), 1);
    assert.equal(letter.deadLetterReason, "MaxTransferHopCountExceeded");
  });

  it("dead letters are forwarded with their reason and their source", async () => {
    const target = await openQueue(server);
    const source = await openQueue(server, { forwardDeadLetteredMessagesTo: target.name });
    await source.sender.sendMessages({ body: "a" });
    const [message] = await receive(source.receiver, 1);
    await source.receiver.deadLetterMessage(message, { deadLetterReason: "Bad" });

    const [{ body, deadLetterReason, deadLetterSource }] = await receive(target.receiver, 1);
    assert.deepEqual([body, deadLetterReason, deadLetterSource], ["a", "Bad", source.name]);
    assert.deepEqual(await messageCounts(server, source.name), { active: 0, deadLetters: 0 });
  });
}

function defineViaTests(server) {
  it("a send by way of a queue ends up in its destination alone", async () => {
    const [via, destination] = [await createQueue(server), await createQueue(server)];
    await (await senderVia(server, via, destination)).send({ body: "a" });
    assert.deepEqual(await bodiesIn(server, destination), ["a"]);
    assert.deepEqual(await bodiesIn(server, via), []);
  });

  it("the destination must exist at first; later failures are transfer dead letters", async () => {
    const [via, destination] = [await openQueue(server), await createQueue(server)];
    const notFound = { condition: "amqp:not-found", message: /'absent' could not be found/ };
    await assert.rejects(senderVia(server, via.name, "absent"), notFound);
    const sender = await senderVia(server, via.name, destination);
    await administrationClient(server).deleteQueue(destination);
    await sender.send({ body: "a" });

    const path = `${via.name}/$Transfer/$DeadLetterQueue`;
    assert.deepEqual(await bodiesIn(server, path), ["a"]);
    const receiver = deadLetterReceiver(via, "transferDeadLetter");
    const [letter] = await receive(receiver, 1);
    assert.equal(letter.deadLetterReason, "MessagingEntityNotFound");
    await receiver.completeMessage(letter);
    assert.deepEqual(await bodiesIn(server, path), []);
  });
}

function defineStatusTests(server) {
  it("SendDisabled refuses sends, on a link that is open too, and lets receivers on", async () => {
    const { name, client, sender, receiver } = await openQueue(server);
    await sender.sendMessages({ body: "a" });
    await updateQueue(server, name, { status: "SendDisabled" });

    await assert.rejects(sender.sendMessages({ body: "b" }), DISABLED);
    await assert.rejects(client.createSender(name).sendMessages({ body: "c" }), DISABLED);
    await assert.rejects(sender.scheduleMessages({ body: "d" }, fromNow(HOUR_MS)), DISABLED);
    await receiver.completeMessage((await receive(receiver, 1))[0]);
    assert.deepEqual(await bodiesIn(server, name), []);
  });

  it("ReceiveDisabled ends a receive that waits, and takes sends", async () => {
    const { name, sender, receiver } = await openQueue(server);
    const waiting = assert.rejects(receive(receiver, 1), DISABLED);
    await updateQueue(server, name, { status: "ReceiveDisabled" });
    await waiting;
    await sender.sendMessages({ body: "a" });
    await assert.rejects(receiver.peekMessages(1), DISABLED);

    await updateQueue(server, name, { status: "Active" });
    assert.deepEqual(bodies(await receive(receiver, 1)), ["a"]);
  });

  it("Disabled refuses both", async () => {
    const { sender, receiver } = await openQueue(server, { status: "Disabled" });
    await assert.rejects(sender.sendMessages({ body: "a" }), DISABLED);
    await assert.rejects(receiver.receiveMessages(1), DISABLED);
  });

  it("a disabled topic refuses sends, and a disabled subscription only its own", async () => {
    const closed = await openTopic(server, {}, { status: "Disabled" });
    await assert.rejects(closed.sender.sendMessages({ body: "a" }), DISABLED);

    const { sender, receivers } = await openTopic(server, { off: { status: "Disabled" }, on: {} });
    await sender.sendMessages({ body: "a" });
    await assert.rejects(receivers.off.receiveMessages(1), DISABLED);
    assert.deepEqual(bodies(await receive(receivers.on, 1)), ["a"]);
  });
}

describeOnEachEngine("routing", (server) => {
  defineForwardingTests(server);
  defineViaTests(server);
  defineStatusTests(server);
});
