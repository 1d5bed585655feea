// Paired namespaces, a load balancer in front of them, and traffic that keeps its own books.
import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { earliestEventPosition, EventHubConsumerClient } from "@azure/event-hubs";
import { BlobCheckpointStore } from "@azure/eventhubs-checkpointstore-blob";
import { BlobServiceClient } from "@azure/storage-blob";
import { producerClient } from "./events.js";
import { httpRequest } from "./http.js";
import { createHub } from "./hub-administration.js";
import { uniqueName } from "./names.js";
import { LOOPBACK } from "./ports.js";
import { createQueue, createReceiver, openTopic, peekAll, serviceBusClient } from "./servicebus.js";
import { withClient } from "./settings.js";
import { eventually, eventuallyEqual, sleep } from "./waiting.js";

export const UNSHIPPED = "NeverReplicated";
/** Where the numbers of a term begin, after a forced promotion. */
export const ERA = 1e12;

const PAUSE_MS = 50;
// Far less than the SDKs' own, and still after a passive side has hung up.
const RETRY_MS = 350;
const retryOptions = { maxRetries: 100, retryDelayInMs: RETRY_MS, timeoutInMs: 2000 };
const BATCH_SIZE = 10;
const SESSIONS = ["a", "b"];

// The SDK can wait for a minute on a connection that was lost while it attached.
const impatient = () => ({ abortSignal: AbortSignal.timeout(retryOptions.timeoutInMs) });

/** Likewise for a session's settlements, which take no signal. */
function inTime(promise) {
  const { abortSignal } = impatient();
  const timeout = once(abortSignal, "abort").then(() => abortSignal.throwIfAborted());
  return Promise.race([promise, timeout]);
}

/** Gives the region an order about its own side, which must succeed. */
export async function order(region, action, parameters = {}) {
  const path = `pairing/${action}?${new URLSearchParams(parameters)}`;
  const { status, text } = await region.api("POST", path);
  assert.equal(status, 200, text);
}

export function pair(active, passive, parameters) {
  return order(active, "pair", { to: passive.name, overwrite: true, ...parameters });
}

/** What the region says of its side of a namespace; undefined if that is not paired. */
export async function sideOf(region, namespace = "default") {
  return (await region.status()).pairings?.find((side) => side.namespace === namespace);
}

export function untilRole(region, role, namespace) {
  return eventuallyEqual(async () => (await sideOf(region, namespace))?.role, role);
}

/** Waits until the passive side has all that the active one has now. */
export async function untilShipped(active, namespace) {
  const start = Date.now();
  await eventually("the passive side to catch up", async () => {
    const asked = Date.now();
    const side = await sideOf(active, namespace);
    return side?.connected && !side.copying && side.lagMs < asked - start;
  });
}

export function brokerHealthOf(region, query = "") {
  return httpRequest(`${region.env.HOLDFAST_URL}/health/broker${query}`);
}

export async function append(region, hub, body) {
  const producer = producerClient(region, hub);
  await producer.sendBatch([{ body }]);
  await producer.close();
}

export function lettersIn(region, path, subQueueType = "deadLetter") {
  return withClient(region, undefined, (client) =>
    peekAll(createReceiver(client, path, { subQueueType })),
  );
}

/** It gives each new connection to the first region that calls itself active. */
export class Balancer {
  /** These make it do for a server, with the first region's keys. */
  env;
  beforeClose = (cleanup) => this.#cleanups.unshift(cleanup);

  #regions;
  #cleanups = [];
  #sockets = new Set();

  static async open(...regions) {
    const balancer = new Balancer();
    const [first] = regions;
    let text = JSON.stringify(first.env);
    balancer.#regions = regions;
    for (const name of ["amqp", "blobs"]) {
      text = text.replaceAll(`:${first.port(name)}`, `:${await balancer.#listen(name)}`);
    }
    balancer.env = JSON.parse(text);
    return balancer;
  }

