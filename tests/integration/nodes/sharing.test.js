// What the nodes of a cluster have in common, and how soon each hears of a change.
import assert from "node:assert/strict";
import { it } from "node:test";
import tls from "node:tls";
import { amqpConnection, nextEvent, openSender } from "../support/amqp.js";
import { cosmosRequest, createContainer, itemsPath } from "../support/cosmos.js";
import { EXIT } from "../support/commands.js";
import { partitionCounts, producerClient, putHub } from "../support/events.js";
import { accessRule } from "../support/hub-administration.js";
import { QUERY_HEADERS } from "../support/items.js";
import { healthOf, isOwnedBy, leasesSeenBy, Nodes, untilSpread } from "../support/nodes.js";
import { LOOPBACK, NODE_PORT } from "../support/ports.js";
import { holdfast, startServer } from "../support/server.js";
import { exchange } from "../support/socket.js";

async function threeNodes(t) {
  const nodes = new Nodes(t);
  const all = [await nodes.add(), await nodes.add(), await nodes.add()];
  await untilSpread(all[0], all);
  return all;
}

it("nodes share shards, keys and an authority, and a gateway gets no shard", async (t) => {
  const nodes = new Nodes(t);
  const owners = [await nodes.add("--shards", "6"), await nodes.add(), await nodes.add()];
  const gateway = await nodes.add("--gateway");
  const leases = await untilSpread(gateway, owners);
  assert.equal(leases.filter(({ holds }) => holds === "items").length, 6);
  assert.ok(!leases.some((lease) => isOwnedBy(gateway, lease)));
  for (const node of nodes.all) {
    assert.deepEqual(node.ca, owners[0].ca);
    assert.equal(node.env.COSMOS_KEY, owners[0].env.COSMOS_KEY);
    assert.equal(node.env.HOLDFAST_KEY, owners[0].env.HOLDFAST_KEY);
    assert.equal((await healthOf(node)).json.status, "healthy");
  }
  await assert.rejects(nodes.add("--shards", "8"), /made with --shards 6, which cannot change/);
});

it("a rotated key is refused everywhere at once, and stays rotated", async (t) => {
  const all = await threeNodes(t);
  const statusesWith = (key) =>
    Promise.all(
      all.map(
        async (node) => (await cosmosRequest(node, "GET", "/dbs", { signing: { key } })).status,
      ),
    );
  let key = all[0].env.COSMOS_KEY;
  for (const node of all) {
    const { primary } = JSON.parse(
      (await node.command("keys", "rotate", "primary", "--yes", "--json")).stdout,
    );
    assert.deepEqual(await statusesWith(key), [401, 401, 401]);
    assert.deepEqual(await statusesWith(primary), [200, 200, 200]);
    key = primary;
  }
  await all[1].restart();
  assert.deepEqual(await statusesWith(key), [200, 200, 200]);
});

it("a change to the catalog holds on every node once it is answered", async (t) => {
  const all = await threeNodes(t);
  for (const [turn, node] of [...all, ...all].entries()) {
    const statuses = (method, path, options) =>
      Promise.all(
        all.map(async (each) => (await cosmosRequest(each, method, path, options)).status),
      );
    const container = await createContainer(node);
    const upsert = {
      body: { id: "a", pk: "p" },
      partitionKey: "p",
      headers: { "x-ms-documentdb-is-upsert": "true" },
    };
    assert.deepEqual(
      (await statuses("POST", itemsPath(container), upsert)).sort(),
      [200, 200, 201],
    );
    await cosmosRequest(all[(turn + 1) % all.length], "DELETE", `/${container.url}`);
    assert.deepEqual(await statuses("POST", itemsPath(container), upsert), [404, 404, 404]);
  }
});

it("a query on any node sees each write made through another", async (t) => {
  const all = await threeNodes(t);
  const path = itemsPath(await createContainer(all[0]));
  for (let n = 0; n < 150; n++) {
    const id = `item-${n % 40}`;
    const headers = { "x-ms-documentdb-is-upsert": "true" };
    await cosmosRequest(all[n % 3], "POST", path, {
      body: { id, pk: id, n },
      partitionKey: id,
      headers,
    });
    const body = { query: `SELECT VALUE c.n FROM c WHERE c.n IN (${n}, ${n - 40})` };
    const { json } = await cosmosRequest(all[(n + 1) % 3], "POST", path, {
      body,
      headers: { ...QUERY_HEADERS, "x-ms-documentdb-query-enablecrosspartition": "true" },
    });
    assert.deepEqual(json.Documents, [n]);
  }
});

it("a hub, and its keys, are known everywhere once they are answered", async (t) => {
  const all = await threeNodes(t);
  const password = "a-key-that-is-long-enough-for-a-hub-s-rule";
  await putHub(all[1], "h", { AuthorizationRules: accessRule("own", password, ["Send"]) });
  const senders = [];
  for (const node of all) {
    const producer = producerClient(node, "h");
    for (const partitionId of await producer.getPartitionIds()) {
      await producer.sendBatch([{ body: 1 }], { partitionId });
    }
    senders.push(await openSender(await amqpConnection(node, { username: "own", password }), "h"));
  }
  await putHub(all[2], "h", {}, { replaces: true });
  for (const sender of senders) {
    sender.send({ body: "too late" });
    await nextEvent(sender, "sender_error");
    assert.equal(sender.error.condition, "amqp:unauthorized-access");
  }
  assert.deepEqual(await partitionCounts(producerClient(all[0], "h")), [3, 3, 3, 3]);
});

it("the port between nodes takes nothing from those without the secret", async (t) => {
  const nodes = new Nodes(t);
  const first = await nodes.add();
  const port = NODE_PORT + first.portOffset;
  assert.doesNotMatch(await exchange(port, "GET / HTTP/1.1\r\n\r\n"), /HTTP/);
  const guess = () => ({ identity: "holdfast", psk: Buffer.alloc(32) });
  for (const options of [{}, { pskCallback: guess, ciphers: "TLS_AES_128_GCM_SHA256" }]) {
    const socket = tls.connect({ port, host: LOOPBACK, rejectUnauthorized: false, ...options });
    await assert.rejects(nextEvent(socket, "secureConnect"), /alert|disconnected|ECONNRESET/);
  }
  await untilSpread(first, [first, await nodes.add()]);
  assert.ok((await leasesSeenBy(first)).length > 0);
});

it("a cluster's options and command say that they need --store", async (t) => {
  for (const option of [["--gateway"], ["--shards", "4"], ["--node-address", "a"]]) {
    const { status, stderr } = await holdfast(["serve", "--emulator", ...option]);
    assert.equal(status, EXIT.usage);
    assert.match(stderr, /is for a cluster, and needs --store/);
  }
  const server = await startServer(t, { engine: "embedded" });
  assert.match((await server.command("cluster")).stderr, /not in a cluster/);
  assert.equal((await healthOf(server)).status, 200);
});
