// The drill's clients: unmodified SDKs over TLS, which tell their parent of all that they learn.
// It is a process of its own because Node.js reads extra authorities only as it starts, and because
// SDK clients that lose their server leave timers behind.
import { CosmosClient } from "@azure/cosmos";
import {
  earliestEventPosition,
  EventHubConsumerClient,
  EventHubProducerClient,
} from "@azure/event-hubs";
import { ServiceBusAdministrationClient, ServiceBusClient } from "@azure/service-bus";
import { eventually, sleep } from "../integration/support/waiting.js";
import { now } from "./clock.js";
import {
  COUNTER_IDS,
  COUNTERS,
  DATABASE,
  HUB,
  PARTITION_IDS,
  QUEUE,
  RECORDS,
} from "./entities.js";

const PAUSE_MS = 50;
const DOCUMENT_PAUSE_MS = 200;
const DOCUMENT_TIMEOUT_MS = 10_000;
// The messaging SDKs do not fail a send whose connection is lost. It waits for its timeout.
const MESSAGING_TIMEOUT_MS = 2000;
const READ_WAIT_SECONDS = 0.25;
const BATCH_SIZE = 3;
const RECEIVE_COUNT = 50;
const RECEIVE_WAIT_MS = 200;
const PRECONDITION_FAILED = 412;

const { env } = process;

// The load retries at once by itself. The SDKs' own back-off would be most of what is measured.
const retryOptions = { maxRetries: 0, timeoutInMs: MESSAGING_TIMEOUT_MS };
const cosmos = new CosmosClient({
  endpoint: env.COSMOS_ENDPOINT,
  key: env.COSMOS_KEY,
  connectionPolicy: { enableEndpointDiscovery: false, requestTimeout: DOCUMENT_TIMEOUT_MS },
});
const counters = cosmos.database(DATABASE).container(COUNTERS);
const records = cosmos.database(DATABASE).container(RECORDS);
const administration = new ServiceBusAdministrationClient(env.SERVICEBUS_CONNECTION_STRING);

let isProducing = true;
let lastNumber = 0;

function tell(kind, fact) {
  process.send({ kind, fact: { ...fact, atMs: now() } });
}

function tellFailure(strand, { code, name, retryable, message }) {
  tell("failed", { strand, code: code ?? name, retryable, message });
}

function nextNumbers() {
  return Array.from({ length: BATCH_SIZE }, () => ++lastNumber);
}

async function withinTimeout(promise, timeoutMs) {
  const abandoned = new AbortController();
  const timeout = sleep(timeoutMs, undefined, abandoned).then(() => {
    throw Object.assign(new Error("no answer"), { code: "ETIMEDOUT" });
  });
  try {
    return await Promise.race([promise, timeout]);
  } finally {
    abandoned.abort();
  }
}

/** `open` gives {step, close}, anew after each failure. A step is true if it did work. */
async function repeat(strand, open, options = {}) {
  const { pauseMs = PAUSE_MS, timeoutMs = MESSAGING_TIMEOUT_MS } = options;
  const { goesOn = () => isProducing } = options;
  let client = open();
  while (goesOn()) {
    const beganMs = now();
    try {
      if (await withinTimeout(client.step(), timeoutMs)) {
        tell("succeeded", { strand, beganMs });
      }
      await sleep(pauseMs);
    } catch (error) {
      tellFailure(strand, error);
      client.close?.().catch(() => {});
      await sleep(PAUSE_MS);
      client = open();
    }
  }
  await client.close?.();
}

async function tryToIncrement({ id, value, _etag }) {
  const options = { accessCondition: { type: "IfMatch", condition: _etag } };
  try {
    await counters.item(id, id).replace({ id, value: value + 1 }, options);
  } catch (error) {
    if (error.code === PRECONDITION_FAILED) {
      return false;
    }
    throw error;
  }
  tell("incremented", { id, value: value + 1 });
  return true;
}

// Two writers race with one ETag, mostly through different nodes. At most one may win.
function counting(id) {
  async function step() {
    const beganMs = now();
    const { resource, statusCode } = await counters.item(id, id).read();
    if (!resource) {
      throw Object.assign(new Error(`${id} is gone`), { code: statusCode });
    }
    tell("counterRead", { id, value: resource.value, beganMs });
    const outcomes = await Promise.all([tryToIncrement(resource), tryToIncrement(resource)]);
    return outcomes.includes(true);
  }
  return { step };
}

function inserting() {
  async function insert(number) {
    await records.items.create({ id: String(number) });
    tell("inserted", { number });
  }
  return { step: () => insert(++lastNumber).then(() => true) };
}

function sending() {
  const client = new ServiceBusClient(env.SERVICEBUS_CONNECTION_STRING, { retryOptions });
  const sender = client.createSender(QUEUE);
  async function step() {
    const numbers = nextNumbers();
    await sender.sendMessages(numbers.map((body) => ({ body })));
    numbers.forEach((number) => tell("sent", { number }));
    return true;
  }
  return { step, close: () => client.close() };
}