  async close() {
    const failures = [];
    for (const cleanup of this.#cleanups.splice(0)) {
      await (async () => cleanup())().catch((error) => failures.push(error));
    }
    this.#sockets.forEach((socket) => socket.destroy());
    assert.deepEqual(failures, []);
  }

  async #listen(name) {
    const listener = net.createServer({ noDelay: true }, (socket) => this.#accept(socket, name));
    await once(listener.listen(0, LOOPBACK), "listening");
    this.beforeClose(() => listener.close());
    return listener.address().port;
  }

  async #findActive() {
    for (const region of this.#regions) {
      if ((await brokerHealthOf(region).catch(() => ({}))).status === 200) {
        return region;
      }
    }
    return undefined;
  }

  async #accept(caller, name) {
    caller.on("error", () => {}); // A close follows.
    this.#sockets.add(caller);
    const region = await eventually("an active side", () => this.#findActive());
    const callee = net.connect({ host: LOOPBACK, port: region.port(name), noDelay: true });
    callee.on("error", () => {});
    caller.pipe(callee).pipe(caller);
    caller.on("close", () => callee.destroy());
    callee.on("close", () => caller.end());
  }
}

/** What was sent to one receiver's path, and what became of it. */
class Book {
  acknowledged = new Set();
  delivered = new Set();
  settled = new Set();
  /** Those that came again after they had been settled. */
  repeated = [];
  numbers = new Map();
  /** Those that got a sequence number which another had had. */
  renumbered = [];

  noteDelivery(id, number) {
    if (this.settled.has(id)) {
      this.repeated.push(id);
    }
    if ((this.numbers.get(number) ?? id) !== id) {
      this.renumbered.push(id);
    }
    this.numbers.set(number, id);
    this.delivered.add(id);
  }

  get missing() {
    return [...this.acknowledged].filter((id) => !this.delivered.has(id));
  }
}

/** SDK clients that go on sending to and receiving from a queue, a session queue, a topic with two
 * subscriptions, and a hub. */
export class Traffic {
  /** By the path that is read. */
  books = {};
  /** Receivers leave what comes alone while this is false. */
  isReceiving = true;

  #balancer;
  #isSending = false;
  #isOver = false;
  #senders = [];
  #sendings = [];
  #receivers = [];
  #lastId = 0;

