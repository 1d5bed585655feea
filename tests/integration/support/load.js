// The quickstart's work as a load, which tells ledger.js of everything the server acknowledges.
// It has a thread of its own because SDK clients that lose their server leave timers behind and
// throw from event handlers. Ending the thread is the one sure way to be rid of them.
import { parentPort, workerData as env } from "node:worker_threads";
import { CosmosClient } from "@azure/cosmos";
import { ServiceBusClient } from "@azure/service-bus";
import { QUEUE, sendRatings, storeRating } from "../../../examples/quickstart/ratings.js";
import { sleep } from "./waiting.js";

const LARGEST_BATCH = 4;
const PRODUCTS = 10;
const RECEIVE_COUNT = 16;
const RECEIVE_WAIT_MS = 100;
const MAX_BACKLOG = 100;

let lastNumber = 0;
let current;

function tell(event, value) {
  parentPort.postMessage({ event, value });
}

function nextRatings() {
  return Array.from({ length: 1 + (lastNumber % LARGEST_BATCH) }, () => {
    const number = ++lastNumber;
    return { id: `rating-${number}`, product: `product-${number % PRODUCTS}`, stars: number };
  });
}

class Load {
  #running = true;
  #backlog = 0;
  #cosmos = new CosmosClient({ endpoint: env.COSMOS_ENDPOINT, key: env.COSMOS_KEY });
  #serviceBus = new ServiceBusClient(env.SERVICEBUS_CONNECTION_STRING, {
    retryOptions: { maxRetries: 0 },
  });

  constructor({ senders, workers, databaseId, containerId }) {
    const container = this.#cosmos.database(databaseId).container(containerId);
    for (let i = 0; i < senders; i++) {
      const sender = this.#serviceBus.createSender(QUEUE);
      this.#repeat(() => (this.#backlog > MAX_BACKLOG ? sleep(1) : this.#send(sender)));
    }
    for (let i = 0; i < workers; i++) {
      const receiver = this.#serviceBus.createReceiver(QUEUE);
      this.#repeat(() => this.#work(receiver, container));
    }
  }

  stop() {
    this.#running = false;
    this.#cosmos.dispose();
    this.#serviceBus.close().catch(() => {});
  }

  async #repeat(step) {
    try {
      while (this.#running) {
        await step();
      }
    } catch (error) {
      if (this.#running) {
        tell("failed", String(error));
      }
    }
  }

  async #send(sender) {
    const ratings = nextRatings();
    await sendRatings(sender, ratings);
    this.#backlog += ratings.length;
    ratings.forEach(({ id }) => tell("sent", id));
  }

  async #work(receiver, container) {
    const options = { maxWaitTimeInMs: RECEIVE_WAIT_MS };
    const messages = await receiver.receiveMessages(RECEIVE_COUNT, options);
    this.#backlog -= messages.length;
    messages.forEach(({ body }) => tell("delivered", body.id));

    // The quickstart completes a message as soon as its document has been acknowledged.
    const tellingReceiver = {
      async completeMessage(message) {
        tell("stored", message.body.id);
        await receiver.completeMessage(message);
        tell("completed", message.body.id);
      },
    };
    await Promise.all(messages.map((message) => storeRating(tellingReceiver, container, message)));
  }
}

// A load that such an error does stall is caught by the ledger's wait for progress.
process.on("uncaughtException", () => {});

// Options start a load, and null stops it.
parentPort.on("message", (options) => {
  current?.stop();
  current = options && new Load(options);
  tell("obeyed");
});
