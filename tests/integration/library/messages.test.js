import assert from "node:assert/strict";
import { it } from "node:test";
import { openHub, partitionCounts, read } from "../support/events.js";
import {
  bodies,
  bodiesIn,
  createQueue,
  deadLetterReceiver,
  messageCounts,
  numbered,
  openQueue,
  openTopic,
  peekAll,
  receive,
} from "../support/servicebus.js";
import { describeWithServer, startServer } from "../support/server.js";
import { eventually, sleep } from "../support/waiting.js";
import { Puppet, Source } from "./puppet.js";

const FIELDS = {
  contentType: "application/json",
  subject: "é船",
  correlationId: "c",
  replyTo: "r",
  sessionId: "s",
  partitionKey: "s",
};
const PROPERTIES = { text: "t", whole: -5, part: 1.5, yes: true, nothing: null };

function pick(object, like) {
  return Object.fromEntries(Object.keys(like).map((name) => [name, object[name]]));
}

function texts(count) {
  return numbered(count).map(({ body }) => ({ body: String(body) }));
}

function defineQueueTests(server) {
  async function open(t, settings) {
    const queue = await openQueue(server, settings);
    return { queue, space: await new Puppet(t).namespace(server) };
  }

  it("sends what the SDK receives", async (t) => {
    const { queue, space } = await open(t);
    const send = await space.sender(queue.name);
    await send({
      id: "m",
      body: '{"a":1}',
      ...FIELDS,
      properties: PROPERTIES,
      timeToLive: 600_000,
    });
    const [message] = await receive(queue.receiver, 1);
    const expected = { messageId: "m", body: { a: 1 }, ...FIELDS, timeToLive: 600_000 };
    assert.deepEqual(pick(message, expected), expected);
    assert.deepEqual({ ...message.applicationProperties }, PROPERTIES);
  });

  it("receives what the SDK sends", async (t) => {
    const { queue, space } = await open(t);
    await queue.sender.sendMessages([
      { messageId: "m", body: { a: 1 }, ...FIELDS, applicationProperties: PROPERTIES },
      { messageId: 42, body: Buffer.from("a\0b") },
      { properties: { messageId: "v" }, body: "a value", bodyType: "value" },
    ]);
    const [first, ...rest] = await (await space.receiver(queue.name)).takeAll(3);
    const expected = {
      id: "m",
      body: '{"a":1}',
      ...FIELDS,
      properties: PROPERTIES,
      sequence: 1,
      deliveryCount: 1,
    };
    assert.deepEqual(pick(first, expected), expected);
    assert.equal(first.enqueued, (await peekAll(queue.receiver))[0].enqueuedTimeUtc.getTime());
    assert.deepEqual(
      rest.map(({ id, body }) => [id, body]),
      [
        ["42", "a\0b"],
        ["v", "a value"],
      ],
    );
  });

  it("sends a batch whole and in order, with an id for each, and schedules", async (t) => {
    const { queue, space } = await open(t);
    const send = await space.sender(queue.name);
    await send(...texts(150));
    await send({ body: "150", scheduled: Date.now() + 3_600_000 });
    const held = await peekAll(queue.receiver);
    assert.deepEqual(bodies(held), bodies(numbered(151)));
    assert.equal(new Set(held.map(({ messageId }) => messageId)).size, 151);
    assert.deepEqual(
      held.slice(-2).map(({ state }) => state),
      ["active", "scheduled"],
    );
  });

  it("gives each refusal its code, and goes on afterwards", async (t) => {
    const { queue, space } = await open(t);
    const send = await space.sender(queue.name);
    const refusals = [
      [[{ body: "x".repeat(2 << 20) }], "too big", /message-size-exceeded/],
      [[{ id: "x".repeat(129) }], "invalid", /message 0: its id must have 1 to 128/],
      [[{ properties: { list: [] } }], "invalid", /property 'list'/],
      [[{ sessionId: "a" }, { sessionId: "b" }], "invalid", /message 1 has another session/],
    ];
    for (const [messages, code, message] of refusals) {
      await assert.rejects(send(...messages), { code, message });
    }
    await send({ body: "1" });
    assert.deepEqual(await bodiesIn(server, queue.name), [1]);
    await assert.rejects((await space.sender("missing"))({}), { code: "not found" });
    await assert.rejects(space.receiver("missing"), { code: "not found", message: /'missing'/ });

    const connectionString = server.env.SERVICEBUS_CONNECTION_STRING.replace("Key=", "Key=x");
    const stranger = await space.puppet.namespace(server, { connectionString });
    await assert.rejects(stranger.receiver(queue.name), { code: "denied" });
    await assert.rejects(space.puppet.namespace(server, { connectionString: "" }), {
      code: "invalid",
    });
  });

  it("completes, abandons and dead-letters", async (t) => {
    const { queue, space } = await open(t);
    await queue.sender.sendMessages(numbered(4));
    const receiver = await space.receiver(queue.name);
    const [first, second, third, fourth] = await receiver.takeAll(4);
    await receiver.settle("complete", [first, second]);
    await receiver.settle("abandon", [third]);
    await receiver.settle("deadLetter", [fourth], { reason: "why", description: "how" });
    await assert.rejects(receiver.settle("complete", [first]), { message: /has been settled/ });

    const [again] = await receiver.take();
    assert.deepEqual([again.body, again.deliveryCount], ["2", 2]);
    const [letter] = await peekAll(deadLetterReceiver(queue));
    const expected = { body: 3, deadLetterReason: "why", deadLetterErrorDescription: "how" };
    assert.deepEqual(pick(letter, expected), expected);
    assert.deepEqual(await messageCounts(server, queue.name), { active: 1, deadLetters: 1 });
  });

  it("locks nothing that it has not handed over", async (t) => {
    const { queue, space } = await open(t);
    const receiver = await space.receiver(queue.name);
    assert.deepEqual(await receiver.take(10, 20), []);
    await queue.sender.sendMessages({ body: 0 });
    assert.equal((await receiver.take(10)).length, 1);
    await queue.sender.sendMessages([{ body: 1 }, { body: 2 }]);
    assert.deepEqual(bodies(await receiver.take(1, 0)), ["1"]);
    assert.deepEqual(bodies(await receive(queue.receiver, 1)), [2]);
  });

  it("waits for the end of a large message that has begun to arrive", async (t) => {
    const name = await createQueue(server, {
      requiresSession: true,
      maxMessageSizeInKilobytes: 4096,
    });
    const space = await new Puppet(t).namespace(server);
    const body = "x".repeat(2_000_000);
    await (
      await space.sender(name)
    )({ sessionId: "a", body });
    const receiver = await space.receiver(name, { sessionId: "a" });
    assert.ok((await receiver.take(1, 0))[0]?.body === body);
  });

  it("does not settle a closed receiver's message through its successor", async (t) => {
    const { queue, space } = await open(t);
    const { puppet } = space;
    const options = { space: space.space, entity: queue.name };
    // Sooner or later, one is given the memory of the last.
    const rounds = 8;
    await queue.sender.sendMessages(numbered(rounds));
    for (let round = 0, stale; round < rounds; round++) {
      const handle = await puppet.call("openReceiver", options);
      const receiver = new Source(puppet, { receiver: handle });
      const held = await receiver.take();
      if (stale) {
        await assert.rejects(receiver.settle("complete", stale), {
          message: /not this receiver's/,
        });
      }
      stale = held;
      await puppet.call("closeReceiver", { handle });
    }
  });

  it("opens more namespaces than a process has keys for threads' own data", async (t) => {
    const puppet = new Puppet(t);
    await Promise.all(Array.from({ length: 1100 }, () => puppet.namespace(server)));
  });

  it("renews a lock, and tells when one is lost", async (t) => {
    const { queue, space } = await open(t, { lockDuration: "PT5S" });
    await queue.sender.sendMessages(numbered(2));
    const receiver = await space.receiver(queue.name);
    const [kept, lost] = await receiver.takeAll(2);
    await sleep(2500);
    await receiver.settle("renew", [kept]);
    assert.deepEqual(bodies(await receive(queue.receiver, 1)), [1]);
    await receiver.settle("complete", [kept]);
    await assert.rejects(receiver.settle("renew", [lost]), { code: "lock lost" });
    await assert.rejects(receiver.settle("complete", [lost]), { code: "lock lost" });
  });

  it("takes a session by name, or one after the other", async (t) => {
    const name = await createQueue(server, { requiresSession: true });
    const space = await new Puppet(t).namespace(server);
    const send = await space.sender(name);
    const any = await space.receiver(name, { anySession: true });
    assert.deepEqual(await any.take(5, 20), []);
    for (const sessionId of ["a", "b", "c", "a"]) {
      await send({ sessionId, body: sessionId });
    }
    const named = await space.receiver(name, { sessionId: "b" });
    await assert.rejects(space.receiver(name, { sessionId: "b" }), { code: "lock lost" });
    await assert.rejects(space.receiver(name), { code: "invalid" });
    assert.deepEqual(bodies(await named.take(5)), ["b"]);

    const first = await any.takeAll(2);
    assert.deepEqual(bodies(first), ["a", "a"]);
    await any.settle("renew", first);
    assert.deepEqual(await any.take(5, 20), []);
    await any.settle("complete", first);
    assert.deepEqual(bodies(await any.take(5)), ["c"]);
  });

  it("uses topics and dead-letter queues, over TLS", async (t) => {
    const { name } = await openTopic(server, { all: {} });
    const { SERVICEBUS_CONNECTION_STRING: plain, HOLDFAST_CA_FILE: caFile } = server.env;
    const connectionString = plain.replace("UseDevelopmentEmulator=true", "");
    const space = await new Puppet(t).namespace(server, { connectionString, caFile });
    const body = "x".repeat(200_000);
    await (
      await space.sender(name)
    )({ body });
    const receiver = await space.receiver(`${name}/Subscriptions/all`);
    await receiver.settle("deadLetter", await receiver.take(), { reason: "why" });
    const [letter] = await (
      await space.receiver(`${name}/Subscriptions/all/$DeadLetterQueue`)
    ).take();
    assert.deepEqual([letter.body, letter.properties], [body, { DeadLetterReason: "why" }]);
  });
}

