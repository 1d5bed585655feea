// The $management node on the wire: the types of its answers, its limits, and bad requests.
import assert from "node:assert/strict";
import { it } from "node:test";
import rhea from "rhea";
import { composite } from "../support/amqp.js";
import { createSubscription } from "../support/atom.js";
import { describeWithServer } from "../support/server.js";
import { bodiesIn, createQueue } from "../support/servicebus.js";
import { KIB } from "../support/sizes.js";
import { fromNow, HOUR_MS } from "../support/times.js";
import { lockTokens, mapEntries, sequenceNumbers, toSchedule, Wire } from "../support/wire.js";

const { types } = rhea;
const LATER = fromNow(HOUR_MS);
const UUID_SIZE = 16;
const UNKNOWN_TOKEN = Buffer.alloc(UUID_SIZE);
const TOKEN = lockTokens(UNKNOWN_TOKEN);
const SESSION = { "session-id": "a" };
const PAGE = { "from-sequence-number": 1, "message-count": 1 };
const ABANDON = { ...TOKEN, "disposition-status": "abandoned" };
const ANY = { "sql-filter": { expression: "1=1" } };
const LONG_ID = "x".repeat(129);

const rule = (description, name = "new") => ({
  "rule-name": name,
  "rule-description": description,
});

// [operation, fault, body, cause]. Each goes to a subscription's node, or a topic's if it sends.
const BAD_REQUESTS = [
  ["peek-message", "no body", null, /from-sequence-number must be a whole number/],
  ["peek-message", "a list for a body", [1, 1], /from-sequence-number/],
  ["peek-message", "a negative start", { ...PAGE, "from-sequence-number": -1 }, /at least 0/],
  ["peek-message", "a count of 0", { ...PAGE, "message-count": 0 }, /at least 1/],
  ["peek-message", "a count as text", { ...PAGE, "message-count": "1" }, /whole number/],
  ["peek-message", "a number for a session", { ...PAGE, "session-id": 1 }, /must be text/],
  ["peek-message", "a long session id", { ...PAGE, "session-id": LONG_ID }, /128 characters/],
  ["renew-lock", "no tokens", { "lock-tokens": [] }, /1 to 5000 values/],
  ["renew-lock", "tokens as text", { "lock-tokens": ["a"] }, /UUIDs/],
  ["update-disposition", "another status", { ...TOKEN, "disposition-status": "lost" }, /'lost'/],
  [
    "update-disposition",
    "a list of changes",
    { ...ABANDON, "properties-to-modify": [] },
    /malformed/,
  ],
  [
    "update-disposition",
    "a nested change",
    { ...ABANDON, "properties-to-modify": { a: [1] } },
    /single value/,
  ],
  ["receive-by-sequence-number", "no mode", sequenceNumbers(1), /receiver-settle-mode/],
  [
    "receive-by-sequence-number",
    "an unknown mode",
    { ...sequenceNumbers(1), "receiver-settle-mode": 2 },
    /receiver-settle-mode/,
  ],
  ["batch-delete-messages", "no time", { "message-count": 1 }, /must be a timestamp/],
  [
    "batch-delete-messages",
    "a large count",
    { "message-count": 4001, "enqueued-time-utc": LATER },
    /1 to 4000/,
  ],
  ["set-session-state", "a state as text", { "session-state": "a" }, /binary or null/],
  ["get-message-sessions", "no time", { skip: 0, top: 1 }, /must be a timestamp/],
  ["add-rule", "no filter", rule({}), /needs a sql-filter or/],
  ["add-rule", "two filters", rule({ ...ANY, "correlation-filter": {} }), /needs a sql-filter or/],
  ["add-rule", "no name", rule(ANY, null), /name/],
  ["add-rule", "a long name", rule(ANY, LONG_ID), /name/],
  ["add-rule", "no expression", rule({ "sql-filter": {} }), /filter/],
  [
    "add-rule",
    "an action as text",
    rule({ ...ANY, "sql-rule-action": "SET a = 1" }),
    /sql-rule-action/,
  ],
  [
    "add-rule",
    "a number for a label",
    rule({ "correlation-filter": { label: 1 } }),
    /must be text/,
  ],
  [
    "add-rule",
    "a list of properties",
    rule({ "correlation-filter": { label: "a", properties: [1] } }),
    /propert/,
  ],
  ["enumerate-rules", "a negative skip", { skip: -1, top: 1 }, /at least 0/],
  ["schedule-message", "no messages", { messages: [] }, /1 to 5000 values/],
  ["schedule-message", "a message as text", { messages: [{ message: "a" }] }, /no encoded message/],
  ["schedule-message", "junk", { messages: [{ message: Buffer.from("a") }] }, /malformed/],
  ["schedule-message", "a time as text", toSchedule("soon", { body: 1 }), /must be a timestamp/],
  [
    "schedule-message",
    "a long id",
    toSchedule(LATER, {}, { message_id: LONG_ID }),
    /message 2.*128/,
  ],
  ["cancel-scheduled-message", "numbers as text", { "sequence-numbers": ["1"] }, /whole numbers/],
  ["cancel-scheduled-message", "too many", sequenceNumbers(...Array(5001).fill(1)), /1 to 5000/],
];

