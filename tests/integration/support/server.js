// A `holdfast serve` for tests: on free ports, with data of its own, and watched for bad endings.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { after, before, describe } from "node:test";
import { httpRequest } from "./http.js";
import { DEFAULT_PORTS, withFreePortOffset } from "./ports.js";
import { createDatabase, Postgres } from "./postgres.js";
import { Child, output, PROJECT_ROOT, run, temporaryDirectory } from "./process.js";
import { eventually } from "./waiting.js";

export const ENGINES = ["embedded", "postgresql"];
// A gateway owns no shards. Two more nodes, which start and end with it, share them.
const GATEWAY = "gateway";
// The nodes behind a gateway are on PostgreSQL, so these two reach both engines.
const SUITE_ENGINES = process.env.HOLDFAST_TEST_ALL ? [...ENGINES, GATEWAY] : ["embedded", GATEWAY];
const OWNERS = 2;
const DEFAULT_ENGINE = process.env.HOLDFAST_TEST_ENGINE ?? "embedded";
export const BINARY = resolve(PROJECT_ROOT, process.env.HOLDFAST_BINARY ?? "build/holdfast");

const SUITE_TIMEOUT_MS = 300_000;
const SANITIZER_REPORT = /Sanitizer|runtime error:/;

/** Runs a holdfast command. Resolves to {status, signal, stdout, stderr}. */
export async function holdfast(args, options) {
  const result = await run(BINARY, args, options);
  assert.doesNotMatch(result.stderr, SANITIZER_REPORT);
  return result;
}

export class Server {
  /** What `holdfast env` gives, once started. */
  env;
  data = join(temporaryDirectory(), "data");
  portOffset;
  storeUrl;
  /** More stores of its region, from its next start on. */
  moreStoreUrls = [];

  #options;
  #child;
  #postgres;
  #owners = [];
  #cleanups = [];

  /**
   * engine:   one of ENGINES, or "gateway"
   * storeUrl: a database to use instead of a new one
   * args:     more arguments for `serve`
   * env:      additions to its environment
   * wrapper:  a command, with arguments, that becomes the server given after them
   */
  constructor({ engine = DEFAULT_ENGINE, storeUrl, args = [], env = {}, wrapper = [] } = {}) {
    this.engine = storeUrl && engine !== GATEWAY ? "postgresql" : engine;
    this.storeUrl = storeUrl;
    this.#options = { args, env, wrapper };
  }

  get pid() {
    return this.#child.process.pid;
  }

  get stdout() {
    return this.#child.stdout;
  }

  get stderr() {
    return this.#child.stderr;
  }

  /** The certificate of its authority. */
  get ca() {
    return readFileSync(this.env.HOLDFAST_CA_FILE);
  }

  /** `name` is a key of DEFAULT_PORTS. */
  port(name) {
    return DEFAULT_PORTS[name] + this.portOffset;
  }

