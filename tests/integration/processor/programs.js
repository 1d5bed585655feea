// The programs in tests/processor, which use libholdfast as an application would.
import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { Child } from "../support/process.js";
import { BINARY } from "../support/server.js";
import { eventually, eventuallyEqual, PATIENCE_MS, sleep } from "../support/waiting.js";

const PROGRAMS = join(dirname(BINARY), "tests/processor");

class Worker {
  #child;
  #events = [];
  #wasEnded = false;

  /** It is stopped before `server`, unless the test has ended it. */
  constructor(server, name, options) {
    this.#child = new Child(join(PROGRAMS, name), [JSON.stringify(options)], {
      listens: true,
    });
    const { stdin, stdout } = this.#child.process;
    stdin.on("error", () => {}); // It has died, which the next wait reports.
    createInterface({ input: stdout }).on("line", (line) => this.#events.push(JSON.parse(line)));
    server.beforeClose(() => this.#wasEnded || this.stop());
  }

  get warnings() {
    return this.#child.stderr;
  }

  /** All of that name that it has reported. */
  events(name) {
    return this.#events.filter(({ event }) => event === name);
  }

  /** Waits for the `count`th event of that name, and resolves to it. */
  until(name, count = 1) {
    return eventually(`the event "${name}"`, () => {
      const event = this.events(name)[count - 1];
      assert.ok(event || this.#child.running, `the program has ended:\n${this.warnings}`);
      return event;
    });
  }

  /** Resolves as the promise does, unless the program ends or overstays first. */
  async during(promise) {
    const overstayed = sleep(PATIENCE_MS, undefined, { ref: false });
    const failed = Promise.race([this.#child.ended, overstayed]).then(() =>
      assert.fail(`the program did not get that far:\n${this.warnings}`),
    );
    return Promise.race([promise, failed]);
  }

  tell(command) {
    this.#child.process.stdin.write(`${command}\n`);
  }

  /** Resolves to the event that answers the command. */
  ask(command, answer) {
    this.tell(command);
    return this.until(answer, this.events(answer).length + 1);
  }

  /** Waits until hf_processor_counts gives these, whatever the other counts are. */
  untilCounts(expected) {
    const probe = async () => {
      const counts = await this.ask("count", "counts");
      return Object.fromEntries(Object.keys(expected).map((name) => [name, counts[name]]));
    };
    return eventuallyEqual(probe, expected);
  }

  /** Requires a clean exit, which under sanitizers means that nothing leaked. */
  async stop() {
    this.#wasEnded = true;
    this.#child.process.stdin.end();
    const { status, signal, stderr } = await this.#child.wait();
    assert.deepEqual({ status, signal }, { status: 0, signal: null }, stderr);
  }

  async kill() {
    this.#wasEnded = true;
    const { signal, stderr } = await this.#child.stop("SIGKILL");
    assert.equal(signal, "SIGKILL", stderr);
  }
}

/** A worker that may yet refuse to start. `containers` are the SDK's, and `env` is a server's. */
export function launchWorker(server, settings) {
  const { program = "scripted_worker", env = server.env, containers, ...options } = settings;
  return new Worker(server, program, {
    endpoint: env.COSMOS_ENDPOINT,
    key: env.COSMOS_KEY,
    namespace: env.SERVICEBUS_CONNECTION_STRING,
    blobs: env.BLOB_CONNECTION_STRING,
    containers: containers.map(({ database, id }) => ({ database: database.id, id })),
    ...options,
  });
}

export async function startWorker(server, settings) {
  const worker = launchWorker(server, settings);
  assert.equal((await worker.until("start")).message, null);
  return worker;
}
