// What an entity's own keys open over AMQP.
import assert from "node:assert/strict";
import { it } from "node:test";
import { createTopic } from "../support/atom.js";
import { describeWithServer } from "../support/server.js";
import {
  administrationClient,
  bodies,
  bodiesIn,
  connectionStringWithKey,
  createQueue,
  createReceiver,
  receive,
  serviceBusClient,
  updateQueue,
} from "../support/servicebus.js";
import { fromNow, HOUR_MS } from "../support/times.js";
import { Wire } from "../support/wire.js";

const DENIED = { condition: "amqp:unauthorized-access" };
const SDK_DENIED = { code: "UnauthorizedAccess" };
const KEY_BYTES = 32;

const OPERATIONS = {
  Send: ["schedule-message", "cancel-scheduled-message"],
  Listen: [
    ...["renew-lock", "update-disposition", "peek-message", "receive-by-sequence-number"],
    ...["batch-delete-messages", "renew-session-lock", "set-session-state", "get-session-state"],
    ...["get-message-sessions", "add-rule", "remove-rule", "enumerate-rules"],
  ],
};

let keyCount = 0;

function newKey(...accessRights) {
  keyCount += 1;
  const primaryKey = Buffer.alloc(KEY_BYTES, keyCount).toString("base64");
  return { claimType: "SharedAccessKey", keyName: `key-${keyCount}`, accessRights, primaryKey };
}