  static async start(region, balancer) {
    const traffic = new Traffic();
    traffic.#balancer = balancer;
    const queue = await createQueue(region);
    const sessions = await createQueue(region, { requiresSession: true });
    const { name: topic, client } = await openTopic(region, { one: {}, two: {} });
    await client.close();
    const subscriptions = ["one", "two"].map((name) => `${topic}/Subscriptions/${name}`);
    const hub = await createHub(region, { PartitionCount: 2 });
    const group = `${hub}/ConsumerGroups/$Default`;
    for (const path of [queue, sessions, ...subscriptions, group]) {
      traffic.books[path] = new Book();
    }
    traffic.#sendMessages(queue, [queue]);
    traffic.#sendMessages(sessions, [sessions]);
    traffic.#sendMessages(topic, subscriptions);
    const producer = producerClient(balancer, hub, { retryOptions });
    traffic.#keepSending([group], (events) => producer.sendBatch(events));

    for (const path of [queue, ...subscriptions]) {
      traffic.#keepReceiving(path, (own) => createReceiver(own, path));
    }
    for (const id of SESSIONS) {
      traffic.#keepReceiving(sessions, (own) => own.acceptSession(sessions, id, impatient()));
    }
    await traffic.#consume(hub, traffic.books[group]);
    balancer.beforeClose(() => traffic.#end());
    traffic.startSending();
    return traffic;
  }

  /** Waits until every book has that many more in one of its sets. */
  async untilMore(set, count = 5 * BATCH_SIZE) {
    for (const [path, book] of Object.entries(this.books)) {
      const wanted = book[set].size + count;
      await eventually(`more to be ${set} at ${path}`, () => book[set].size >= wanted);
    }
  }

  startSending() {
    this.#isSending = true;
    this.#sendings = this.#senders.map((run) => run());
  }

  async stopSending() {
    this.#isSending = false;
    await Promise.all(this.#sendings);
  }

  /** One of the books' lists, for each path where it is not empty. */
  faults(list) {
    const lists = Object.entries(this.books).map(([path, book]) => [path, book[list]]);
    return Object.fromEntries(lists.filter(([, ids]) => ids.length > 0));
  }

  async #end() {
    this.#isOver = true;
    await this.stopSending();
    await Promise.all(this.#receivers);
  }

  #client() {
    return serviceBusClient(this.#balancer, undefined, { retryOptions });
  }

  #sendMessages(entity, paths) {
    const sender = this.#client().createSender(entity);
    const inSession = ({ body }) => ({ body, sessionId: SESSIONS[body % SESSIONS.length] });
    this.#keepSending(paths, (messages) => sender.sendMessages(messages.map(inSession)));
  }

  #keepSending(paths, send) {
    const run = async () => {
      while (this.#isSending) {
        const ids = Array.from({ length: BATCH_SIZE }, () => ++this.#lastId);
        await send(ids.map((body) => ({ body })));
        paths.forEach((path) => ids.forEach((id) => this.books[path].acknowledged.add(id)));
        await sleep(PAUSE_MS);
      }
    };
    this.#senders.push(run);
  }

  async #receiveUntilFailure(book, receiver) {
    while (!this.#isOver) {
      const options = { maxWaitTimeInMs: 2 * PAUSE_MS, ...impatient() };
      const messages = this.isReceiving
        ? await receiver.receiveMessages(3 * BATCH_SIZE, options)
        : await sleep(PAUSE_MS, []);
      messages.forEach(({ body, sequenceNumber }) => book.noteDelivery(body, `${sequenceNumber}`));
      const settling = messages.map((message) =>
        receiver.completeMessage(message).then(() => book.settled.add(message.body)),
      );
      await inTime(Promise.all(settling));
    }
  }

  // A lost lock, or a lost session, is for the application to deal with.
  #keepReceiving(path, open) {
    const options = { retryOptions: { ...retryOptions, maxRetries: 0 } };
    const client = serviceBusClient(this.#balancer, undefined, options);
    const run = async () => {
      while (!this.#isOver) {
        let receiver;
        try {
          receiver = await open(client);
          await this.#receiveUntilFailure(this.books[path], receiver);
        } catch {
          await sleep(RETRY_MS);
        }
        await inTime(receiver?.close()).catch(() => {});
      }
    };
    this.#receivers.push(run());
  }

  async #consume(hub, book) {
    const { BLOB_CONNECTION_STRING, EVENTHUBS_CONNECTION_STRING } = this.#balancer.env;
    const blobs = BlobServiceClient.fromConnectionString(BLOB_CONNECTION_STRING, {
      retryOptions: { retryDelayInMs: RETRY_MS, maxRetryDelayInMs: RETRY_MS },
    });
    const { containerClient } = await blobs.createContainer(uniqueName("checkpoints"));
    const consumer = new EventHubConsumerClient(
      "$Default",
      EVENTHUBS_CONNECTION_STRING,
      hub,
      new BlobCheckpointStore(containerClient),
      { retryOptions, loadBalancingOptions: { strategy: "greedy", updateIntervalInMs: 200 } },
    );
    const processEvents = async (events, context) => {
      await eventually("receiving to go on", () => this.isReceiving || this.#isOver);
      const numberOf = ({ sequenceNumber }) => `${context.partitionId}/${sequenceNumber}`;
      events.forEach((event) => book.noteDelivery(event.body, numberOf(event)));
      if (events.length > 0) {
        await context.updateCheckpoint(events.at(-1));
        events.forEach(({ body }) => book.settled.add(body));
      }
    };
    consumer.subscribe(
      { processEvents, processError: async () => {} },
      { startPosition: earliestEventPosition, maxBatchSize: 50, maxWaitTimeInSeconds: 0.1 },
    );
    this.#balancer.beforeClose(() => consumer.close());
  }
}
