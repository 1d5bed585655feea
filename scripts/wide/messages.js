// Queues, topics and hubs, each with a backlog.
import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import Long from "long";
import { openHub, read } from "../../tests/integration/support/events.js";
import { times } from "../../tests/integration/support/items.js";
import * as bus from "../../tests/integration/support/servicebus.js";
import { sleep } from "../../tests/integration/support/waiting.js";
import { text } from "./orders.js";
import { IDLE_MS } from "./stopwatch.js";

const BODIES = { "100 B": Buffer.from(text(100)), "1 MB": Buffer.from(text(1_000_000)) };
const body = BODIES["100 B"];
const ROOMY = { maxSizeInMegabytes: 81920, maxMessageSizeInKilobytes: 1024 };
const BATCH = 500;
const SESSIONS = 1000;
const SUBSCRIPTIONS = 100;
// A consumer group may have five on a partition.
const READERS = 4;
const PAGE = 10;
const POLL_MS = 20;
const HOUR_MS = 3_600_000;
// Enough for the SDK to schedule a message.
const SCHEDULING_MS_EACH = 0.25;

async function sendAll(send, count, messageFor) {
  for (let first = 0; first < count; first += BATCH) {
    await send(times(Math.min(BATCH, count - first), (i) => messageFor(first + i)));
  }
}

async function queueWithBacklog({ server, size }, settings, messageFor = () => ({ body })) {
  const queue = await bus.openQueue(server, { ...ROOMY, ...settings });
  await sendAll((messages) => queue.sender.sendMessages(messages), size, messageFor);
  return queue;
}

/** A receiver takes one call at a time, so each client borrows one of its own. */
function receiverLender({ client, name }) {
  const idle = [];
  return async (use) => {
    const receiver = idle.pop() ?? bus.createReceiver(client, name);
    const [message] = await receiver.receiveMessages(1);
    await use(receiver, message);
    idle.push(receiver);
  };
}

async function timeQueue(bench) {
  const { server, stopwatch, size } = bench;
  const open = () => queueWithBacklog(bench, { maxDeliveryCount: size });
  const queue = await open();
  await stopwatch.repeat("Peek at any place", async () => {
    const fromSequenceNumber = Long.fromNumber(randomInt(size - PAGE));
    assert.equal((await queue.receiver.peekMessages(PAGE, { fromSequenceNumber })).length, PAGE);
  });
  const administration = bus.administrationClient(server);
  await stopwatch.repeat("Counts", () => administration.getQueueRuntimeProperties(queue.name));
  for (const settle of ["complete", "abandon", "deadLetter", "defer"]) {
    await stopwatch.repeat(
      `Receive one and ${settle}`,
      (_, lend) => lend((receiver, message) => receiver[`${settle}Message`](message)),
      () => open().then(receiverLender),
    );
  }
  for (const [name, sized] of Object.entries(BODIES)) {
    const sendAndReceive = async (_, { sender, lend }) => {
      await sender.sendMessages({ body: sized });
      await lend((receiver, message) => receiver.completeMessage(message));
    };
    const openEmpty = async () => {
      const empty = await bus.openQueue(server, ROOMY);
      return { sender: empty.sender, lend: receiverLender(empty) };
    };
    await stopwatch.repeat(`Send, receive and complete, ${name}`, sendAndReceive, openEmpty);
  }
  await stopwatch.repeat(
    "Send with duplicate detection",
    (n, { sender }) => sender.sendMessages({ body, messageId: `new ${n}` }),
    () =>
      queueWithBacklog(bench, { requiresDuplicateDetection: true }, (n) => ({
        body,
        messageId: n,
      })),
  );
}

