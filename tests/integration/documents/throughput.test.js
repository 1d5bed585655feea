// Request charges, offers and throttling.
import assert from "node:assert/strict";
import { it } from "node:test";
import { cosmosClient, cosmosRequest, createContainer, itemsPath } from "../support/cosmos.js";
import {
  BATCH_HEADERS,
  BULK_HEADERS,
  containerWith,
  creation,
  FEED_HEADERS,
  ifMatch,
  keyRangesOf,
  QUERY_HEADERS,
  times,
} from "../support/items.js";
import { uniqueName } from "../support/names.js";
import { describeOnEachEngine } from "../support/server.js";
import { KIB } from "../support/sizes.js";

const UNINDEXED = { indexingPolicy: { indexingMode: "none" } };
const CHARGE = "x-ms-request-charge";

// Indexing these costs 1600 units, which is four seconds of the least throughput.
const COSTLY_VALUES = times(8000, (n) => n);

function itemOfSize(id, size) {
  const item = { id, pk: "p", text: "" };
  return { ...item, text: "x".repeat(size - JSON.stringify(item).length) };
}

async function offerOf(owner) {
  return (await owner.readOffer()).resource;
}

describeOnEachEngine("request charges", (server) => {
  it("are Azure's for reading and writing 1 KB and 100 KB", async () => {
    const container = await createContainer(server, UNINDEXED);
    for (const [size, read, insert] of [
      [KIB, 1, 5.5],
      [100 * KIB, 10, 55],
    ]) {
      const { item, requestCharge } = await container.items.create(itemOfSize(`${size}`, size));
      assert.equal(requestCharge, insert);
      assert.equal((await item.read()).requestCharge, read);
      assert.equal((await item.replace(itemOfSize(item.id, size))).requestCharge, 2 * insert);
    }
  });

  it("grow with the paths that a write indexes", async () => {
    const wide = { id: "a", pk: "p", wide: Object.fromEntries(times(20, (n) => [`p${n}`, n])) };
    const chargeUnder = async (definition) =>
      (await (await createContainer(server, definition)).items.create(wide)).requestCharge;
    const indexingPolicy = {
      includedPaths: [{ path: "/*" }],
      excludedPaths: [{ path: "/wide/*" }],
    };
    const added = (await chargeUnder({})) - (await chargeUnder({ indexingPolicy }));
    assert.equal(added.toFixed(2), "4.00");
  });

  it("are the same alone, in a batch and in bulk", async () => {
    const { items } = await createContainer(server);
    const body = (id) => itemOfSize(id, 5 * KIB);
    const { requestCharge } = await items.create(body("a"));
    const [inBulk] = await items.bulk([creation(body("b"))]);
    const { result, headers } = await items.batch([body("c"), body("d")].map(creation), "p");
    assert.deepEqual(
      [inBulk.requestCharge, result[0].requestCharge],
      [requestCharge, requestCharge],
    );
    assert.equal(Number(headers[CHARGE]), 2 * requestCharge);
  });

  it("are lower for an indexed query than for a scan, and the same each time", async () => {
    const { items } = await containerWith(
      server,
      times(200, (n) => ({ id: `${n}`, pk: n, n })),
    );
    const chargeFor = async (condition) =>
      (await items.query(`SELECT * FROM c WHERE ${condition}`).fetchAll()).requestCharge;
    const indexed = await chargeFor("c.n = 7");
    assert.ok(indexed > 1 && 2 * indexed < (await chargeFor("c.n * 2 = 14")));
    assert.equal(await chargeFor("c.n = 7"), indexed);
  });

  it("are on every reply, failures included", async () => {
    const container = await containerWith(server, [{ id: "a", pk: "p" }]);
    const path = itemsPath(container);
    for (const [status, method, target, options] of [
      [200, "GET", "/dbs"],
      [200, "GET", `/${container.url}`],
      [200, "GET", path],
      [200, "GET", path, { headers: FEED_HEADERS }],
      [304, "GET", path, { headers: { ...FEED_HEADERS, "if-none-match": "*" } }],
      [404, "GET", `${path}/missing`],
      [409, "POST", path, { body: { id: "a", pk: "p" } }],
      [400, "POST", path, { body: { pk: "p" } }],
      [207, "POST", path, { body: [creation({ pk: "p" })], headers: BATCH_HEADERS }],
      [400, "POST", path, { body: { query: "SELECT" }, headers: QUERY_HEADERS }],
      [204, "DELETE", `${path}/a`],
    ]) {
      const reply = await cosmosRequest(server, method, target, { partitionKey: "p", ...options });
      assert.equal(reply.status, status);
      assert.ok(Number(reply.headers[CHARGE]) >= 1, `${method} ${target} gave ${status}`);
    }
  });
});