/** The value's type by name, whatever its width on the wire. */
function shapeOf(typed) {
  if (types.is_map(typed)) {
    return mapEntries(typed, shapeOf);
  }
  if (typed.array_constructor) {
    return `${nameOf(types.by_code[typed.array_constructor.typecode])}[]`;
  }
  return types.is_list(typed) ? typed.value.map(shapeOf) : nameOf(typed.type);
}

function nameOf({ name }) {
  return name.replace(/^Small|\d+$/g, "").toLowerCase();
}

/** A queue with one message, which the connection has locked. */
async function openLocked(server, settings = {}) {
  const name = await createQueue(server, settings);
  const wire = await Wire.open(server);
  await (await wire.sender(name)).send({ body: "a", group_id: "a" });
  const receiver = await (settings.requiresSession
    ? wire.sessionReceiver(name, "a")
    : wire.receiver(name));
  const node = await wire.management(name);
  const shape = async (operation, body) => shapeOf((await node.request(operation, body)).typed);
  return { name, wire, node, shape, receiver, delivery: await receiver.receive() };
}

// The SDKs of .NET, Java and Go cast to exactly these.
describeWithServer("the types of management answers", (server) => {
  it("about messages", async () => {
    const { shape, receiver, delivery } = await openLocked(server);
    assert.deepEqual(await shape("renew-lock", lockTokens(delivery.token)), {
      expirations: "timestamp[]",
    });
    assert.deepEqual(await shape("peek-message", PAGE), { messages: [{ message: "vbin" }] });
    await receiver.settle(delivery, composite("modified", [false, true]));
    const deferred = { ...sequenceNumbers(1), "receiver-settle-mode": 1 };
    assert.deepEqual(await shape("receive-by-sequence-number", deferred), {
      messages: [{ message: "vbin", "lock-token": "uuid" }],
    });
    assert.deepEqual(await shape("schedule-message", toSchedule(LATER, {})), {
      "sequence-numbers": "long[]",
    });
    const purge = { "message-count": 1, "enqueued-time-utc": LATER };
    assert.deepEqual(await shape("batch-delete-messages", purge), { "message-count": "int" });
  });

  it("about sessions", async () => {
    const { node, shape } = await openLocked(server, { requiresSession: true });
    await node.request("set-session-state", { ...SESSION, "session-state": Buffer.from("a") });
    assert.deepEqual(await shape("renew-session-lock", SESSION), { expiration: "timestamp" });
    assert.deepEqual(await shape("get-session-state", SESSION), { "session-state": "vbin" });
    const page = { "last-updated-time": fromNow(-HOUR_MS), skip: 0, top: 1 };
    assert.deepEqual(await shape("get-message-sessions", page), {
      skip: "int",
      "sessions-ids": "str[]",
    });
  });

  it("an empty peek is 204, and Go finds a deferred message's token in the message", async () => {
    const { node, receiver, delivery } = await openLocked(server);
    const beyond = await node.request("peek-message", { ...PAGE, "from-sequence-number": 2 });
    assert.equal(beyond.statusCode, 204);
    await receiver.settle(delivery, composite("modified", [false, true]));
    const request = { ...sequenceNumbers(1), "receiver-settle-mode": 1 };
    const [found] = (await node.request("receive-by-sequence-number", request)).body.messages;
    const { delivery_annotations: annotations } = rhea.message.decode(found.message);
    assert.deepEqual(annotations["x-opt-lock-token"], found["lock-token"]);
  });
});

