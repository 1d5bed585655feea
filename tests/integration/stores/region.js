// A region of several nodes and stores, with a load whose acknowledgements can be audited.
import assert from "node:assert/strict";
import { createContainer } from "../support/cosmos.js";
import { partitionCounts, producerClient, read } from "../support/events.js";
import { createHub } from "../support/hub-administration.js";
import { sql } from "../support/postgres.js";
import { bodies, openQueue, peekAll } from "../support/servicebus.js";
import { eventually, sleep } from "../support/waiting.js";

const PARTITIONS = 4;
const PARTITION_KEYS = 50;
const PAUSE_MS = 10;

/** Runs a command with --json that must succeed, and resolves to what it printed. */
export async function report(server, ...args) {
  const { status, stdout, stderr } = await server.command(...args, "--json");
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

/** Resolves to a move once it is over. */
export function outcomeOf(server, move) {
  return eventually("the move to end", async () => {
    const { status, stdout } = await server.command("shard", "moves", "--json");
    return status === 0 && JSON.parse(stdout).find((each) => each.move === move && each.over);
  });
}

/** Each store has rows of its own shards and no others, and nothing that a move made. */
export async function assertTidy(server, urls) {
  const places = await report(server, "shard", "list");
  for (const [index, url] of urls.entries()) {
    const own = places.filter(({ store }) => store === index + 1).map(({ shard }) => shard);
    const tables = ["data", "log", "index", "bodies"].map((name) => `TABLE holdfast.${name}`);
    const leftovers = `
      SELECT 'row ' || encode(key, 'hex') FROM (${tables.join(" UNION ALL ")}) AS rows
        WHERE substring(key FOR 4) NOT IN (SELECT int4send(unnest('{${own}}'::int[])))
      UNION ALL SELECT 'publication ' || pubname FROM pg_publication
      UNION ALL SELECT 'subscription ' || subname FROM pg_subscription
      UNION ALL SELECT 'slot ' || slot_name FROM pg_replication_slots LIMIT 5`;
    assert.equal(await sql(url, leftovers), "");
  }
}

/** Writes rising numbers as items, messages and events, and keeps those that are acknowledged. */
export class Writers {
  acknowledged = { items: [], messages: [], events: [] };
  failures = [];

  #server;
  #container;
  #receiver;
  #hub;
  #producer;
  #steps;
  #next = 0;
  #running = false;
  #loops = [];

  static async open(server) {
    const writers = new Writers();
    await writers.#connect(server);
    return writers;
  }

  start() {
    this.#running = true;
    this.#loops = Object.keys(this.#steps).map((kind) => this.#repeat(kind));
  }

  async stop() {
    this.#running = false;
    await Promise.all(this.#loops);
  }

  /** Resolves once `count` more of each kind have been acknowledged. */
  async untilMore(count, kinds = Object.keys(this.acknowledged)) {
    const lists = kinds.map((kind) => this.acknowledged[kind]);
    const goals = lists.map(({ length }) => length + count);
    await eventually("progress", () => lists.every(({ length }, i) => length >= goals[i]));
  }

  /** Stops, reads everything back, and resolves to the numbers that are missing. */
  async audit() {
    await this.stop();
    const query = "SELECT VALUE c.number FROM c WHERE c.number >= 0 ORDER BY c.number";
    const found = {
      items: (await this.#container.items.query(query).fetchAll()).resources,
      messages: bodies(await peekAll(this.#receiver)),
      events: await this.#readEvents(),
    };
    return Object.entries(this.acknowledged).flatMap(([kind, numbers]) => {
      const present = new Set(found[kind]);
      return numbers.filter((number) => !present.has(number)).map((number) => `${kind} ${number}`);
    });
  }

  async #connect(server) {
    const container = await createContainer(server);
    const { sender, receiver } = await openQueue(server);
    this.#server = server;
    this.#container = container;
    this.#receiver = receiver;
    this.#hub = await createHub(server, { PartitionCount: PARTITIONS });
    this.#producer = producerClient(server, this.#hub);
    server.beforeClose(() => this.stop());
    this.#steps = {
      items: (number) =>
        container.items.create({ id: `n${number}`, pk: `${number % PARTITION_KEYS}`, number }),
      messages: (body) => sender.sendMessages({ body }),
      events: (body) =>
        this.#producer.sendBatch([{ body }], { partitionId: `${body % PARTITIONS}` }),
    };
  }

  async #repeat(kind) {
    while (this.#running) {
      const number = this.#next++;
      await this.#steps[kind](number).then(
        () => this.acknowledged[kind].push(number),
        (error) => this.failures.push(`${kind}: ${error}`),
      );
      await sleep(PAUSE_MS);
    }
  }

  async #readEvents() {
    const counts = await partitionCounts(this.#producer);
    const partitions = counts.map((count, id) => read(this.#server, this.#hub, id, count));
    return bodies((await Promise.all(partitions)).flat());
  }
}
