// A store with a synchronous standby fails over while it is a move's target, or its source.
import assert from "node:assert/strict";
import { it } from "node:test";
import { Postgres, sql } from "../support/postgres.js";
import { Server } from "../support/server.js";
import { eventually } from "../support/waiting.js";
import { buildGates, closeGate, openGates, untilHeldAtGate } from "./gates.js";
import { assertTidy, outcomeOf, report, Writers } from "./region.js";

// Of a namespace, of items and of events.
const SHARDS = "1,2,100";
const LIST_SLOTS = "SELECT slot_name FROM pg_replication_slots";

async function createPair() {
  const primary = await Postgres.create();
  const standby = await primary.createStandby();
  await sql(primary.url, "ALTER SYSTEM SET synchronous_standby_names = 'walreceiver'");
  await sql(primary.url, "SELECT pg_reload_conf()");
  const state = "SELECT sync_state FROM pg_stat_replication";
  await eventually("the standby to count", async () => (await sql(primary.url, state)) === "sync");
  const hosts = [primary, standby].map(({ url }) => new URL(url).host);
  return { primary, standby, url: primary.url.replace(hosts[0], hosts.join(",")) };
}

/** A node under load, whose second store is the pair. */
async function startRegion(t) {
  const [home, pair] = await Promise.all([Postgres.create(), createPair()]);
  const server = new Server({ storeUrl: home.url });
  t.after(async () => {
    await server.close();
    await Promise.all([home, pair.primary, pair.standby].map((each) => each.destroy()));
  });
  await server.start();
  server.moreStoreUrls = [pair.url];
  await server.restart();
  await Promise.all([home.url, pair.primary.url].map(buildGates));
  const writers = await Writers.open(server);
  writers.start();
  await writers.untilMore(10);
  return { home, ...pair, server, writers };
}

/** Fails the pair over while a move to `store` is held at a gate, and resolves to its outcome. */
async function failOverDuringMove({ home, primary, standby, server, writers }, store, gate) {
  const target = store === "1" ? home : primary;
  await closeGate(target.url, gate);
  const [{ move }] = await report(server, "shard", "move", SHARDS, "--to", store, "--no-wait");
  await untilHeldAtGate(target.url);
  await primary.crash();
  await standby.promote();
  await Promise.all([home.url, standby.url].map(openGates));
  const { stage } = await outcomeOf(server, move);
  await writers.untilMore(5);
  await assertTidy(server, [home.url, standby.url]);
  assert.deepEqual(await writers.audit(), []);
  return stage;
}

it("finishes a move on the standby of a target that fails after the decision", async (t) => {
  assert.equal(await failOverDuringMove(await startRegion(t), "2", "decided"), "switched");
});

it("undoes a move whose source fails over, and drops the old primary's slots", async (t) => {
  const region = await startRegion(t);
  await report(region.server, "shard", "move", SHARDS, "--to", "2");
  assert.equal(await failOverDuringMove(region, "1", "copying"), "undone");

  await region.primary.startAsStandby();
  await eventually("the slots to be dropped", () => /dropped the slots/.test(region.server.stderr));
  assert.equal(await sql(region.primary.url, LIST_SLOTS), "");
});