describeWithServer("rights", (server) => {
  const clientWith = (key) => serviceBusClient(server, connectionStringWithKey(server, key));

  async function queueWithKey(rights, settings) {
    const key = newKey(...rights);
    return { key, name: await createQueue(server, { authorizationRules: [key], ...settings }) };
  }

  it("a key to send sends and schedules, and reads nothing", async () => {
    const { name, key } = await queueWithKey(["Send"]);
    const client = clientWith(key);
    const sender = client.createSender(name);
    await sender.sendMessages({ body: "a" });
    await sender.cancelScheduledMessages(
      await sender.scheduleMessages({ body: "b" }, fromNow(HOUR_MS)),
    );

    for (const subQueueType of [undefined, "deadLetter", "transferDeadLetter"]) {
      const receiver = createReceiver(client, name, { subQueueType });
      await assert.rejects(receiver.receiveMessages(1), SDK_DENIED);
      await assert.rejects(receiver.peekMessages(1), SDK_DENIED);
    }
    await assert.rejects(client.acceptNextSession(name), SDK_DENIED);
    assert.deepEqual(await bodiesIn(server, name), ["a"]);
  });

  it("a key to listen receives, dead letters too, and sends nothing", async () => {
    const { name, key } = await queueWithKey(["Listen"]);
    await serviceBusClient(server).createSender(name).sendMessages({ body: "a" });
    const client = clientWith(key);
    const sender = client.createSender(name);
    await assert.rejects(sender.sendMessages({ body: "b" }), SDK_DENIED);
    await assert.rejects(sender.scheduleMessages({ body: "c" }, fromNow(HOUR_MS)), SDK_DENIED);

    const receiver = createReceiver(client, name);
    await receiver.deadLetterMessage((await receive(receiver, 1))[0]);
    const deadLetters = createReceiver(client, name, { subQueueType: "deadLetter" });
    assert.deepEqual(bodies(await receive(deadLetters, 1)), ["a"]);
  });

  it("a topic's key to listen opens its subscriptions and their rules", async () => {
    const key = newKey("Listen");
    const name = await createTopic(server, { authorizationRules: [key] });
    await administrationClient(server).createSubscription(name, "all");
    const client = clientWith(key);
    await client.createRuleManager(name, "all").createRule("extra", { subject: "a" });
    await serviceBusClient(server).createSender(name).sendMessages({ body: "a" });

    assert.deepEqual(bodies(await receive(client.createReceiver(name, "all"), 1)), ["a"]);
    await assert.rejects(client.createSender(name).sendMessages({ body: "b" }), SDK_DENIED);
  });

  for (const [right, allowed] of Object.entries(OPERATIONS)) {
    it(`of all management operations, ${right} allows just its own`, async () => {
      const { name, key } = await queueWithKey([right]);
      const node = await (await Wire.open(server, { key })).management(name);
      const admitted = [];
      for (const operation of Object.values(OPERATIONS).flat()) {
        const { statusCode } = await node.request(operation, {}).catch((refusal) => refusal);
        admitted.push(...(statusCode === 401 ? [] : [operation]));
      }
      assert.deepEqual(admitted, allowed);
    });
  }

  it("a key opens no other entity, not even one whose name goes on from its own", async () => {
    const { name, key } = await queueWithKey(["Manage", "Send", "Listen"]);
    const nested = `${name}/nested`;
    await administrationClient(server).createQueue(nested);
    const wire = await Wire.open(server, { key });
    await (await wire.sender(name)).send({ body: "own" });

    for (const other of [await createQueue(server), nested, "absent"]) {
      await assert.rejects(
        clientWith(key).createSender(other).sendMessages({ body: 1 }),
        SDK_DENIED,
      );
      await assert.rejects(wire.sender(other), DENIED);
      await assert.rejects(wire.receiver(other), DENIED);
      await assert.rejects(wire.management(other), DENIED);
      const onward = { "com.microsoft:transfer-destination-address": other };
      await assert.rejects(wire.sender(name, onward), DENIED);
    }
  });

  it("SASL PLAIN gives a key's own rights and no more", async () => {
    const { name, key } = await queueWithKey(["Send"]);
    const wire = await Wire.open(server, { key });
    await (await wire.sender(name)).send({ body: "a" });
    await assert.rejects(wire.receiver(name), DENIED);
    const impostor = await Wire.open(server, { key: { ...key, primaryKey: newKey().primaryKey } });
    await assert.rejects(impostor.sender(name), { condition: "lost" });
  });

  it("a key that is withdrawn closes its links before they are of any more use", async () => {
    const { name, key } = await queueWithKey(["Send", "Listen"]);
    const open = () => Wire.open(server, { key });
    const sender = await (await open()).sender(name);
    const node = await (await open()).management(name);
    const receiver = await (await open()).receiver(name, { settled: true });
    const waiting = assert.rejects(receiver.receive(), DENIED);
    await updateQueue(server, name, { authorizationRules: [newKey("Send")] });

    await assert.rejects(sender.send({ body: "refused" }), DENIED);
    await assert.rejects(
      node.request("peek-message", { "from-sequence-number": 1, "message-count": 1 }),
      DENIED,
    );
    const owner = serviceBusClient(server);
    await owner.createSender(name).sendMessages({ body: "secret" });
    await waiting;
    assert.deepEqual(bodies(await receive(createReceiver(owner, name), 1)), ["secret"]);
  });

  it("so it is for a token, and when the key only loses a right", async () => {
    const { name, key } = await queueWithKey(["Send", "Listen"]);
    const client = clientWith(key);
    const [sender, receiver] = [client.createSender(name), createReceiver(client, name)];
    await sender.sendMessages({ body: "before" });
    await receiver.completeMessage((await receive(receiver, 1))[0]);
    await updateQueue(server, name, { authorizationRules: [{ ...key, accessRights: ["Send"] }] });

    await sender.sendMessages({ body: "after" });
    await assert.rejects(receiver.receiveMessages(1), SDK_DENIED);
  });

  it("a client that was waiting for a session gets none with a withdrawn key", async () => {
    const { name, key } = await queueWithKey(["Listen"], { requiresSession: true });
    const wire = await Wire.open(server, { key });
    const waiting = assert.rejects(wire.sessionReceiver(name, null), DENIED);
    await wire.management(name); // By its answer, the wait has begun.
    await updateQueue(server, name, { authorizationRules: [newKey("Send")] });

    const owner = serviceBusClient(server);
    await owner.createSender(name).sendMessages({ body: 1, sessionId: "secret" });
    await waiting;
    assert.equal((await owner.acceptNextSession(name)).sessionId, "secret");
  });
});