  /** Gives it an empty database, if it needs one and has none. */
  async prepareStore() {
    if (this.engine !== "embedded") {
      this.storeUrl ??= await createDatabase(await this.#clusterUrl());
    }
  }

  /** Starts it, or starts it again on the same data and ports. Rejects with what it printed. */
  async start() {
    await this.prepareStore();
    if (this.engine === GATEWAY) {
      await this.#startOwners();
    }
    if (this.portOffset === undefined) {
      await withFreePortOffset((offset) => this.#serve(offset));
    } else {
      await this.#serve(this.portOffset);
    }
    this.env ??= JSON.parse(await output(BINARY, ["env", "--data", this.data, "--json"]));
    return this;
  }

  /** Sends SIGTERM, and requires a clean exit. Resolves to all that it has logged. */
  async stop() {
    const logged = await this.#end("SIGTERM", { status: 0, signal: null });
    await Promise.all(this.#owners.map((owner) => owner.stop()));
    return logged;
  }

  async kill() {
    const ending = this.#end("SIGKILL", { status: null, signal: "SIGKILL" });
    await Promise.all([ending, ...this.#owners.map((owner) => owner.kill())]);
  }

  async restart() {
    await this.stop();
    await this.start();
  }

  /** Runs a holdfast command that is pointed at this server. */
  command(...args) {
    return holdfast([...args, "--data", this.data]);
  }

  /** Calls the operations API. */
  api(method, path, key = this.env.HOLDFAST_KEY) {
    const headers = { authorization: `Bearer ${key}` };
    return httpRequest(`${this.env.HOLDFAST_URL}/api/${path}`, { method, headers });
  }

  /** Has `close` call `cleanup` while the server still runs. */
  beforeClose(cleanup) {
    this.#cleanups.unshift(cleanup);
  }

  /** Closes its clients and stops it. Rejects if it had died, or does not end cleanly. */
  async close() {
    try {
      for (const cleanup of this.#cleanups.splice(0)) {
        await cleanup();
      }
    } finally {
      const stopped = this.#child
        ? this.stop()
        : Promise.all(this.#owners.map((owner) => owner.close()));
      await stopped.finally(() => this.#postgres?.destroy());
    }
  }

  // `make test` shares one cluster. A file that is run alone starts its own.
  async #clusterUrl() {
    if (process.env.HOLDFAST_TEST_POSTGRES) {
      return process.env.HOLDFAST_TEST_POSTGRES;
    }
    this.#postgres = await Postgres.create();
    return this.#postgres.url;
  }

  async #startOwners() {
    while (this.#owners.length < OWNERS) {
      const options = { ...this.#options, engine: "postgresql", storeUrl: this.storeUrl };
      this.#owners.push(new Server(options));
    }
    for (const owner of this.#owners.filter((each) => !each.#child)) {
      await owner.start();
    }
  }

  async #serve(portOffset) {
    const store = this.storeUrl ? ["--store", this.storeUrl] : [];
    store.push(...this.moreStoreUrls.flatMap((url) => ["--store", url]));
    store.push(...(this.engine === GATEWAY ? ["--gateway"] : []));
    const place = ["--data", this.data, "--port-offset", String(portOffset), ...store];
    const { args, env, wrapper } = this.#options;
    const [program, ...operands] = [...wrapper, BINARY, "serve", ...place, ...args];
    const child = new Child(program, operands, { env });
    await eventually("the server to start", () => !child.running || / is ready/.test(child.stdout));
    if (!child.running) {
      assert.doesNotMatch(child.stderr, SANITIZER_REPORT);
      const { status, signal } = await child.ended;
      throw new Error(`holdfast serve ended with ${status ?? signal}: ${child.stderr}`);
    }
    this.#child = child;
    this.portOffset = portOffset;
  }

  async #end(signalToSend, expected) {
    const child = this.#child;
    this.#child = undefined;
    assert.ok(child.running, `the server ended by itself:\n${child.stderr}`);
    const { status, signal, stderr } = await child.stop(signalToSend);
    const ending = `the server ended with ${status ?? signal}:\n${stderr}`;
    assert.deepEqual({ status, signal }, expected, ending);
    assert.ok(!SANITIZER_REPORT.test(stderr), ending);
    return stderr;
  }
}

/** A server that is not started yet, and is closed when test `t` ends. */
export function newServer(t, options) {
  const server = new Server(options);
  t.after(() => server.close());
  return server;
}

/** A running server for test `t` alone. */
export function startServer(t, options) {
  return newServer(t, options).start();
}

/** Not every Node.js fails a run for a failed `after` hook of a suite. */
export function failTheRun(error) {
  console.error(error);
  process.exitCode = 1;
  throw error;
}

/** A suite whose tests share a server. `define` gets it at once; it runs when they do. */
export function describeWithServer(title, define, { concurrency, ...options } = {}) {
  describe(title, { timeout: SUITE_TIMEOUT_MS, concurrency }, () => {
    const server = new Server(options);
    before(() => server.start());
    define(server);
    after(() => server.close().catch(failTheRun));
  });
}

/** The same suite on the embedded engine, and on PostgreSQL through a gateway or also without. */
export function describeOnEachEngine(title, define, options) {
  for (const engine of SUITE_ENGINES) {
    describeWithServer(`${title} (${engine})`, define, { ...options, engine });
  }
}
