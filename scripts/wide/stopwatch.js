// The rate of a piece of work, and the processor time that it costs the server. The SDKs are far
// slower than the server, so the second says more.
import { readdirSync, readFileSync } from "node:fs";
import { times } from "../../tests/integration/support/items.js";
import { sleep } from "../../tests/integration/support/waiting.js";

const CLIENTS = 8;
const WARMING_MS = 200;
const RUN_MS = 1000;
/** Each case starts after the server has been idle for this long. */
export const IDLE_MS = 200;
const IDLE_US = 10_000;
const SECOND_MS = 1000;
const MICROSECOND_NS = 1000;

/** Adds the nanoseconds of each thread of the process, and of its children, to the map. */
function readThreads(pid, threads) {
  try {
    for (const thread of readdirSync(`/proc/${pid}/task`)) {
      const read = (name) => readFileSync(`/proc/${pid}/task/${thread}/${name}`, "utf8");
      threads.set(thread, parseInt(read("schedstat")));
      (read("children").match(/\d+/g) ?? []).forEach((child) => readThreads(child, threads));
    }
  } catch (error) {
    if (!["ENOENT", "ESRCH"].includes(error.code)) {
      throw error;
    }
  }
}

export class Stopwatch {
  /** {perSecond, costUs} by name. */
  figures = new Map();

  #pids;
  #wanted;

  /** Cases whose names do not match `pattern` are left out. */
  constructor(pids, pattern) {
    this.#pids = pids;
    this.#wanted = new RegExp(pattern);
  }

  /** `work` resolves to how many things it did. `prepare` runs first, and is not timed. */
  async once(name, work, prepare) {
    if (!this.#wanted.test(name)) {
      return;
    }
    const prepared = await prepare?.();
    await this.untilIdle();
    const before = this.#threads();
    const startedMs = performance.now();
    const count = await work(prepared);
    const seconds = (performance.now() - startedMs) / SECOND_MS;
    this.figures.set(name, { perSecond: count / seconds, costUs: this.#usSince(before) / count });
  }

  /** Several clients call `step` again and again. It gets a new number, and what `prepare` gave. */
  repeat(name, step, prepare, clients = CLIENTS) {
    let count = 0;
    const runFor = async (ms, prepared) => {
      const [first, endMs] = [count, performance.now() + ms];
      const client = async () => {
        while (performance.now() < endMs) {
          await step(count++, prepared);
        }
      };
      await Promise.all(times(clients, client));
      return count - first;
    };
    const warmUp = async () => {
      const prepared = await prepare?.();
      await runFor(WARMING_MS, prepared);
      return prepared;
    };
    return this.once(name, (prepared) => runFor(RUN_MS, prepared), warmUp);
  }

  /** Resolves once the server has next to nothing to do. */
  async untilIdle() {
    let before;
    do {
      before = this.#threads();
      await sleep(IDLE_MS);
    } while (this.#usSince(before) > IDLE_US);
  }

  #usSince(before) {
    const spent = [...this.#threads()].map(([thread, ns]) => ns - (before.get(thread) ?? 0));
    return spent.reduce((sum, ns) => sum + ns) / MICROSECOND_NS;
  }

  #threads() {
    const threads = new Map();
    this.#pids.forEach((pid) => readThreads(pid, threads));
    return threads;
  }
}