describeOnEachEngine("offers", (server) => {
  function replaceOffer(offer, content, options) {
    return cosmosClient(server)
      .offer(offer.id)
      .replace({ ...offer, content }, options);
  }

  it("exist only where throughput was given", async () => {
    const container = await createContainer(server);
    assert.equal(await offerOf(container), undefined);
    assert.equal(await offerOf(container.database), undefined);
  });

  it("are read and replaced, last over a restart, and go with their container", async () => {
    const container = await createContainer(server, { throughput: 400 });
    const offer = await offerOf(container);
    assert.deepEqual(offer.content, { offerThroughput: 400 });
    await replaceOffer(offer, { offerThroughput: 900 }, ifMatch(offer._etag));
    await assert.rejects(replaceOffer(offer, offer.content, ifMatch(offer._etag)), { code: 412 });
    await container.replace((await container.read()).resource);

    await server.restart();

    const read = () => cosmosClient(server).offer(offer.id).read();
    assert.deepEqual((await read()).resource.content, { offerThroughput: 900 });
    await container.delete();
    await assert.rejects(read(), { code: 404 });
  });

  it("scale automatically up to a maximum", async () => {
    const container = await createContainer(server, { maxThroughput: 4000 });
    const offer = await offerOf(container);
    const contentFor = (maxThroughput) => ({
      offerThroughput: maxThroughput / 10,
      offerAutopilotSettings: { maxThroughput },
    });
    assert.deepEqual(offer.content, contentFor(4000));
    await replaceOffer(offer, {
      ...offer.content,
      offerAutopilotSettings: { maxThroughput: 6000 },
    });
    assert.deepEqual((await offerOf(container)).content, contentFor(6000));
    const manual = replaceOffer(offer, { offerThroughput: 500 });
    await assert.rejects(manual, { code: 501, message: /manual and autoscale/ });
  });

  it("refuse amounts that Azure does", async () => {
    for (const amount of [{ throughput: 300 }, { throughput: 450 }, { maxThroughput: 1500 }]) {
      await assert.rejects(createContainer(server, amount), { code: 400 });
    }
    const offer = await offerOf(await createContainer(server, { throughput: 400 }));
    await assert.rejects(replaceOffer(offer, { offerThroughput: 300 }), { code: 400 });
  });

  it("give a range for each 10,000 units", async () => {
    for (const amount of [{ throughput: 200_000 }, { maxThroughput: 191_000 }]) {
      assert.equal((await keyRangesOf(await createContainer(server, amount))).length, 20);
    }
  });
});

describeOnEachEngine(
  "throttling",
  (server) => {
    function overspend(container) {
      return container.items.create({ id: "costly", pk: "p", values: COSTLY_VALUES });
    }

    function read(container) {
      return cosmosRequest(server, "GET", `${itemsPath(container)}/a`, { partitionKey: "p" });
    }

    it("refuses every kind of work on items, and the SDK waits and succeeds", async () => {
      const container = await createContainer(server, { throughput: 400 });
      const path = itemsPath(container);
      const body = { id: "a", pk: "p" };
      const send = ([method, target, options]) =>
        cosmosRequest(server, method, target, { partitionKey: "p", ...options });
      await overspend(container);
      const replies = await Promise.all(
        [
          ["GET", `${path}/a`],
          ["POST", path, { body }],
          ["POST", path, { body: [creation(body)], headers: BATCH_HEADERS }],
          ["POST", path, { body: [creation(body)], headers: BULK_HEADERS }],
          ["POST", path, { body: { query: "SELECT * FROM c" }, headers: QUERY_HEADERS }],
          ["GET", path, { headers: FEED_HEADERS }],
        ].map(send),
      );
      for (const { status, headers } of replies) {
        assert.deepEqual([status, headers["x-ms-substatus"], headers[CHARGE]], [429, "3200", "0"]);
        assert.ok(Number(headers["x-ms-retry-after-ms"]) > 0);
      }
      assert.equal((await send(["GET", `/${container.url}`])).status, 200);

      assert.equal((await container.items.create(body)).statusCode, 201);
    });

    it("holds up the SDK's bulk executor, which then loses nothing", async () => {
      const container = await createContainer(server, { throughput: 400 });
      await overspend(container);
      const operationFor = (pk) => ({ ...creation({ id: "a", pk }), partitionKey: pk });
      const results = await container.items.executeBulkOperations(times(5, operationFor));
      assert.deepEqual(
        results.map(({ response }) => response?.statusCode),
        Array(5).fill(201),
      );
    });

    it("is shared by a database's containers, except those with their own", async () => {
      const definition = { id: uniqueName("shared"), throughput: 400 };
      const { database } = await cosmosClient(server).databases.create(definition);
      const create = async (id, throughput) =>
        (await database.containers.create({ id, partitionKey: "/pk", throughput })).container;
      const [spender, neighbour, own] = [
        await create("a"),
        await create("b"),
        await create("c", 400),
      ];
      assert.equal((await offerOf(database)).content.offerThroughput, 400);
      assert.equal(await offerOf(spender), undefined);

      await overspend(spender);
      assert.deepEqual([(await read(neighbour)).status, (await read(own)).status], [429, 404]);
    });

    it("outlasts a change of the container's settings", async () => {
      const container = await createContainer(server, { throughput: 400 });
      const { resource } = await container.read();
      await overspend(container);
      await container.replace(resource);
      assert.equal((await read(container)).status, 429);
    });

    it("never happens without provisioned throughput", async () => {
      const container = await createContainer(server);
      await overspend(container);
      assert.equal((await read(container)).status, 404);
    });
  },
  { concurrency: true },
);
