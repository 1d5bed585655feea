// Measures reports on a throw-away server, beside PostgreSQL. docs/performance.md gives the method.
import assert from "node:assert/strict";
import { appendFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { jsonLines, nameOf } from "../tests/integration/support/commands.js";
import { createContainer } from "../tests/integration/support/cosmos.js";
import { createDatabase, Postgres, sql } from "../tests/integration/support/postgres.js";
import { output, temporaryDirectory } from "../tests/integration/support/process.js";
import { startCommand, startFollower, tableOf } from "../tests/integration/support/reports.js";
import { BINARY, Server } from "../tests/integration/support/server.js";
import { sleep } from "../tests/integration/support/waiting.js";
import { MEGABYTE, PATIENCE, print, SETTLING_MS, writeProducts } from "./products.js";

const POSTGRES_SETTINGS = { shared_buffers: "3GB", work_mem: "256MB", max_wal_size: "8GB" };
const RUNS = 7;
const WRITES = 20;
const READS = ["--items", "20000", "--rate", "5000", "--clients", "8", "--seconds", "3"];
const READ_RUNS = 3;
const BACKGROUND_WRITE_PAUSE_MS = 10;
const SECOND_MS = 1000;

const { values } = parseArgs({
  options: { items: { type: "string" }, engine: { type: "string" } },
});
const itemCount = Number(values.items ?? 2_000_000);

const OVER_JSONB = `SELECT document ->> 'category', count(*), sum((document -> 'price')::bigint)
  FROM items WHERE (document -> 'rating')::int > 0 GROUP BY 1 ORDER BY 3, 1`;
const GROUPED = `SELECT category, count(*), sum(price)
  FROM ITEMS WHERE rating > 0 GROUP BY 1 ORDER BY 3, 1`;

async function timed(action) {
  const startMs = performance.now();
  const result = await action();
  return { ms: performance.now() - startMs, result };
}

/** Prints the times of `count` runs, and resolves to the median run. */
async function measure(what, count, action) {
  const runs = [];
  while (runs.length < count) {
    runs.push(await timed(action));
  }
  runs.sort((a, b) => a.ms - b.ms);
  const median = runs[Math.floor(count / 2)];
  print(what, `median ${median.ms.toFixed(0)} ms, longest ${runs.at(-1).ms.toFixed(0)} ms`);
  return median;
}

class Shop {
  #writes = 0;

  constructor(server, container) {
    this.server = server;
    this.container = container;
  }

  async command(...args) {
    const place = ["--data", this.server.data, "--json"];
    return JSON.parse(await output(BINARY, [...args, ...place], PATIENCE));
  }

  report(query, ...args) {
    return this.command("report", query.replace("ITEMS", tableOf(this.container)), ...args);
  }

  /** Replaces one of a few items, and resolves to the revision that it now has. */
  async write() {
    const revision = ++this.#writes;
    await this.container.items.upsert({ id: `written ${revision % WRITES}`, revision });
    return revision;
  }

  async writeUntilReported(...args) {
    const revision = await this.write();
    const newest = () => this.report("SELECT max(revision) AS revision FROM ITEMS", ...args);
    while ((await newest())[0].revision < revision) {
      assert.ok(args.includes("--as-is"), "a report that caught up lacks a write");
    }
  }

  /** Times point reads while each chore is done again and again. */
  async readsBeside(what, ...chores) {
    let isReading = true;
    const repeat = async (chore) => {
      while (isReading) {
        await chore();
      }
    };
    const busy = Promise.all(chores.map(repeat));
    const runs = [];
    while (runs.length < READ_RUNS) {
      runs.push(...(await this.command("bench", "read", ...READS)));
    }
    isReading = false;
    await busy;
    const tails = runs.map(({ p99Ms }) => p99Ms).sort((a, b) => a - b);
    print(`reads ${what}`, `p99 of each run ${tails.join(", ")} ms`);
  }
}

async function load(shop, url) {
  const file = join(temporaryDirectory(), "items.jsonl");
  const keep = (products) => appendFileSync(file, jsonLines(products));
  await writeProducts(shop.server, shop.container, itemCount, keep);
  const statements = [
    "CREATE UNLOGGED TABLE items (document jsonb)",
    `\\copy items FROM '${file}'`,
    "VACUUM ANALYZE items",
  ];
  const commands = statements.flatMap((statement) => ["--command", statement]);
  await output("psql", ["--no-psqlrc", ...commands, url], PATIENCE);
  rmSync(file);
  await output("sync", [], PATIENCE);
  await sleep(SETTLING_MS);
}

async function measureFirstCopy(shop) {
  const { ms, result } = await timed(() => shop.command("copies", "add", nameOf(shop.container)));
  const megabytes = Math.round(result[0].bytes / MEGABYTE);
  print(
    `first copy of ${result[0].items} items`,
    `${(ms / SECOND_MS).toFixed(1)} s, ${megabytes} MB`,
  );
}

async function compareWithJsonb(shop, url) {
  const theirs = await measure("grouped, PostgreSQL over jsonb", RUNS, () => sql(url, OVER_JSONB));
  const ours = await measure("grouped, holdfast report", RUNS, () => shop.report(GROUPED));
  assert.equal(ours.result.map((row) => Object.values(row).join("|")).join("\n"), theirs.result);
  print("times as fast", (theirs.ms / ours.ms).toFixed(1));
  await measure("SELECT 1, holdfast report", RUNS, () => shop.report("SELECT 1"));
}

async function measureFreshness(shop) {
  await measure("a write, until a report has it", WRITES, () => shop.writeUntilReported());
  const follower = await startFollower(shop.server);
  await measure("the same by a follower, --as-is", WRITES, () =>
    shop.writeUntilReported("--as-is"),
  );
  await follower.stop("SIGTERM");
}

async function measureReads(shop) {
  const write = () => shop.write().then(() => sleep(BACKGROUND_WRITE_PAUSE_MS));
  const report = () => shop.report(GROUPED);
  await shop.readsBeside("alone");
  await shop.readsBeside("beside reports", report);

  const place = ["--copies", temporaryDirectory()];
  const copier = startCommand(shop.server, "copies", "add", nameOf(shop.container), ...place);
  await shop.readsBeside("beside a first copy");
  const { signal } = await copier.stop("SIGTERM");
  if (!signal) {
    console.log("That copy ended before the reads did; use more --items.");
  }

  await shop.readsBeside("beside writes", write);
  const follower = await startFollower(shop.server);
  await shop.readsBeside("beside writes and a follower", write);
  await shop.readsBeside("beside writes, a follower and reports", write, report);
  await follower.stop("SIGTERM");
  await shop.readsBeside("alone again");
}

const postgres = await Postgres.create({ settings: POSTGRES_SETTINGS });
const server = await new Server({ engine: values.engine }).start();
try {
  const url = await createDatabase(postgres.url);
  const shop = new Shop(server, await createContainer(server, { partitionKey: "/id" }));
  const { ms } = await timed(() => load(shop, url));
  print("loading both", `${(ms / SECOND_MS).toFixed(0)} s`);
  await measureFirstCopy(shop);
  await compareWithJsonb(shop, url);
  await measureFreshness(shop);
  await measureReads(shop);
} finally {
  await server.close();
  await postgres.destroy();
}
