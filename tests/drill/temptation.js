// Requests that lie in a frozen node's sockets when it wakes, and tempt it to trust its memory.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Agent } from "node:https";
import { cosmosRequest } from "../integration/support/cosmos.js";
import { DEFAULT_PORTS } from "../integration/support/ports.js";
import { now } from "./clock.js";
import { COUNTER_IDS, COUNTERS, DATABASE } from "./entities.js";

const OK = 200;
const REFUSALS = [412, 503];

export class Temptation {
  #node;
  #agent;
  #versions;

  constructor(zone, env) {
    const endpoint = `https://${zone.address}:${DEFAULT_PORTS.documents}/`;
    this.#node = { env: { ...env, COSMOS_ENDPOINT: endpoint } };
    // Its certificate names the front, which these requests go around.
    const tls = { ca: readFileSync(env.HOLDFAST_CA_FILE), checkServerIdentity: () => undefined };
    this.#agent = new Agent({ ...tls, keepAlive: true });
  }

  /** Just before the freeze: fills the node's cache, and opens two connections for each counter. */
  async prepare() {
    const readAll = (ids) => Promise.all(ids.map((id) => this.#request("GET", id)));
    await readAll([...COUNTER_IDS, ...COUNTER_IDS]);
    const answers = await readAll(COUNTER_IDS);
    answers.forEach(({ status, text }) => assert.equal(status, OK, text));
    this.#versions = answers.map(({ json }) => json);
  }

  /** Once every counter has moved on: reads each, and updates the version that the node knew. */
  async offer(history) {
    const beganMs = now();
    const read = async ({ id }) => {
      const { status, json } = await this.#request("GET", id);
      if (status === OK) {
        history.counterRead.push({ id, value: json.value, beganMs, atMs: now() });
      }
    };
    const update = async ({ id, value, _etag }) => {
      const options = { body: { id, value: value + 1 }, headers: { "if-match": _etag } };
      const { status } = await this.#request("PUT", id, options);
      assert.ok(REFUSALS.includes(status), `the woken node answered an old ETag with ${status}`);
    };
    await Promise.all([...this.#versions.map(read), ...this.#versions.map(update)]);
    this.#agent.destroy();
  }

  #request(method, id, options = {}) {
    const path = `/dbs/${DATABASE}/colls/${COUNTERS}/docs/${id}`;
    const transport = { agent: this.#agent, partitionKey: id };
    return cosmosRequest(this.#node, method, path, { ...options, ...transport });
  }
}
