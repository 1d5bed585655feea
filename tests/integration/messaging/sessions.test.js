import assert from "node:assert/strict";
import { it } from "node:test";
import rhea from "rhea";
import { describeOnEachEngine } from "../support/server.js";
import {
  bodies,
  bodiesIn,
  bodiesOnOffer,
  createQueue,
  deadLetterReceiver,
  numbered,
  openQueue,
  openTopic,
  peekAll,
  receive,
  serviceBusClient,
} from "../support/servicebus.js";
import { fromNow, HOUR_MS } from "../support/times.js";
import { sleep } from "../support/waiting.js";
import { lockTokens, sequenceNumbers, SESSION_FILTER, Wire } from "../support/wire.js";

const SESSIONS = { requiresSession: true };
const NO_RENEWAL = { maxAutoLockRenewalDurationInMs: 0 };
const LOCK_LOST = { code: "SessionLockLost" };
const LAST_DATE = new Date("9999-12-31T23:59:59.999Z");
const BRIEF_WAIT = { properties: { "com.microsoft:timeout": rhea.types.wrap_uint(100) } };

function withAccepting(entity, path) {
  const accept = (id, options) =>
    entity.client.acceptSession(path, id, { ...NO_RENEWAL, ...options });
  const acceptNext = () => entity.client.acceptNextSession(path, NO_RENEWAL);
  return { ...entity, path, accept, acceptNext };
}

async function openSessionQueue(server, settings) {
  const queue = await openQueue(server, { ...SESSIONS, ...settings });
  return withAccepting(queue, queue.name);
}

async function openSessionSubscription(server) {
  const topic = await openTopic(server, { ordered: SESSIONS });
  return withAccepting(topic, `${topic.name}/Subscriptions/ordered`);
}

async function listSessions(server, path, { after = LAST_DATE, skip = 0, top = 100 } = {}) {
  const node = await (await Wire.open(server)).management(path);
  const request = { "last-updated-time": after, skip, top };
  return (await node.request("get-message-sessions", request)).body["sessions-ids"];
}

function defineTestsForEachKind(server, kind, open) {
  it(`a ${kind} gives each session its own messages, in order`, async () => {
    const { sender, accept } = await open(server);
    const ids = ["a", "A", "é/😀"];
    const sent = numbered(300).map(({ body }) => ({ body, sessionId: ids[body % ids.length] }));
    await Promise.all(sent.map((message) => sender.sendMessages(message)));
    for (const id of ids) {
      const own = bodies(sent.filter(({ sessionId }) => sessionId === id));
      const session = await accept(id);
      assert.deepEqual(bodies(await peekAll(session)), own);
      assert.deepEqual(bodies(await receive(session, own.length)), own);
    }
  });

  it(`a ${kind}'s session has one holder, whose leaving counts no delivery`, async () => {
    const { sender, accept } = await open(server);
    await sender.sendMessages(numbered(3, { sessionId: "a" }));
    const first = await accept("a");
    const [completed, abandoned] = await receive(first, 3);
    await first.completeMessage(completed);
    await first.abandonMessage(abandoned);
    await assert.rejects(accept("a"), { code: "SessionCannotBeLocked" });
    await first.close();

    const messages = await receive(await accept("a"), 2);
    assert.deepEqual(bodies(messages), [1, 2]);
    assert.deepEqual(
      messages.map(({ deliveryCount }) => deliveryCount),
      [1, 0],
    );
  });

  it(`a ${kind} hands a waiting client the next session that has messages`, async () => {
    const { sender, accept, acceptNext } = await open(server);
    await accept("held");
    await sender.sendMessages({ body: 1, sessionId: "held" });
    const waiting = [acceptNext(), acceptNext()];
    await sender.sendMessages({ body: 2, sessionId: "x" });
    await sender.sendMessages({ body: 3, sessionId: "y" });

    const sessions = await Promise.all(waiting);
    assert.deepEqual(sessions.map(({ sessionId }) => sessionId).sort(), ["x", "y"]);
    assert.ok(sessions.every(({ sessionLockedUntilUtc: until }) => until > Date.now()));
    assert.ok(sessions.every(({ sessionLockedUntilUtc: until }) => until < fromNow(HOUR_MS)));
  });

  it(`a ${kind} lists sessions that have messages, or a recent state`, async () => {
    const { path, sender, accept } = await open(server);
    assert.deepEqual(await listSessions(server, path), []);
    for (const sessionId of ["c", "a", "b"]) {
      await sender.sendMessages({ body: 1, sessionId });
    }
    await (await accept("idle")).setSessionState("state");

    assert.deepEqual(await listSessions(server, path), ["a", "b", "c"]);
    assert.deepEqual(await listSessions(server, path, { skip: 1, top: 1 }), ["b"]);
    assert.deepEqual(await listSessions(server, path, { after: fromNow(-HOUR_MS) }), ["idle"]);
    assert.deepEqual(await listSessions(server, path, { after: fromNow(HOUR_MS) }), []);
  });
}

