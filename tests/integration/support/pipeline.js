// A load that uses topics, sessions and transactions together, and the audit of what it leaves.
// Rising numbers go to a topic. The subscription "copies" keeps them all. From "work", a worker for
// each session completes a number, sends it to a queue of results and makes it the session's state,
// all in one transaction.
import { composite } from "./amqp.js";
import { bodiesIn, createQueue, openTopic } from "./servicebus.js";
import { fromNow, HOUR_MS } from "./times.js";
import { eventually } from "./waiting.js";
import { transactional, Wire } from "./wire.js";

const SESSIONS = ["a", "b", "c"];
const MAX_BATCH_DELETE = 4000;

export const NO_PIPELINE_FAULTS = {
  lostSends: [],
  lostCommits: [],
  brokenSessions: [],
  staleStates: [],
};

function sessionOf(number) {
  return SESSIONS[number % SESSIONS.length];
}

function ofSession(id, numbers) {
  return numbers.filter((number) => sessionOf(number) === id);
}

function missingFrom(numbers, wanted) {
  const present = new Set(numbers);
  return [...wanted].filter((number) => !present.has(number));
}

export class Pipeline {
  /** The numbers whose send, and whose commit, the server has acknowledged. */
  sent = new Set();
  committed = new Set();

  #lastNumber = 0;
  #server;
  #paths;

  static async create(server) {
    const subscriptions = { copies: {}, work: { requiresSession: true } };
    const { name: topic } = await openTopic(server, subscriptions);
    const pipeline = new Pipeline();
    pipeline.#server = server;
    pipeline.#paths = {
      topic,
      copies: `${topic}/Subscriptions/copies`,
      work: `${topic}/Subscriptions/work`,
      results: await createQueue(server),
    };
    return pipeline;
  }

  /** Runs the load, and once it is under way calls `kill`. Rejects if anything else stops it. */
  async runUntil(kill) {
    const wire = await Wire.open(this.#server);
    const loops = [this.#publish(wire), ...SESSIONS.map((id) => this.#work(wire, id))];
    const target = this.committed.size + SESSIONS.length;
    const progress = eventually("progress", () => this.committed.size >= target);
    await Promise.race([progress, ...loops]);
    const ends = Promise.allSettled(loops);
    await kill();
    const fault = (await ends).find(({ reason }) => reason.condition !== "lost");
    if (fault) {
      throw fault.reason;
    }
  }

  /** Resolves to the promises that the server has broken. */
  async audit() {
    const copies = await bodiesIn(this.#server, this.#paths.copies);
    const waiting = await bodiesIn(this.#server, this.#paths.work);
    const results = await bodiesIn(this.#server, this.#paths.results);
    const states = await this.#states();
    // Each number is either a result or still waiting, just once and in its order.
    const isWhole = (id) =>
      ofSession(id, [...results, ...waiting]).join() === ofSession(id, copies).join();
    return {
      lostSends: missingFrom(copies, this.sent),
      lostCommits: missingFrom(results, this.committed),
      brokenSessions: SESSIONS.filter((id) => !isWhole(id)),
      staleStates: SESSIONS.filter(
        (id) => states[id] !== ofSession(id, results).at(-1)?.toString(),
      ),
    };
  }

  /** Damage for the audit to find: the first copy is lost, and all results. */
  async damage() {
    const wire = await Wire.open(this.#server);
    const { copies, results } = this.#paths;
    const counts = { [copies]: 1, [results]: MAX_BATCH_DELETE };
    for (const [path, count] of Object.entries(counts)) {
      const request = { "message-count": count, "enqueued-time-utc": fromNow(HOUR_MS) };
      await (await wire.management(path)).request("batch-delete-messages", request);
    }
  }

  async #states() {
    const wire = await Wire.open(this.#server);
    const node = await wire.management(this.#paths.work);
    const states = {};
    for (const id of SESSIONS) {
      await wire.sessionReceiver(this.#paths.work, id);
      const { body } = await node.request("get-session-state", { "session-id": id });
      states[id] = body["session-state"]?.toString();
    }
    return states;
  }

  async #publish(wire) {
    const sender = await wire.sender(this.#paths.topic);
    for (;;) {
      const number = ++this.#lastNumber;
      await sender.send({ body: number, group_id: sessionOf(number) });
      this.sent.add(number);
    }
  }

  async #work(wire, id) {
    const receiver = await wire.sessionReceiver(this.#paths.work, id);
    const node = await wire.management(this.#paths.work);
    const sender = await wire.sender(this.#paths.results);
    const coordinator = await wire.coordinator();
    for (;;) {
      const delivery = await receiver.receive();
      const number = delivery.message.body;
      const state = { "session-id": id, "session-state": Buffer.from(String(number)) };
      const transaction = await coordinator.declare();
      await Promise.all([
        receiver.settle(delivery, transactional(transaction, composite("accepted"))),
        sender.send({ body: number }, { transaction }),
        node.request("set-session-state", state, { transaction }),
      ]);
      await coordinator.commit(transaction);
      this.committed.add(number);
    }
  }
}
