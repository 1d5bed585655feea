// Items lie in the key ranges where the SDK's own hashing expects them.
import assert from "node:assert/strict";
import { it } from "node:test";
import { cosmosRequest, createContainer, itemsPath } from "../support/cosmos.js";
import {
  containerWith,
  creation,
  HIERARCHICAL_KEY,
  keyRangesOf,
  measure,
  rowsOf,
  sortedIds,
  statusesOf,
  times,
} from "../support/items.js";
import { describeOnEachEngine, describeWithServer } from "../support/server.js";

// The SDK does not export this, though it routes bulk requests by it.
const SDK = "../../../node_modules/@azure/cosmos/dist/esm";
const { hashPartitionKey } = await import(`${SDK}/utils/hashing/hash.js`);

const DEFAULT_RANGES = { embedded: 1, postgresql: 16, gateway: 16 };

const ODD_KEYS = ["1", 1, -1, 0, 1.5, 1e300, "", "null", null, true, false, "é😀", "x".repeat(200)];
const KEYS = [...ODD_KEYS, ...times(30, (n) => `key-${n}`), ...times(30, (n) => n + 2)];

const SCHEMES = {
  "hash v1": { paths: ["/tenant"], kind: "Hash" },
  "hash v2": { paths: ["/tenant"], kind: "Hash", version: 2 },
  hierarchical: HIERARCHICAL_KEY,
};

describeOnEachEngine("partitions", (server) => {
  it("have the engine's number of ranges", async () => {
    const ranges = await keyRangesOf(await createContainer(server));
    assert.equal(ranges.length, DEFAULT_RANGES[server.engine]);
  });

  for (const [name, partitionKey] of Object.entries(SCHEMES)) {
    it(`keep keys of different types apart in queries, with ${name}`, async () => {
      const items = ODD_KEYS.map((tenant, n) => ({ id: "same", tenant, user: "u", n }));
      const missing = { id: "same", user: "u", n: -1 };
      const container = await containerWith(server, [...items, missing], { partitionKey });
      const select = "SELECT VALUE c.n FROM c";
      for (const { tenant: value, n } of items) {
        const query = `${select} WHERE c.tenant = @key`;
        const parameters = [{ name: "@key", value }];
        assert.deepEqual(await rowsOf(container, { query, parameters }), [n]);
        assert.deepEqual(await rowsOf(container, select, { partitionKey: [value] }), [n]);
      }
      assert.deepEqual(await rowsOf(container, select, { partitionKey: [{}] }), [missing.n]);
      const contradiction = `${select} WHERE c.tenant = '1'`;
      assert.deepEqual(await rowsOf(container, contradiction, { partitionKey: [1] }), []);
    });
  }

  it("are read by the first levels of a hierarchical key", async () => {
    const items = times(60, (n) => ({ id: `item-${n}`, tenant: n % 4, user: n % 3, n }));
    const indexingPolicy = { indexingMode: "none" };
    const definition = { partitionKey: HIERARCHICAL_KEY, indexingPolicy };
    const container = await containerWith(server, items, definition);
    const ofTenant = items.filter(({ tenant }) => tenant === 1);
    const ofUser = ofTenant.filter(({ user }) => user === 2);
    for (const [filter, partitionKey, expected] of [
      ["", [1], ofTenant],
      ["WHERE c.tenant = 1", undefined, ofTenant],
      ["", [1, 2], ofUser],
      ["WHERE c.user = 2", [1], ofUser],
      ["WHERE c.user = 2 AND c.tenant = 1", undefined, ofUser],
    ]) {
      const found = await measure(container, `SELECT c.id FROM c ${filter}`, { partitionKey });
      assert.deepEqual(sortedIds(found.rows), sortedIds(expected));
      assert.equal(found.retrieved, expected.length);
    }
    await assert.rejects(container.item("item-1", [1]).read(), { code: 400 });
    await assert.rejects(rowsOf(container, "SELECT * FROM c", { partitionKey: [1, 2, 3] }), {
      code: 400,
    });
  });
});

describeWithServer(
  "configured ranges",
  (server) => {
    function list(container, headers) {
      return cosmosRequest(server, "GET", itemsPath(container), { headers });
    }

    for (const [name, partitionKey] of Object.entries(SCHEMES)) {
      it(`hold what the SDK routes to them, with ${name}`, async () => {
        const container = await createContainer(server, { partitionKey });
        const items = KEYS.map((tenant, n) => ({ id: `item-${n}`, tenant, user: n % 2 }));
        // A request that stops at a failure is refused if it strays from one range.
        const results = await container.items.bulk(items.map(creation), { continueOnError: false });
        assert.deepEqual(statusesOf(results), Array(items.length).fill(201));

        const hashOf = ({ tenant, user }) =>
          hashPartitionKey([tenant, user].slice(0, partitionKey.paths.length), partitionKey);
        const ranges = await keyRangesOf(container);
        assert.equal(ranges.length, 5);
        for (const { id, minInclusive: min, maxExclusive: max } of ranges) {
          const expected = items.filter((item) => hashOf(item) >= min && hashOf(item) < max);
          assert.ok(expected.length > 0);
          for (const scope of [
            { "x-ms-documentdb-partitionkeyrangeid": id },
            { "x-ms-start-epk": min, "x-ms-end-epk": max },
          ]) {
            const { json } = await list(container, scope);
            assert.deepEqual(sortedIds(json.Documents), sortedIds(expected));
          }
        }
      });
    }

    it("give a key's items in its own range only", async () => {
      const container = await containerWith(server, [{ id: "a", pk: "p" }]);
      const key = { "x-ms-documentdb-partitionkey": '["p"]' };
      for (const mode of [{}, { "a-im": "Incremental Feed" }]) {
        const found = [];
        for (const { id } of await keyRangesOf(container)) {
          const scope = { ...key, ...mode, "x-ms-documentdb-partitionkeyrangeid": id };
          found.push(...((await list(container, scope)).json?.Documents ?? []));
        }
        assert.deepEqual(sortedIds(found), ["a"]);
      }
      const { status } = await list(container, { "x-ms-documentdb-partitionkeyrangeid": "5" });
      assert.equal(status, 400);
    });
  },
  { args: ["--ranges", "5"] },
);