function defineLockTests(server) {
  it("a renewed lock outlasts its first expiry", async () => {
    const renewalIntervalMs = 200;
    const { sender, accept } = await openSessionQueue(server, { lockDuration: "PT2S" });
    await sender.sendMessages({ body: 1, sessionId: "a" });
    const session = await accept("a");
    const firstExpiry = session.sessionLockedUntilUtc;
    const [message] = await receive(session, 1);
    while (Date.now() <= firstExpiry) {
      await sleep(renewalIntervalMs);
      assert.ok((await session.renewSessionLock()) > firstExpiry);
    }
    await session.completeMessage(message);
  });

  it("an expired lock passes to the next client, and counts a delivery", async () => {
    const { name, sender, accept } = await openSessionQueue(server, { lockDuration: "PT2S" });
    await sender.sendMessages({ body: 1, sessionId: "a" });
    const slow = await accept("a");
    const [stale] = await receive(slow, 1);
    const next = await serviceBusClient(server).acceptNextSession(name);
    assert.ok(Date.now() >= slow.sessionLockedUntilUtc);

    await assert.rejects(slow.renewSessionLock(), LOCK_LOST);
    await assert.rejects(slow.setSessionState("stale"), LOCK_LOST);
    await assert.rejects(slow.completeMessage(stale), LOCK_LOST);
    await slow.close();
    const [message] = await receive(next, 1);
    assert.equal(message.deliveryCount, 1);
    await next.completeMessage(message);
  });

  it("a receiver that waits for messages is told when its lock expires", async () => {
    const name = await createQueue(server, { ...SESSIONS, lockDuration: "PT1S" });
    const session = await (await Wire.open(server)).sessionReceiver(name, "a");
    await assert.rejects(session.receive(), { condition: "com.microsoft:session-lock-lost" });
  });

  it("a lost connection frees its session", async () => {
    const { name, sender, acceptNext } = await openSessionQueue(server, { lockDuration: "PT5M" });
    await sender.sendMessages({ body: 1, sessionId: "a" });
    const wire = await Wire.open(server);
    await (await wire.sessionReceiver(name, "a")).receive();
    wire.drop();
    assert.equal((await receive(await acceptNext(), 1))[0].deliveryCount, 0);
  });

  it("another connection can use neither a session's state nor its messages", async () => {
    const { name, sender } = await openSessionQueue(server);
    await sender.sendMessages({ body: 1, sessionId: "a" });
    const link = await (await Wire.open(server)).sessionReceiver(name, "a");
    const completion = {
      ...lockTokens((await link.receive()).token),
      "disposition-status": "completed",
    };
    const node = await (await Wire.open(server)).management(name);

    const lost = { statusCode: 410 };
    await assert.rejects(node.request("get-session-state", { "session-id": "a" }), lost);
    await assert.rejects(node.request("get-session-state", {}, { link }), lost);
    await assert.rejects(node.request("update-disposition", completion, { link }), lost);
  });
}

function defineWaitingTests(server) {
  it("waiting for a session times out", async () => {
    const name = await createQueue(server, SESSIONS);
    const waiting = (await Wire.open(server)).sessionReceiver(name, null, BRIEF_WAIT);
    await assert.rejects(waiting, { condition: "com.microsoft:timeout" });
  });

  it("clients that leave while they wait take no session with them", async () => {
    const { name, sender, acceptNext } = await openSessionQueue(server, { lockDuration: "PT5M" });
    const ids = Array.from({ length: 10 }, (_, index) => `s${index}`);
    for (const sessionId of ids) {
      const wire = await Wire.open(server);
      const left = wire.sessionReceiver(name, null).catch(() => {});
      await wire.sender(name); // By its answer, the wait has begun.
      const sent = sender.sendMessages({ body: 1, sessionId });
      wire.drop();
      await Promise.all([left, sent]);
      assert.equal((await acceptNext()).sessionId, sessionId);
    }
  });
}

