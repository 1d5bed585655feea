// Puts load on the layout of deploy/, strikes it with one fault after another, and audits it.
// main.js gives it its namespaces. Arguments: --short, and any names of faults to run alone.
import { join } from "node:path";
import { parseArgs } from "node:util";
import { Rehearsal } from "../../deploy/rehearsal.js";
import { BINARY } from "../integration/support/server.js";
import { SECOND_MS } from "../integration/support/times.js";
import { sleep } from "../integration/support/waiting.js";
import { audit } from "./audit.js";
import { Clients } from "./clients.js";
import { now } from "./clock.js";
import { Database } from "./database.js";
import { COUNTER_IDS, HUB, PARTITION_IDS } from "./entities.js";
import { FAULTS } from "./faults.js";
import { Network } from "./network.js";

const LIMIT_AFTER_NODE_MS = 5 * SECOND_MS;
const LIMIT_AFTER_POSTGRES_MS = 2 * SECOND_MS;
const PROBLEMS_SHOWN = 20;

// `calmMs` is how long service is watched after it has come back, in case it goes again.
const FULL_FORM = { isTimed: true, calmMs: 4 * SECOND_MS, layout: {} };
const SHORT_FORM = { isTimed: false, calmMs: 0, layout: { leaderSeconds: 7 } };

const { values, positionals } = parseArgs({
  options: { short: { type: "boolean" } },
  allowPositionals: true,
});
const form = values.short ? SHORT_FORM : FULL_FORM;
const problems = [];

const network = await Network.create();
const layout = { ...network.layout, ...form.layout, binary: BINARY };
const cluster = new Rehearsal(layout, (zone) => network.prefixOf(zone));

function chosenFaults() {
  if (positionals.length === 0) {
    return FAULTS.filter((fault) => form === FULL_FORM || !fault.isOnlyInFullForm);
  }
  return positionals.map((name) => {
    const fault = FAULTS.find((candidate) => candidate.name === name);
    if (!fault) {
      throw new Error(`the faults are: ${FAULTS.map((known) => known.name).join(", ")}`);
    }
    return fault;
  });
}

function seconds(ms) {
  return `${(ms / SECOND_MS).toFixed(1)} s`;
}

function judgeRecovery(fault, struckMs, { database, clients }) {
  const fromMs = fault.stopsPostgres ? database.recoveredAt(struckMs) : struckMs;
  const limitMs = fault.stopsPostgres ? LIMIT_AFTER_POSTGRES_MS : LIMIT_AFTER_NODE_MS;
  const stall = clients.lastStall(struckMs);
  if (fault.stopsPostgres) {
    console.log(`  PostgreSQL committed again after ${seconds(fromMs - struckMs)}`);
  }
  if (!stall) {
    console.log("  No client waited for as long as a second");
    return;
  }
  const took = seconds(stall.endMs - fromMs);
  console.log(`  Service was back ${took} after that, last for ${stall.strand}`);
  if (form.isTimed && stall.endMs - fromMs > limitMs) {
    problems.push(`${fault.title}: service took ${took}, and may take ${seconds(limitMs)}`);
  }
}

/** Resolves to PostgreSQL's {primary, standbys} once all is as it should be. */
async function awaitHealth({ clients }) {
  await cluster.wholePostgres();
  await cluster.healthyNodes();
  await sleep(form.calmMs);
  await clients.succeedAfter(now());
  return cluster.wholePostgres();
}

async function inflict(fault, parts) {
  const { database, clients } = parts;
  const roles = await awaitHealth(parts);
  console.log(fault.title);
  const { struckMs, repair } = await fault.strike({ ...parts, ...roles });
  const completeMs = now();
  await database.commitsAfter(completeMs);
  await clients.succeedAfter(completeMs);
  await sleep(form.calmMs);
  const lastMs = now();
  await database.commitsAfter(lastMs);
  await clients.succeedAfter(lastMs);
  judgeRecovery(fault, struckMs, parts);
  await repair();
}

function summarise({ incremented, inserted, sent, published, eventRead, failed }, { writers }) {
  const counts = new Map();
  failed.forEach(({ code }) => counts.set(code, (counts.get(code) ?? 0) + 1));
  const errors = [...counts].map(([code, count]) => `${code} ${count} times`);
  console.log(`Acknowledged: ${incremented.length} updates of ${COUNTER_IDS.length} counters, \
${inserted.length} documents, ${sent.length} messages, ${published.length} events
Read as they came: ${eventRead.length} events
Terms in which a node wrote to a shard: ${writers.length}
Errors that clients saw: ${errors.join(", ") || "none"}`);
}

async function drill() {
  const faults = chosenFaults();
  await cluster.start((step) => console.log(`Starting ${step}`));
  await cluster.command("hub", "create", HUB, "--partitions", String(PARTITION_IDS.length));
  const env = JSON.parse(await cluster.command("env", "--json"));
  const database = new Database(cluster);
  await database.recordWriters((await cluster.wholePostgres()).primary);
  const clients = new Clients(env, join(cluster.directory, "front", "clients.log"));
  const parts = { network, cluster, database, clients, env };
  for (const fault of faults) {
    await inflict(fault, parts);
  }

  const { primary } = await awaitHealth(parts);
  const end = { ...(await clients.finish()), writers: await database.writers(primary) };
  summarise(clients.history, end);
  problems.push(...audit(clients.history, end));
  for (const { name, node } of cluster.zones.filter((zone) => zone.node.unplannedEnds > 0)) {
    problems.push(`the node in zone ${name} ended by itself ${node.unplannedEnds} times`);
  }
}

process.on("SIGINT", () => {
  cluster.removeFiles();
  process.exit(1);
});

await drill().catch((error) => problems.unshift(error.stack));
if (problems.length > 0) {
  console.error(`The drill failed:\n${problems.slice(0, PROBLEMS_SHOWN).join("\n")}`);
  console.error(`Its logs are kept in ${cluster.directory}/*/*.log`);
  process.exit(1);
}
console.log("The drill passed: nothing was lost, and no former owner wrote");
await cluster.stop();
cluster.removeFiles();
// Its other processes end with the namespace.
process.exit(0);