function defineStreamTests(server) {
  async function open(t, PartitionCount) {
    const { hub, producer } = await openHub(server, { PartitionCount });
    return { hub, producer, space: await new Puppet(t).namespace(server) };
  }

  it("sends by key and to a partition, as the SDK does", async (t) => {
    const { hub, producer, space } = await open(t, 4);
    assert.equal(await space.puppet.call("countPartitions", { space: space.space, hub }), 4);
    await producer.sendBatch([{ body: "theirs" }], { partitionKey: "ключ" });
    const keyed = texts(2).map((event) => ({ ...event, partitionKey: "ключ" }));
    await (
      await space.sender(hub)
    )(...keyed);
    await (
      await space.sender(`${hub}/Partitions/1`)
    )({ body: "7" });
    assert.deepEqual(await partitionCounts(producer), [0, 1, 3, 0]);
    assert.deepEqual(bodies(await read(server, hub, "2", 3)), ["theirs", 0, 1]);
  });

  it("reads from the start, a number or the end", async (t) => {
    const { hub, producer, space } = await open(t, 1);
    await producer.sendBatch(numbered(200));
    const fromEnd = await space.reader(hub, { atEnd: true });
    assert.deepEqual(await fromEnd.take(5, 20), []);
    await producer.sendBatch([{ body: 200 }]);
    assert.deepEqual(bodies(await fromEnd.take(5)), ["200"]);
    assert.deepEqual(bodies(await (await space.reader(hub, { first: 199 })).takeAll(2)), [
      "199",
      "200",
    ]);

    const reader = await space.reader(hub);
    for (let sequence = 0; sequence <= 200; sequence++) {
      const expected = { sequence, body: String(sequence) };
      assert.deepEqual(pick((await reader.take())[0], expected), expected);
    }
    await assert.rejects(space.reader(hub, { first: 500 }), { code: "invalid" });
    await assert.rejects(space.reader(hub, { partition: 1 }), { code: "invalid" });
    await assert.rejects(space.reader(hub, { group: "missing" }), { code: "not found" });
  });

  it("does not take a partition back from the reader that has taken it", async (t) => {
    const { hub, producer, space } = await open(t, 1);
    const first = await space.reader(hub, { exclusive: true });
    const second = await space.reader(hub, { exclusive: true });
    await assert.rejects(first.take(), { code: "lock lost" });
    await assert.rejects(first.take(), { code: "lock lost" });
    await producer.sendBatch([{ body: 1 }]);
    assert.deepEqual(bodies(await second.take()), ["1"]);
  });
}