function defineMessageTests(server) {
  it("sessions and plain messaging do not mix", async () => {
    const { name, sender } = await openSessionQueue(server);
    const wire = await Wire.open(server);
    const notAllowed = { condition: "amqp:not-allowed" };
    await assert.rejects(sender.sendMessages({ body: 1 }), { message: /no SessionId/ });
    await assert.rejects(wire.receiver(name), notAllowed);
    await assert.rejects(wire.sessionReceiver(await createQueue(server), "a"), notAllowed);
  });

  it("a subscription makes a dead letter of a message without a session", async () => {
    const { path, sender } = await openSessionSubscription(server);
    await sender.sendMessages({ body: "stray" });
    assert.deepEqual(await bodiesIn(server, `${path}/$DeadLetterQueue`), ["stray"]);
  });

  it("the empty string is a session's id like any other", async () => {
    for (const open of [openSessionQueue, openSessionSubscription]) {
      const { name, path } = await open(server);
      const wire = await Wire.open(server);
      await (await wire.sender(name)).send({ body: "blank", group_id: "" });
      const link = await wire.sessionReceiver(path, null);
      assert.equal(link.attach.source.filter[SESSION_FILTER], "");
      assert.equal((await link.receive()).message.body, "blank");
      await (await wire.management(path)).request("renew-session-lock", { "session-id": "" });
    }
  });

  it("messages can be deferred, dead-lettered, scheduled and deleted on receipt", async () => {
    const queue = await openSessionQueue(server);
    await queue.sender.sendMessages(numbered(2, { sessionId: "a" }));
    const session = await queue.accept("a");
    const [deferred, dead] = await receive(session, 2);
    await session.deferMessage(deferred);
    await session.deadLetterMessage(dead);
    const other = await queue.accept("b", { receiveMode: "receiveAndDelete" });
    const trespass = other.receiveDeferredMessages(deferred.sequenceNumber);
    await assert.rejects(trespass, { code: "MessageNotFound" });
    await session.completeMessage(
      (await session.receiveDeferredMessages(deferred.sequenceNumber))[0],
    );

    await queue.sender.scheduleMessages({ body: "due", sessionId: "b" }, new Date());
    assert.deepEqual(bodies(await receive(other, 1)), ["due"]);
    assert.deepEqual(await bodiesOnOffer(session), []);
    assert.equal((await receive(deadLetterReceiver(queue), 1))[0].sessionId, "a");
    assert.deepEqual(await bodiesIn(server, queue.name), []);
  });
}

function defineGoTests(server) {
  it("Go's described filter is answered in kind", async () => {
    const descriptor = 0x137000000c;
    const { name, sender } = await openSessionQueue(server);
    await sender.sendMessages({ body: 1, sessionId: "a" });
    const anySession = rhea.types.wrap_described(null, descriptor);
    const { attach } = await (await Wire.open(server)).sessionReceiver(name, anySession);
    assert.deepEqual(attach.source.filter[SESSION_FILTER], { descriptor, value: "a" });
  });

  it("Go's requests, which name the session only by its link, reach it", async () => {
    const { name, sender, accept } = await openSessionQueue(server);
    await sender.sendMessages({ body: "deferred", sessionId: "a" });
    await sender.sendMessages({ body: "other", sessionId: "b" });
    const session = await accept("a");
    await session.deferMessage((await receive(session, 1))[0]);
    await session.close();
    const wire = await Wire.open(server);
    const link = await wire.sessionReceiver(name, "a");
    const node = await wire.management(name);
    const ask = async (operation, body) => (await node.request(operation, body, { link })).body;

    const peeked = await ask("peek-message", { "from-sequence-number": 0, "message-count": 10 });
    assert.equal(peeked.messages.length, 1);
    const request = { ...sequenceNumbers(1), "receiver-settle-mode": 1 };
    const [found] = (await ask("receive-by-sequence-number", request)).messages;
    await ask("update-disposition", {
      ...lockTokens(found["lock-token"]),
      "disposition-status": "completed",
    });
    assert.deepEqual(await bodiesIn(server, name), ["other"]);
  });

  it("a state is cleared by null or, as Go does it, by no bytes", async () => {
    const name = await createQueue(server, SESSIONS);
    const wire = await Wire.open(server);
    await wire.sessionReceiver(name, "a");
    const node = await wire.management(name);
    const ask = (operation, body) => node.request(operation, { "session-id": "a", ...body });
    for (const nothing of [null, Buffer.alloc(0)]) {
      await ask("set-session-state", { "session-state": Buffer.from("state") });
      await ask("set-session-state", { "session-state": nothing });
      assert.deepEqual((await ask("get-session-state")).body, { "session-state": null });
    }
  });
}

describeOnEachEngine(
  "sessions",
  (server) => {
    defineTestsForEachKind(server, "queue", openSessionQueue);
    defineTestsForEachKind(server, "subscription", openSessionSubscription);
    defineLockTests(server);
    defineWaitingTests(server);
    defineMessageTests(server);
    defineGoTests(server);
  },
  { concurrency: 4 },
);

describeOnEachEngine("sessions over a restart", (server) => {
  it("keep their state and their order, and drop their locks", async () => {
    const { name, client, sender, accept } = await openSessionQueue(server);
    await sender.sendMessages(numbered(3, { sessionId: "a" }));
    const session = await accept("a");
    assert.equal(await session.getSessionState(), null);
    await session.setSessionState({ step: 1 });
    await session.completeMessage((await receive(session, 1))[0]);
    await client.close();
    await (await (await Wire.open(server)).sessionReceiver(name, null)).receive();

    await server.restart();

    const again = await serviceBusClient(server).acceptNextSession(name);
    assert.deepEqual(await again.getSessionState(), { step: 1 });
    const messages = await receive(again, 2);
    assert.deepEqual(bodies(messages), [1, 2]);
    assert.deepEqual(
      messages.map(({ deliveryCount }) => deliveryCount),
      [0, 0],
    );
  });
});
