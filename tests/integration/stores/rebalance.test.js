// A region grows from one PostgreSQL to two, and what the commands say on the way.
import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { holdfastOnTerminal } from "../support/commands.js";
import { httpRequest } from "../support/http.js";
import { healthOf } from "../support/nodes.js";
import { Ledger, NO_FAULTS } from "../support/ledger.js";
import { createDatabase, Postgres, sql } from "../support/postgres.js";
import { newServer, Server, startServer } from "../support/server.js";
import { eventually } from "../support/waiting.js";
import { assertTidy, report, Writers } from "./region.js";

async function assertRefused(server, args, words) {
  const { status, stderr } = await server.command(...args);
  assert.ok(status > 0, stderr);
  assert.match(stderr, words);
  return stderr;
}

function nameOf(url) {
  return `${new URL(url).host}${new URL(url).pathname}`;
}

describe("a second store", () => {
  let clusters;
  before(async () => (clusters = await Promise.all([Postgres.create(), Postgres.create()])));
  after(() => Promise.all(clusters.map((cluster) => cluster.destroy())));
  const newDatabases = () => Promise.all(clusters.map(({ url }) => createDatabase(url)));

  it("takes shards of a container, a hub and queues under load, and no call fails", async (t) => {
    const urls = await newDatabases();
    const nodes = urls.map(() => new Server({ storeUrl: urls[0] }));
    t.after(() => Promise.all(nodes.map((node) => node.close())));
    const [first, second] = nodes;
    await first.start();
    await second.start();
    const writers = await Writers.open(second);
    writers.start();
    await writers.untilMore(30);
    await writers.stop();

    first.moreStoreUrls = [urls[1]];
    await first.restart();
    await assertRefused(first, ["rebalance"], /store 2, .* is missing from 1 of the nodes/);
    [second.storeUrl, second.moreStoreUrls] = [urls[1], [urls[0]]];
    await second.restart();
    const stores = await report(second, "shard", "stores");
    assert.deepEqual(stores.at(-1), {
      store: 2,
      name: nameOf(urls[1]),
      home: false,
      shards: 0,
      nodes: 2,
      nodesWithout: 0,
    });

    const ledger = await Ledger.open(first);
    writers.start();
    await writers.untilMore(5);
    writers.failures = [];
    await ledger.startLoad();
    await ledger.untilMore(ledger.completed);
    const planned = await report(first, "rebalance", "--dry-run");
    const holdings = planned.map(({ holds }) => holds);
    assert.deepEqual(holdings, ["items", "items", "events", "events"]);
    const [move] = await report(first, "rebalance");
    const shards = planned.map(({ shard }) => shard);
    assert.deepEqual([move.shards, move.stage, move.over], [shards, "switched", true]);
    const args = ["shard", "move", "1", "--to", nameOf(urls[1]), "--data", second.data];
    const onTerminal = await holdfastOnTerminal(args);
    assert.equal(onTerminal.status, 0, onTerminal.stdout);
    assert.match(onTerminal.stdout, /switched/);
    await writers.untilMore(10);
    await ledger.untilMore(ledger.completed);
    await ledger.stopLoad();

    assert.deepEqual(await writers.audit(), []);
    assert.deepEqual(writers.failures, []);
    assert.deepEqual(await ledger.audit(), NO_FAULTS);
    assert.deepEqual(await report(second, "rebalance"), []);
    const moved = (await report(first, "shard", "list")).filter(({ store }) => store === 2);
    assert.deepEqual(
      moved.map(({ shard }) => shard),
      [1, ...shards],
    );
    await assertTidy(first, urls);
    for (const node of nodes) {
      assert.doesNotMatch(node.stderr, /will reload/);
    }

    const forgetful = newServer(t, { storeUrl: urls[0] });
    await assert.rejects(forgetful.start(), ({ message }) => {
      assert.ok(message.includes(`${nameOf(urls[1])}, has shards and is missing`), message);
      return !urls.some((url) => message.includes(new URL(url).password));
    });
  });

  it("takes only its own shards with it when it goes down", async (t) => {
    const urls = await newDatabases();
    const server = await startServer(t, { storeUrl: urls[0] });
    server.moreStoreUrls = [urls[1]];
    await server.restart();
    const writers = await Writers.open(server);
    await report(server, "shard", "move", "100,101,102,103", "--to", "2");
    writers.start();
    await writers.untilMore(5);

    await clusters[1].crash();
    await eventually("events to fail", () => writers.failures.length > 0);
    await writers.untilMore(20, ["items", "messages"]);
    const node = await httpRequest(new URL("/health/node", server.env.HOLDFAST_URL));
    const stamp = await healthOf(server);
    await clusters[1].start();
    await writers.untilMore(5);
    assert.equal(node.status, 200, node.text);
    assert.deepEqual([stamp.status, stamp.json], [503, { status: "unhealthy", failing: "events" }]);
    await eventually("health", async () => (await healthOf(server)).status === 200);
    assert.deepEqual(
      writers.failures.filter((failure) => !failure.startsWith("events")),
      [],
    );
    assert.deepEqual(await writers.audit(), []);
  });

  it("refuses a move by naming what is wrong, and can be left out again", async (t) => {
    const plain = await Postgres.create({ settings: { wal_level: "replica" } });
    const [home, other] = [await createDatabase(plain.url), (await newDatabases())[0]];
    const server = await startServer(t, { storeUrl: home });
    t.after(() => plain.destroy());
    server.moreStoreUrls = [other];
    await server.restart();

    const move = (shard, store) => ["shard", "move", shard, "--to", store];
    await assertRefused(server, move("2", "2"), /was undone: .* needs wal_level = logical/);
    await assertRefused(server, move("77", "2"), /there is no shard 77/);
    await assertRefused(server, move("2,x", "2"), /by their numbers/);
    const refusal = await assertRefused(server, move("2", other), /no such store/);
    assert.ok(!refusal.includes(new URL(other).password));
    await assertRefused(server, ["shard", "move", "2"], /usage/);
    assert.deepEqual(await report(server, ...move("2", "1")), []);

    server.moreStoreUrls = [];
    await server.restart();
    assert.equal((await report(server, "shard", "stores")).length, 1);
  });

  it("names the privilege that a move lacks", async (t) => {
    const urls = await newDatabases();
    const modest = new URL(urls[1]);
    await sql(urls[1], `CREATE ROLE modest LOGIN PASSWORD '${modest.password}'`);
    await sql(urls[1], `ALTER DATABASE ${modest.pathname.slice(1)} OWNER TO modest`);
    modest.username = "modest";
    const server = await startServer(t, { storeUrl: urls[0] });
    server.moreStoreUrls = [modest.href];
    await server.restart();
    await assertRefused(server, ["rebalance"], /subscribe from .* to create subscriptions/);
    assert.equal((await report(server, "shard", "moves"))[0].stage, "undone");
  });

  it("is not for the embedded engine", async (t) => {
    const server = await startServer(t, { engine: "embedded" });
    await assertRefused(server, ["shard", "list"], /only a server with --store/);
  });
});
