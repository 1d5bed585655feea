// Runs one suite on one system, and prints each run's figures as JSON.
// Usage: node scripts/peers/run.js SYSTEM SUITE CORES SECONDS
import { startHoldfast } from "./holdfast.js";
import { CORES } from "./machine.js";
import { startPostgresql } from "./postgresql.js";
import { startRabbitmq } from "./rabbitmq.js";
import { SUITES } from "./suites.js";

const SYSTEMS = { holdfast: startHoldfast, postgresql: startPostgresql, rabbitmq: startRabbitmq };

const [name, suiteName, cores, seconds] = process.argv.slice(2);
const suite = SUITES[suiteName];
const system = await SYSTEMS[name](CORES[cores]);
try {
  if (suite.needsProducts) {
    await system.store();
  }
  const figures = {};
  for (const [run, { work, clients, share = 1, peerRun }] of Object.entries(suite.runs)) {
    const load = { clients, seconds: Math.ceil(seconds * share) };
    const standsIn = peerRun && name === suite.peer;
    figures[run] = standsIn ? figures[peerRun] : await system.measure(work, load);
  }
  console.log(JSON.stringify(figures));
} finally {
  await system.close();
}