async function timeSessions(bench) {
  const takeNext = async (_, { client, name }) => {
    const receiver = await client.acceptNextSession(name, { maxAutoLockRenewalDurationInMs: 0 });
    const [message] = await receiver.receiveMessages(1);
    await receiver.completeMessage(message);
    await receiver.close();
  };
  const messageFor = (n) => ({ body, sessionId: `session ${n % SESSIONS}` });
  await bench.stopwatch.repeat("The next of 1,000 sessions, and one message", takeNext, () =>
    queueWithBacklog(bench, { requiresSession: true }, messageFor),
  );
}

async function timeFilters({ server, stopwatch }) {
  const filters = {
    SQL: (n) => ({ sqlExpression: `store = ${n} AND kind LIKE 'sale%'` }),
    correlation: (n) => ({ applicationProperties: { store: n } }),
  };
  for (const [kind, filterFor] of Object.entries(filters)) {
    const subscription = (n) => [
      `s${n}`,
      { defaultRuleOptions: { name: "r", filter: filterFor(n) } },
    ];
    const open = () =>
      bus.openTopic(server, Object.fromEntries(times(SUBSCRIPTIONS, subscription)));
    const send = (n, { sender }) =>
      sender.sendMessages({
        body,
        applicationProperties: { store: n % SUBSCRIPTIONS, kind: "sale" },
      });
    await stopwatch.repeat(`Send through 100 ${kind} filters`, send, open);
  }
}

async function untilAllAreIn({ server, size }, name) {
  while ((await bus.messageCounts(server, name)).active < size) {
    await sleep(POLL_MS);
  }
  return size;
}

async function timeSchedules(bench) {
  const { stopwatch, size } = bench;
  const scheduledFor = (ms) => () => ({ body, scheduledEnqueueTimeUtc: new Date(ms) });
  const scheduleAndCancel = async (_, { sender }) => {
    const due = new Date(Date.now() + HOUR_MS);
    await sender.cancelScheduledMessages(await sender.scheduleMessages({ body }, due));
  };
  await stopwatch.repeat("Schedule and cancel", scheduleAndCancel, () =>
    queueWithBacklog(bench, {}, scheduledFor(Date.now() + HOUR_MS)),
  );
  const schedule = async () => {
    const dueMs = Date.now() + size * SCHEDULING_MS_EACH + 2 * IDLE_MS;
    const queue = await queueWithBacklog(bench, {}, scheduledFor(dueMs));
    assert.ok(Date.now() < dueMs, "they came due while they were being scheduled");
    await sleep(dueMs - Date.now() - IDLE_MS);
    return queue;
  };
  const awaitAll = ({ name }) => untilAllAreIn(bench, name);
  await stopwatch.once("A backlog comes due: each message", awaitAll, schedule);
}

async function timeForwarding(bench) {
  const forward = async ({ name }) => {
    const forwardTo = await bus.createQueue(bench.server, ROOMY);
    await bus.updateQueue(bench.server, name, { forwardTo });
    return untilAllAreIn(bench, forwardTo);
  };
  const prepare = () => queueWithBacklog(bench);
  await bench.stopwatch.once("A backlog is forwarded: each message", forward, prepare);
}

async function timeHub({ server, stopwatch, size }) {
  const { hub, producer } = await openHub(server);
  const startedMs = Date.now();
  const send = (events) => producer.sendBatch(events, { partitionId: "0" });
  await sendAll(send, size, () => ({ body }));
  const spanMs = Date.now() - startedMs;
  const positions = {
    "a sequence number": () => ({ sequenceNumber: randomInt(size - PAGE) }),
    "a time": () => ({ enqueuedOn: startedMs + randomInt(Math.ceil(spanMs / 2)) }),
  };
  for (const [name, positionOf] of Object.entries(positions)) {
    const readOne = () => read(server, hub, 0, 1, { startPosition: positionOf(), maxBatchSize: 1 });
    await stopwatch.repeat(`Connect, and read events from ${name}`, readOne, undefined, READERS);
  }
}

export async function timeMessages(bench) {
  const areas = [timeQueue, timeSessions, timeFilters, timeSchedules, timeForwarding, timeHub];
  for (const time of areas) {
    await time(bench);
  }
}