describeWithServer("bad management requests", (server) => {
  for (const [operation, fault, body, cause] of BAD_REQUESTS) {
    it(`${operation} with ${fault}`, async () => {
      const { topic, path } = await createSubscription(server);
      const node = await (
        await Wire.open(server)
      ).management(/schedule/.test(operation) ? topic : path);
      const refusal = {
        statusCode: 400,
        condition: "com.microsoft:argument-error",
        message: cause,
      };
      await assert.rejects(node.request(operation, body), refusal);
      assert.equal((await node.request("peek-message", PAGE)).statusCode, 204);
    });
  }

  it("an operation on the wrong kind of entity", async () => {
    const { topic, path } = await createSubscription(server);
    const queue = await createQueue(server);
    const wire = await Wire.open(server);
    for (const [entity, operation, body] of [
      [path, "schedule-message", toSchedule(LATER, {})],
      [`${queue}/$DeadLetterQueue`, "schedule-message", toSchedule(LATER, {})],
      [queue, "add-rule", rule(ANY)],
      [topic, "enumerate-rules", { skip: 0, top: 1 }],
      [`${path}/$DeadLetterQueue`, "add-rule", rule(ANY)],
      [topic, "receive-by-sequence-number", { ...sequenceNumbers(1), "receiver-settle-mode": 1 }],
    ]) {
      const attempt = (await wire.management(entity)).request(operation, body);
      await assert.rejects(
        attempt,
        { condition: /not-allowed|not-found/ },
        `${operation} on ${entity}`,
      );
    }
    await assert.rejects(wire.management("absent"), { condition: "amqp:not-found" });
  });

  it("a scheduled message or a state may be as large as a message, and no larger", async () => {
    const { node } = await openLocked(server, { requiresSession: true });
    const schedule = (size) =>
      node.request(
        "schedule-message",
        toSchedule(LATER, { body: Buffer.alloc(size), group_id: "a" }),
      );
    const setState = (size) =>
      node.request("set-session-state", { ...SESSION, "session-state": Buffer.alloc(size) });
    for (const attempt of [schedule, setState]) {
      await attempt(255 * KIB);
      await assert.rejects(attempt(257 * KIB), { condition: "amqp:link:message-size-exceeded" });
    }
  });

  it("changes that are too large, or one lost lock among several, settle nothing", async () => {
    const { name, node, delivery } = await openLocked(server);
    const deadLetter = (tokens, more) =>
      node.request("update-disposition", {
        ...lockTokens(...tokens),
        "disposition-status": "suspended",
        ...more,
      });
    const large = { "properties-to-modify": { note: "x".repeat(65 * KIB) } };
    await assert.rejects(deadLetter([delivery.token], large), { statusCode: 400 });
    await assert.rejects(deadLetter([delivery.token, UNKNOWN_TOKEN]), { statusCode: 410 });
    assert.deepEqual(await bodiesIn(server, name), ["a"]);

    await deadLetter([delivery.token]);
    assert.deepEqual(await bodiesIn(server, name), []);
  });

  it("an oversize request is rejected, and its link carries on", async () => {
    const { node } = await openLocked(server);
    const oversize = node.sender.send({ body: Buffer.alloc(512 * KIB) });
    await assert.rejects(oversize, { condition: "amqp:link:message-size-exceeded" });
    assert.equal((await node.request("peek-message", PAGE)).statusCode, 200);
  });
});
