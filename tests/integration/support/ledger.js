// Keeps a record of what a server acknowledged to load.js, and holds the server to it.
import { Worker } from "node:worker_threads";
import { connect, listRatings, QUEUE } from "../../../examples/quickstart/ratings.js";
import { messageCounts } from "./servicebus.js";
import { eventually } from "./waiting.js";

export const NO_FAULTS = { lostDocuments: [], lostMessages: [], returnedMessages: [] };

function missingFrom(present, wanted) {
  return [...wanted].filter((id) => !present.has(id));
}

export class Ledger {
  sent = new Set();
  stored = new Set();
  completed = new Set();

  #lostDocuments = new Set();
  #returnedMessages = new Set();
  #server;
  #container;
  #thread;
  #onObeyed;
  #failure;

  static async open(server) {
    const { container, serviceBus } = await connect(server.env);
    await serviceBus.close();
    const ledger = new Ledger();
    ledger.#server = server;
    ledger.#container = container;
    ledger.#thread = new Worker(new URL("load.js", import.meta.url), { workerData: server.env });
    ledger.#thread.on("message", ({ event, value }) => ledger.#record(event, value));
    server.beforeClose(() => container.database.client.dispose());
    server.beforeClose(() => ledger.#thread.terminate());
    return ledger;
  }

  async startLoad({ senders = 2, workers = 2 } = {}) {
    const { id: containerId, database } = this.#container;
    await this.#command({ senders, workers, containerId, databaseId: database.id });
  }

  /** Does not wait for operations that the server may never answer. */
  async stopLoad() {
    await this.#command(null);
    this.#failure = undefined;
  }

  /** Like `eventually`, but rejects if an operation of the load fails. */
  whileLoadSucceeds(description, probe) {
    return eventually(description, () => {
      if (this.#failure) {
        throw new Error(`the load failed: ${this.#failure}`);
      }
      return probe();
    });
  }

  /** Resolves once `ids`, one of this ledger's sets, has grown. */
  async untilMore(ids) {
    const before = ids.size;
    await this.whileLoadSucceeds("progress", () => ids.size > before);
  }

  /** Call after each restart, before a redelivery can write a lost document again. */
  async checkDocuments() {
    const expected = [...this.stored];
    const listed = await listRatings(this.#container);
    const intact = listed.filter(({ id, stars }) => id === `rating-${stars}`);
    const present = new Set(intact.map(({ id }) => id));
    missingFrom(present, expected).forEach((id) => this.#lostDocuments.add(id));
  }

  /** Works off the queue, and resolves to the promises that the server has broken. */
  async audit() {
    await this.checkDocuments();
    await this.startLoad({ senders: 0 });
    const isEmpty = async () => (await messageCounts(this.#server, QUEUE)).active === 0;
    await this.whileLoadSucceeds("the queue to empty", isEmpty);
    await this.stopLoad();
    return {
      lostDocuments: [...this.#lostDocuments],
      lostMessages: missingFrom(this.stored, this.sent),
      returnedMessages: [...this.#returnedMessages],
    };
  }

  #command(options) {
    this.#thread.postMessage(options);
    return new Promise((resolve) => (this.#onObeyed = resolve));
  }

  #record(event, value) {
    if (event === "obeyed") {
      this.#onObeyed();
    } else if (event === "failed") {
      this.#failure ??= value;
    } else if (event !== "delivered") {
      this[event].add(value);
    } else if (this.completed.has(value)) {
      this.#returnedMessages.add(value);
    }
  }
}
