// Runs load.js, and keeps all that it tells.
import { fork } from "node:child_process";
import { appendFileSync } from "node:fs";
import { eventually } from "../integration/support/waiting.js";
import { emptyHistory } from "./audit.js";
import { endOfLastStall } from "./clock.js";
import { STRANDS } from "./entities.js";

export class Clients {
  history = emptyHistory();
  #process;

  /** `env` is what `holdfast env` gives. The file `log` gets each error that a client sees. */
  constructor(env, log) {
    this.#process = fork(new URL("load.js", import.meta.url), {
      env: { ...process.env, ...env, NODE_EXTRA_CA_CERTS: env.HOLDFAST_CA_FILE },
      // The AMQP library gives TLS an address as the server's name, which Node.js frowns on.
      execArgv: ["--no-deprecation"],
    });
    this.#process.on("message", ({ kind, fact }) => {
      this.history[kind].push(fact);
      if (kind === "failed") {
        appendFileSync(log, `${new Date().toISOString()} ${fact.strand}: ${fact.message}\n`);
      }
    });
  }

  /** Resolves once every strand has succeeded in something that it began after `fromMs`. */
  async succeedAfter(fromMs) {
    const stuck = () => {
      const successes = this.succeededAfter(fromMs);
      return STRANDS.filter((name) => !successes.some(({ strand }) => strand === name));
    };
    await eventually("service", () => stuck().length === 0).catch(() => {
      const failure = JSON.stringify(this.history.failed.at(-1));
      throw new Error(`no service for ${stuck().join(", ")}. The last failure: ${failure}`);
    });
  }

  succeededAfter(fromMs) {
    return this.history.succeeded.filter(({ beganMs }) => beganMs > fromMs);
  }

  /** The {endMs, strand} of the last stall since `fromMs`, or nothing if there was none. */
  lastStall(fromMs) {
    const stalls = STRANDS.flatMap((strand) => {
      const successes = this.history.succeeded.filter((success) => success.strand === strand);
      const times = successes.map(({ atMs }) => atMs);
      const endMs = endOfLastStall(fromMs, times);
      return endMs ? [{ endMs, strand }] : [];
    });
    return stalls.sort((a, b) => a.endMs - b.endMs).at(-1);
  }

  /** Stops the load, and resolves to all that the cluster then holds. */
  async finish() {
    this.#process.send("finish");
    const contents = await eventually("the load to finish", () => this.history.finished[0]);
    this.#process.kill();
    return contents;
  }
}
