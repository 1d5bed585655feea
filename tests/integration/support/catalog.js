// The catalog application beside a server, for its tests, its demo and its benchmark.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { httpRequest } from "./http.js";
import { LOOPBACK } from "./ports.js";
import { Child, PROJECT_ROOT } from "./process.js";
import { BINARY } from "./server.js";
import { eventually, eventuallyEqual } from "./waiting.js";

export const API = join(dirname(BINARY), "examples/catalog/catalog-api");
export const WORKER = join(dirname(BINARY), "examples/catalog/catalog-worker");
export const SETTINGS = join(PROJECT_ROOT, "examples/catalog/settings.jsonc");
export const SAMPLES = join(PROJECT_ROOT, "examples/catalog/items.jsonl");

export const API_KEY = randomUUID();
export const ITEMS = "/api/1.0/catalogitem";
export const CONTAINERS = { comments: "catalog/itemComments", ratings: "catalog/itemRatings" };

/** The settings, with /id as the partition key of every container. */
export function settingsKeyedById() {
  return readFileSync(SETTINGS, "utf8").replaceAll('"/catalogItemId"', '"/id"');
}

export function sampleItems() {
  return readFileSync(SAMPLES, "utf8").trim().split("\n").map(JSON.parse);
}

/** Runs a holdfast command that must succeed, and resolves to what it prints with --json. */
export async function ask(server, ...args) {
  const { status, stdout, stderr } = await server.command(...args, "--json");
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

/** Enables the relay, and imports the items of a file. */
export async function setUpCatalog(server, items = SAMPLES) {
  for (const container of Object.values(CONTAINERS)) {
    await ask(server, "outbox", "enable", container, "--to", "announcements");
  }
  const { status, stderr } = await server.command("import", "catalog/catalogItems", items);
  assert.equal(status, 0, stderr);
}

/** How many events in the hub are past the worker's checkpoints. */
export async function backlogOf(server) {
  const { HOLDFAST_URL, HOLDFAST_KEY } = server.env;
  const headers = { authorization: `Bearer ${HOLDFAST_KEY}` };
  const lag = await httpRequest(`${HOLDFAST_URL}/api/lag?hub=writes&group=worker`, { headers });
  return lag.json.reduce((sum, { events }) => sum + events, 0);
}

/** One of the two programs. It is stopped with the server, and must then end cleanly. */
class Program {
  child;

  constructor(server, path, args) {
    this.server = server;
    this.command = [path, args];
    server.beforeClose(() => this.stop());
  }

  async start() {
    const env = { ...this.server.env, CATALOG_API_KEY: API_KEY };
    const child = new Child(...this.command, { env });
    this.child = child;
    await eventually("the catalog to start", () => !child.running || / ready/.test(child.stdout));
    assert.ok(child.running, child.stderr);
    return this;
  }

  stop() {
    return this.#end("SIGTERM", { status: 0, signal: null });
  }

  kill() {
    return this.#end("SIGKILL", { status: null, signal: "SIGKILL" });
  }

  async #end(signalToSend, expected) {
    const child = this.child;
    this.child = undefined;
    if (child) {
      const { status, signal, stderr } = await child.stop(signalToSend);
      assert.deepEqual({ status, signal }, expected, `${this.command[0]} said:\n${stderr}`);
    }
  }
}

export class Worker extends Program {
  constructor(server) {
    super(server, WORKER, ["--instance", "only"]);
  }
}

export class Api extends Program {
  constructor(server, ...args) {
    super(server, API, ["--port", "0", ...args]);
  }

  get url() {
    return `http://${LOOPBACK}:${this.child.stdout.match(/port (\d+)/)[1]}`;
  }

  /** Sends the key, unless `headers` are given. A body that is not text or bytes goes as JSON. */
  request(method, path, body, headers = { "x-api-key": API_KEY }) {
    const isRaw = typeof body === "string" || Buffer.isBuffer(body);
    const options = { method, headers, body: isRaw ? body : JSON.stringify(body) };
    return httpRequest(this.url + path, options);
  }

  get(path) {
    return this.request("GET", path, undefined, {});
  }

  untilStatus(path, status) {
    return eventuallyEqual(async () => (await this.get(path)).status, status);
  }

  untilHealthy() {
    return this.untilStatus("/health/stamp", 200);
  }
}