function receiving() {
  const client = new ServiceBusClient(env.SERVICEBUS_CONNECTION_STRING, { retryOptions });
  const receiver = client.createReceiver(QUEUE, { maxAutoLockRenewalDurationInMs: 0 });
  async function complete(message) {
    tell("delivered", { number: message.body });
    await receiver.completeMessage(message);
    tell("completed", { number: message.body });
  }
  async function step() {
    const options = { maxWaitTimeInMs: RECEIVE_WAIT_MS };
    const messages = await receiver.receiveMessages(RECEIVE_COUNT, options);
    await Promise.all(messages.map(complete));
    return messages.length > 0;
  }
  return { step, close: () => client.close() };
}

function publishing(partitionId) {
  const client = new EventHubProducerClient(env.EVENTHUBS_CONNECTION_STRING, HUB, { retryOptions });
  let isGivenUp = false;
  async function step() {
    const numbers = nextNumbers();
    await client.sendBatch(
      numbers.map((body) => ({ body })),
      { partitionId },
    );
    // A batch that was given up has no place in the order of the later ones.
    if (!isGivenUp) {
      numbers.forEach((number) => tell("published", { partitionId, number }));
    }
    return true;
  }
  function close() {
    isGivenUp = true;
    return client.close();
  }
  return { step, close };
}

function subscribe(partitionId, startPosition, onEvent, onError) {
  const target = env.EVENTHUBS_CONNECTION_STRING;
  const client = new EventHubConsumerClient("$Default", target, HUB, { retryOptions });
  const handlers = {
    processEvents: async (events) => events.forEach(onEvent),
    processError: async (error) => onError(error),
  };
  const batches = { maxBatchSize: RECEIVE_COUNT, maxWaitTimeInSeconds: READ_WAIT_SECONDS };
  client.subscribe(partitionId, handlers, { startPosition, ...batches });
  return client;
}

// What a live reader is shown must never be taken back.
async function follow(partitionId) {
  const strand = `reader-${partitionId}`;
  let position = earliestEventPosition;
  function onEvent({ body: number, sequenceNumber, enqueuedTimeUtc }) {
    position = { sequenceNumber };
    const beganMs = now() - (Date.now() - enqueuedTimeUtc);
    tell("succeeded", { strand, beganMs });
    tell("eventRead", { partitionId, sequenceNumber, number });
  }
  while (isProducing) {
    let client;
    const error = await new Promise((onError) => {
      client = subscribe(partitionId, position, onEvent, onError);
    });
    tellFailure(strand, error);
    client.close().catch(() => {});
    await sleep(PAUSE_MS);
  }
}

async function readPartition(partitionId) {
  const numbers = [];
  const onEvent = ({ body, sequenceNumber }) => (numbers[sequenceNumber] = body);
  const client = subscribe(partitionId, earliestEventPosition, onEvent, console.error);
  const { lastEnqueuedSequenceNumber } = await client.getPartitionProperties(partitionId);
  await eventually("the hub to be read", () => numbers.length > lastEnqueuedSequenceNumber);
  await client.close();
  return [partitionId, numbers];
}

async function readAll(container) {
  return (await container.items.readAll({ maxItemCount: -1 }).fetchAll()).resources;
}

async function prepare() {
  const { database } = await cosmos.databases.create({ id: DATABASE });
  for (const id of [COUNTERS, RECORDS]) {
    await database.containers.create({ id, partitionKey: "/id" });
  }
  await Promise.all(COUNTER_IDS.map((id) => counters.items.create({ id, value: 0 })));
  // A short lock, since the messages of a client that has given up come back when it ends.
  await administration.createQueue(QUEUE, { lockDuration: "PT5S", maxDeliveryCount: 1000 });
}

// A step that was given up may still be going on, and what it comes to is of no more interest.
process.on("unhandledRejection", () => {});
// The SDKs throw from their event handlers when a connection is lost.
process.on("uncaughtException", () => {});
process.on("message", () => (isProducing = false));

async function run() {
  await prepare();
  PARTITION_IDS.forEach(follow);
  repeat("receive", receiving, { pauseMs: 0, goesOn: () => true });
  const documents = { pauseMs: DOCUMENT_PAUSE_MS, timeoutMs: DOCUMENT_TIMEOUT_MS };
  await Promise.all([
    ...COUNTER_IDS.map((id) => repeat(id, () => counting(id), documents)),
    ...PARTITION_IDS.map((id) => repeat(`publisher-${id}`, () => publishing(id))),
    repeat("insert", inserting, documents),
    repeat("send", sending),
  ]);
  const queue = () => administration.getQueueRuntimeProperties(QUEUE);
  await eventually("the queue to empty", async () => (await queue()).totalMessageCount === 0);
  tell("finished", {
    counters: Object.fromEntries((await readAll(counters)).map(({ id, value }) => [id, value])),
    records: (await readAll(records)).map(({ id }) => Number(id)),
    partitions: Object.fromEntries(await Promise.all(PARTITION_IDS.map(readPartition))),
  });
}

run().catch((error) => {
  console.error("The load has ended:", error);
  process.exit(1);
});
