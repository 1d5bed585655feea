// Measures the PostgreSQL engine on a throw-away server. docs/performance.md gives the method.
import { readFileSync } from "node:fs";
import { loadavg } from "node:os";
import { parseArgs } from "node:util";
import { createDatabase, Postgres, sql } from "../tests/integration/support/postgres.js";
import { output } from "../tests/integration/support/process.js";
import { BINARY, Server } from "../tests/integration/support/server.js";
import { sleep } from "../tests/integration/support/waiting.js";
import { createTable, INSERT, pgbench } from "./peers/postgresql.js";

const USAGE = `Usage: node scripts/bench-postgres.js [--seconds N] [--rounds N] [--clients N] WHAT

WHAT is one or more of:
  jsonb      indexed inserts, in turn with pgbench's into jsonb under each kind of GIN index
  growth     the size of the tables under steady queue traffic
  any other  that workload of \`holdfast bench\`

A run is ended after 15 minutes.`;

const SETTINGS = { shared_buffers: "2GB", max_wal_size: "8GB" };
// These are timed in a second pass, once the first has filled the cache.
const CACHED_WORKLOADS = ["read", "query"];
const GROWTH_SAMPLES = 12;
const SECOND_MS = 1000;
const MEGABYTE = 1024 * 1024;
const TICK_US = 10_000;
const CHILDREN_TIME_FIELDS = [15, 16];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { seconds: { type: "string" }, rounds: { type: "string" }, clients: { type: "string" } },
});
const { seconds = "60", rounds = "1", clients = "64" } = values;
const patience = { timeoutMs: Number(seconds) * SECOND_MS + 600_000 };

function print(what, figures) {
  console.log(`${what.padEnd(22)}${figures}  (load ${loadavg()[0].toFixed(1)})`);
}

/** Of the processes that this one and PostgreSQL have started, once those have ended. */
function processorTimeUs(postgres) {
  const ticks = [process.pid, postgres.pid].flatMap((pid) => {
    const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ");
    return CHILDREN_TIME_FIELDS.map((field) => Number(fields[field]));
  });
  return ticks.reduce((sum, each) => sum + each) * TICK_US;
}

/** Gives `use` an empty database, just after a checkpoint, and prints what it has measured. */
async function withDatabase(postgres, use) {
  const url = await createDatabase(postgres.url);
  await sql(url, "CHECKPOINT");
  const before = processorTimeUs(postgres);
  const { label, perSecond, count } = await use(url);
  await sql(postgres.url, `DROP DATABASE ${new URL(url).pathname.slice(1)} WITH (FORCE)`);
  const each = (processorTimeUs(postgres) - before) / count;
  print(label, `${Math.round(perSecond)} a second, ${each.toFixed(1)} µs of processor time each`);
}

function withServer(postgres, use) {
  return withDatabase(postgres, async (storeUrl) => {
    const server = await new Server({ storeUrl }).start();
    return use(server).finally(() => server.close());
  });
}

async function bench(server, workload) {
  const args = ["--data", server.data, "--seconds", seconds, "--clients", clients, "--json"];
  const passes = CACHED_WORKLOADS.includes(workload) ? [workload, workload] : [workload];
  const printed = await output(BINARY, ["bench", ...passes, ...args], patience);
  return { label: workload, ...JSON.parse(printed).at(-1) };
}

async function insertJsonb(url, operatorClass) {
  await createTable(url, operatorClass);
  const figures = await pgbench(["pgbench"], url, INSERT, { clients, seconds });
  return { label: `GIN, ${operatorClass}`, ...figures };
}

async function compareWithJsonb(postgres) {
  await withServer(postgres, (server) => bench(server, "insert"));
  for (const operatorClass of ["jsonb_ops", "jsonb_path_ops"]) {
    await withDatabase(postgres, (url) => insertJsonb(url, operatorClass));
  }
}

async function printSizes(server) {
  const sizes = `SELECT string_agg(name || ' ' || pg_total_relation_size('holdfast.' || name)
    / ${MEGABYTE} || ' MB', ', ') FROM unnest('{data,log,bodies,shards}'::text[]) AS name`;
  const interval = Number(seconds) / GROWTH_SAMPLES;
  for (let sample = 1; sample < GROWTH_SAMPLES; sample++) {
    await sleep(interval * SECOND_MS);
    print(`after ${Math.round(sample * interval)} s`, await sql(server.storeUrl, sizes));
  }
}

function measure(postgres, what) {
  if (what === "jsonb") {
    return compareWithJsonb(postgres);
  }
  return withServer(postgres, (server) =>
    what === "growth"
      ? Promise.all([bench(server, "queue"), printSizes(server)]).then(([result]) => result)
      : bench(server, what),
  );
}

if (positionals.length === 0) {
  console.error(USAGE);
  process.exit(2);
}
const postgres = await Postgres.create({ settings: SETTINGS });
try {
  for (let round = 0; round < Number(rounds); round++) {
    for (const what of positionals) {
      await measure(postgres, what);
    }
  }
} finally {
  await postgres.destroy();
}
