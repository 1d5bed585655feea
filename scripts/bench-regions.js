// Measures replication between three regions on this machine. docs/performance.md gives the method.
import { readdirSync } from "node:fs";
import { Agent } from "node:http";
import { parseArgs } from "node:util";
import { cosmosRequest } from "../tests/integration/support/cosmos.js";
import { Child, output } from "../tests/integration/support/process.js";
import { BINARY } from "../tests/integration/support/server.js";
import { sleep } from "../tests/integration/support/waiting.js";
import { api, percentile, print, withAccount } from "./regions-on-cores.js";

const USAGE = `Usage: node scripts/bench-regions.js [--seconds N] [--rounds N] WHAT

WHAT is one or more of:
  latency    writes to a lone region, in turn with writes to one of three
  lag        how long after its answer a write can be read in another region
  catch-up   a region that was cut off, and one that joins, after writes at the top rate`;

const WRITES_PER_SECOND = 5000;
const LINK_DELAYS_MS = [0, 50];
const PROBERS = 4;
const PROBE_PAUSE_MS = 10;
const SECOND_MS = 1000;
const SERVICE_UNAVAILABLE = 503;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { seconds: { type: "string" }, rounds: { type: "string" } },
});
const { seconds = "10", rounds = "3" } = values;
const patience = { timeoutMs: Number(seconds) * SECOND_MS + 600_000 };
const agent = new Agent({ keepAlive: true });

/** It then runs only when nothing else wants its core. */
async function demote(server) {
  for (const thread of readdirSync(`/proc/${server.pid}/task`)) {
    await output("chrt", ["--idle", "--pid", "0", thread]).catch(() => {}); // It may have ended.
  }
}

function insertCommand(server, ...more) {
  return [BINARY, ["bench", "insert", "--data", server.data, "--json", ...more]];
}

async function insert(server, ...more) {
  const printed = await output(...insertCommand(server, "--seconds", seconds, ...more), patience);
  return JSON.parse(printed)[0];
}

// The peers stand for other machines, so they keep off the first region's disk and out of the way
// of the client that times it.
function timeWrites(peers, load) {
  return withAccount(peers, { inMemory: true }, async (account) => {
    await Promise.all(account.regions.slice(1).map(demote));
    return insert(account.first, ...load);
  });
}

async function latency() {
  const loads = { "one client": ["--clients", "1"], paced: ["--rate", `${WRITES_PER_SECOND}`] };
  for (const [name, load] of Object.entries(loads)) {
    const runs = { alone: [], "one of three": [] };
    for (let round = 0; round < Number(rounds); round++) {
      runs.alone.push(await timeWrites([], load));
      runs["one of three"].push(await timeWrites(["b", "c"], load));
    }
    for (const [setting, results] of Object.entries(runs)) {
      const median = (figure) =>
        percentile(
          results.map((result) => result[figure]),
          50,
        );
      const times = `p50 ${median("p50Ms").toFixed(3)} ms, p99 ${median("p99Ms").toFixed(2)} ms`;
      print(`${name}, ${setting}`, `${times}, ${Math.round(median("perSecond"))} a second`);
    }
  }
}

async function request(server, method, path, options) {
  const answer = await cosmosRequest(server, method, path, { ...options, agent });
  if (answer.status >= 400 && answer.status !== SERVICE_UNAVAILABLE) {
    throw new Error(`${method} ${path}: ${answer.text}`);
  }
  return answer;
}

/** Starts inserts that are to be killed, and so leave their items. Gives the path of those. */
async function startInserts(server, ...more) {
  const load = new Child(...insertCommand(server, "--seconds", "3600", ...more));
  await sleep(SECOND_MS);
  const [{ id }] = (await request(server, "GET", "/dbs")).json.Databases;
  return { load, database: id, items: `/dbs/${id}/colls/items/docs` };
}

/** Resolves to a function that waits until another region has that item. */
async function writeProbe(server, items, id) {
  const written = await request(server, "POST", items, { body: { id }, partitionKey: id });
  const headers = { "x-ms-session-token": written.headers["x-ms-session-token"] };
  return async (other) => {
    const read = () => request(other, "GET", `${items}/${id}`, { partitionKey: id, headers });
    while ((await read()).status === SERVICE_UNAVAILABLE) {
      await sleep(1);
    }
  };
}

/** Each sample includes a read's round trip. */
async function sampleLag([first, second], items, delayMs, prober) {
  const samples = [];
  const end = performance.now() + Number(seconds) * SECOND_MS;
  while (performance.now() < end) {
    const awaitIn = await writeProbe(first, items, `probe-${prober}-${samples.length}`);
    const answered = performance.now();
    await sleep(delayMs);
    await awaitIn(second);
    samples.push(performance.now() - answered - delayMs);
    await sleep(PROBE_PAUSE_MS);
  }
  return samples;
}

async function lag() {
  for (const delayMs of LINK_DELAYS_MS) {
    await withAccount(["b", "c"], {}, async ({ first, regions }) => {
      const { load, items } = await startInserts(first, "--rate", `${WRITES_PER_SECOND}`);
      await api(first, "POST", `/api/regions/a/delay?ms=${delayMs}`);
      const probers = Array.from({ length: PROBERS }, (_, prober) => prober);
      const sampling = probers.map((prober) => sampleLag(regions, items, delayMs, prober));
      const samples = (await Promise.all(sampling).finally(() => load.stop("SIGKILL"))).flat();
      const [p50, p99] = [50, 99].map((percent) => percentile(samples, percent).toFixed(1));
      print(`lag above ${delayMs} ms`, `p50 ${p50} ms, p99 ${p99} ms, ${samples.length} samples`);
    });
  }
}

async function secondsFor(work) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / SECOND_MS;
}

async function awaitActive(account, name) {
  const isActive = ({ region, state }) => region === name && state === "active";
  while (!(await api(account.first, "GET", "/api/regions")).some(isActive)) {
    await sleep(PROBE_PAUSE_MS);
  }
}

/** Gives the items' path, and a function that makes a rate of the time that they all took. */
async function fill(server) {
  const { load, database, items } = await startInserts(server);
  await sleep((Number(seconds) - 1) * SECOND_MS);
  await load.stop("SIGKILL");
  const query = ["query", `${database}/items`, "SELECT VALUE COUNT(1) FROM c", "--json"];
  const [count] = JSON.parse((await server.command(...query)).stdout);
  const rate = (took) => `${Math.round(count / took)} a second, ${count} in all`;
  print("writes at the top rate", rate(Number(seconds)));
  return { items, rate };
}

async function catchUp() {
  await withAccount(["b"], {}, async ({ regions: [first, second] }) => {
    await api(first, "POST", "/api/regions/b/isolate");
    const { items, rate } = await fill(first);
    const awaitIn = await writeProbe(first, items, "last");
    await api(first, "POST", "/api/regions/b/heal");
    print("catching up from the log", rate(await secondsFor(() => awaitIn(second))));
  });
  await withAccount([], {}, async (account) => {
    const { rate } = await fill(account.first);
    const joining = () => account.add("b").then(() => awaitActive(account, "b"));
    print("joining, by a copy", rate(await secondsFor(joining)));
  });
}

const BENCHMARKS = { latency, lag, "catch-up": catchUp };

if (positionals.length === 0 || positionals.some((name) => !(name in BENCHMARKS))) {
  console.error(USAGE);
  process.exit(2);
}
for (const name of positionals) {
  await BENCHMARKS[name]();
}
agent.destroy();
