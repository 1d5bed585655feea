// What the drill does to a healthy cluster. Each fault's `strike` gets the drill's parts and
// PostgreSQL's `primary` and `standbys`, and resolves to {struckMs, repair}.
import assert from "node:assert/strict";
import { sleep } from "../integration/support/waiting.js";
import { now } from "./clock.js";
import { Temptation } from "./temptation.js";

const DEFAULT_NAMESPACE_SHARD = 1;
const FIRST_ITEM_SHARD = 2;

// Long enough for what is on its way to arrive, and well short of making Patroni drop a standby.
const IN_FLIGHT_MS = 500;

async function ownerOf(cluster, shard) {
  const leases = JSON.parse(await cluster.command("cluster", "--json"));
  const { address } = leases.find((lease) => lease.shard === shard);
  return cluster.zones.find((zone) => address.startsWith(`${zone.address}:`));
}

async function killPrimary({ database, primary }) {
  const struckMs = now();
  await database.kill(primary);
  return { struckMs, repair: () => primary.patroni.start() };
}

async function killPrimaryWithCommitsWaiting({ database, clients, primary, standbys }) {
  const resumeStandbys = await database.pauseStandbys(standbys);
  const struckMs = now();
  await database.cancelOneWaitingCommit(primary);
  await sleep(IN_FLIGHT_MS);
  assert.deepEqual(clients.succeededAfter(struckMs), [], "acknowledged without a standby");
  await database.kill(primary);
  resumeStandbys();
  return { struckMs, repair: () => primary.patroni.start() };
}

async function signalOwner(cluster, signal) {
  const { node } = await ownerOf(cluster, DEFAULT_NAMESPACE_SHARD);
  const struckMs = now();
  await node.stop(signal);
  return { struckMs, repair: () => node.start() };
}

async function freezeOwner({ cluster, clients, env }) {
  const zone = await ownerOf(cluster, FIRST_ITEM_SHARD);
  const temptation = new Temptation(zone, env);
  await temptation.prepare();
  const struckMs = now();
  process.kill(zone.node.pid, "SIGSTOP");

  // By now the others serve all its shards, so its lease is over.
  async function repair() {
    const answered = temptation.offer(clients.history);
    await sleep(IN_FLIGHT_MS);
    process.kill(zone.node.pid, "SIGCONT");
    await answered;
  }
  return { struckMs, repair };
}

async function cutOff(network, { name }) {
  const struckMs = now();
  await network.cutOff(name);
  return { struckMs, repair: () => network.reconnect(name) };
}

/** A fault that `stopsPostgres` is timed from PostgreSQL's recovery, any other from its strike. */
export const FAULTS = [
  {
    name: "primary",
    title: "Kill the primary",
    stopsPostgres: true,
    strike: killPrimary,
  },
  {
    name: "waiting",
    title: "Kill it with the standbys paused and commits waiting",
    stopsPostgres: true,
    strike: killPrimaryWithCommitsWaiting,
  },
  {
    name: "node",
    title: "Kill the node that owns the queue",
    strike: ({ cluster }) => signalOwner(cluster, "SIGKILL"),
  },
  {
    name: "freeze",
    title: "Freeze an owner past its lease, and wake it",
    strike: freezeOwner,
  },
  {
    name: "zone",
    title: "Cut off the primary's zone",
    stopsPostgres: true,
    strike: ({ network, primary }) => cutOff(network, primary),
  },
  {
    name: "standby",
    title: "Cut off the synchronous standby's zone",
    stopsPostgres: true,
    isOnlyInFullForm: true,
    strike: ({ network, standbys }) => cutOff(network, standbys[0]),
  },
  {
    name: "upgrade",
    title: "Stop a node in good order",
    isOnlyInFullForm: true,
    strike: ({ cluster }) => signalOwner(cluster, "SIGTERM"),
  },
];