describeWithServer("the library's queues", defineQueueTests, { concurrency: true });
describeWithServer("the library's streams", defineStreamTests, { concurrency: true });

it("the library's senders, receivers and readers outlast their server", async (t) => {
  const server = await startServer(t);
  const queue = await createQueue(server);
  const { hub } = await openHub(server, { PartitionCount: 1 });
  const space = await new Puppet(t).namespace(server);
  const hasty = await new Puppet(t).namespace(server, { patienceMs: 50 });
  const [send, append] = [await space.sender(queue), await space.sender(hub)];
  const [receiver, reader] = [await space.receiver(queue), await space.reader(hub)];
  await send({ body: "held" });
  await append({ body: "read" });
  const held = await receiver.take();
  await reader.take();

  await server.kill();
  await assert.rejects((await hasty.sender(queue))({}), {
    code: "unavailable",
    message: /refused/,
  });
  const appending = append({ body: "new" });
  await server.start();
  await appending;
  assert.deepEqual(bodies(await reader.take(5)), ["new"]);
  assert.deepEqual(bodies(await receiver.take()), ["held"]);
  await assert.rejects(receiver.settle("complete", held), { code: "lock lost" });
  await send({ body: "1" });
  await eventually("both messages", async () => (await messageCounts(server, queue)).active === 2);
});
