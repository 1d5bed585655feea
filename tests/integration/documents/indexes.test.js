// What a query reads, as its metrics tell it, under policies that may change.
import assert from "node:assert/strict";
import { before, it } from "node:test";
import { cosmosRequest, createContainer, itemsPath } from "../support/cosmos.js";
import {
  containerWith,
  measure,
  QUERY_HEADERS,
  rowsOf,
  sortedIds,
  times,
} from "../support/items.js";
import { describeOnEachEngine } from "../support/server.js";
import { MIB } from "../support/sizes.js";
import { eventually } from "../support/waiting.js";

const PARTITIONS = 50;
const PROGRESS_HEADER = "x-ms-documentdb-collection-index-transformation-progress";

const ITEMS = times(1000, (n) => ({
  id: `item-${n}`,
  pk: `p${n % PARTITIONS}`,
  n,
  team: n % 100,
  name: `name-${n}`,
  tags: ["all", `tag-${n % 200}`],
  description: `text-${n}`,
  comments: { text: `text-${n}`, author: `author-${n}` },
}));

const pathsOf = (...paths) => paths.map((path) => ({ path }));

const REFERENCE_POLICY = {
  includedPaths: pathsOf("/*"),
  excludedPaths: pathsOf("/description/?", "/comments/text/?"),
  compositeIndexes: [[{ path: "/team" }, { path: "/n", order: "descending" }]],
};

// Each condition, the items that meet it, and the index that finds them.
const INDEXED_CONDITIONS = [
  ["c.team = 7", ({ team }) => team === 7, "/team/?"],
  ["c.n IN (3, 500, 999, 1000)", ({ n }) => [3, 500, 999].includes(n), "/n/?"],
  ["c.n >= 100 AND c.n < 110", ({ n }) => n >= 100 && n < 110, "/n/?"],
  ["STARTSWITH(c.name, 'name-12')", ({ name }) => name.startsWith("name-12"), "/name/?"],
  ["ARRAY_CONTAINS(c.tags, 'tag-9')", ({ tags }) => tags.includes("tag-9"), "/tags/[]/?"],
  ["ARRAY_CONTAINS(c.tags, 'all') AND c.n = 4", ({ n }) => n === 4, "/n/?"],
  ["c.comments.author = 'author-5'", ({ n }) => n === 5, "/comments/author/?"],
  ["c.id = 'item-6'", ({ n }) => n === 6, "/id/?"],
];

const EXCLUDED_ORDER = { code: 400, message: /order-by item is excluded/ };
const NO_COMPOSITE = { code: 400, message: /does not have a corresponding composite index/ };

async function changePolicy(container, indexingPolicy) {
  const { resource } = await container.read();
  await container.replace({ ...resource, indexingPolicy });
}

async function isIndexed(container) {
  const { headers } = await container.read({ populateQuotaInfo: true });
  assert.match(headers[PROGRESS_HEADER], /^\d+$/);
  return headers[PROGRESS_HEADER] === "100";
}

describeOnEachEngine("indexes", (server) => {
  let container;
  before(async () => {
    container = await containerWith(server, ITEMS, { indexingPolicy: REFERENCE_POLICY });
  });

  for (const [condition, meets, index] of INDEXED_CONDITIONS) {
    it(`read only the items where ${condition}`, async () => {
      const found = await measure(container, `SELECT c.id FROM c WHERE ${condition}`);
      assert.deepEqual(sortedIds(found.rows), sortedIds(ITEMS.filter(meets)));
      assert.deepEqual([found.retrieved, found.indexes], [found.rows.length, [index]]);
    });
  }

  it("count without reading items", async () => {
    for (const [filter, count] of [
      ["", ITEMS.length],
      ["WHERE c.team = 7", 10],
      ["WHERE c.n > 899", 100],
    ]) {
      const { rows, retrieved } = await measure(
        container,
        `SELECT VALUE COUNT(1) FROM c ${filter}`,
      );
      assert.deepEqual({ filter, rows, retrieved }, { filter, rows: [count], retrieved: 0 });
    }
  });

  it("read about as many items as TOP asks for", async () => {
    const top = await measure(container, "SELECT TOP 5 VALUE c.n FROM c ORDER BY c.n DESC");
    assert.deepEqual([top.rows, top.indexes], [[999, 998, 997, 996, 995], ["/n/?"]]);
    assert.ok(top.retrieved <= 2 * top.rows.length, `it read ${top.retrieved}`);
  });

  it("read one partition when given its key, even for an excluded path", async () => {
    const query = "SELECT VALUE c.n FROM c WHERE c.description = 'text-53'";
    const expected = [[53], ITEMS.length / PARTITIONS];
    const inCondition = await measure(container, `${query} AND c.pk = 'p3'`);
    assert.deepEqual([inCondition.rows, inCondition.retrieved], expected);
    const inOption = await measure(container, query, { partitionKey: "p3" });
    assert.deepEqual([inOption.rows, inOption.retrieved], expected);
    const withId = await measure(container, `${query} AND c.id = 'item-53' AND c.pk = 'p3'`);
    assert.deepEqual([withId.rows, withId.retrieved], [[53], 1]);
  });

  for (const path of ["c.description", "c.comments.text"]) {
    it(`scan for the excluded ${path}, and refuse to order by it`, async () => {
      const found = await measure(container, `SELECT VALUE c.n FROM c WHERE ${path} = 'text-8'`);
      assert.deepEqual([found.rows, found.retrieved, found.indexes], [[8], ITEMS.length, []]);
      for (const forceQueryPlan of [false, true]) {
        const ordered = rowsOf(container, `SELECT * FROM c ORDER BY ${path}`, { forceQueryPlan });
        await assert.rejects(ordered, EXCLUDED_ORDER);
      }
    });
  }

  it("let the deeper rule win, and at one depth the rule for the value", async () => {
    const indexingPolicy = {
      includedPaths: pathsOf("/a/*", "/a/b/c/?", "/d/?"),
      excludedPaths: pathsOf("/*", "/a/b/*", "/d/*"),
    };
    const item = { id: "1", pk: "p", a: { x: 1, b: { c: 1, y: 1 } }, d: 1, z: 1 };
    const ruled = await containerWith(server, [item], { indexingPolicy });
    const usesIndex = {};
    for (const path of ["a.x", "a.b.c", "a.b.y", "d", "z"]) {
      const { rows, indexes } = await measure(
        ruled,
        `SELECT VALUE c.id FROM c WHERE c.${path} = 1`,
      );
      assert.deepEqual(rows, [item.id]);
      usesIndex[path] = indexes.length > 0;
    }
    assert.deepEqual(usesIndex, { "a.x": true, "a.b.c": true, "a.b.y": false, d: true, z: false });
  });

  it("order by a composite index, forwards or backwards, and by no other paths", async () => {
    const ordered = (order) =>
      measure(container, `SELECT TOP 3 VALUE c.n FROM c ORDER BY ${order}`);
    const forwards = await ordered("c.team, c.n DESC");
    assert.deepEqual(forwards.rows, [900, 800, 700]);
    assert.deepEqual(forwards.composites, [["/team ASC", "/n DESC"]]);
    assert.ok(forwards.retrieved <= 2 * forwards.rows.length, `it read ${forwards.retrieved}`);
    assert.deepEqual((await ordered("c.team DESC, c.n")).rows, [99, 199, 299]);
    for (const order of ["c.team, c.n", "c.n DESC, c.team", "c.team, c.n DESC, c.name"]) {
      await assert.rejects(ordered(order), NO_COMPOSITE);
    }
  });

  it("are reported in the older form of metrics too", async () => {
    const { headers } = await cosmosRequest(server, "POST", itemsPath(container), {
      body: { query: "SELECT * FROM c WHERE c.n = 1" },
      headers: { ...QUERY_HEADERS, "x-ms-cosmos-populateindexmetrics": "True" },
    });
    const metrics = JSON.parse(Buffer.from(headers["x-ms-cosmos-index-utilization"], "base64"));
    assert.deepEqual(metrics.UtilizedSingleIndexes, [{ IndexSpec: "/n/?" }]);
  });

  it("follow a new policy while writes go on, and are never stale", async () => {
    const changing = await containerWith(server, ITEMS, { indexingPolicy: REFERENCE_POLICY });
    const query = "SELECT c.id FROM c WHERE c.description = 'moved'";
    const moved = [];
    await changePolicy(changing, { includedPaths: pathsOf("/*"), excludedPaths: pathsOf("/n/?") });
    await eventually("the new index", async () => {
      const item = { ...ITEMS[moved.length], description: "moved" };
      await changing.items.upsert(item);
      moved.push(item);
      assert.deepEqual(sortedIds(await rowsOf(changing, query)), sortedIds(moved));
      return isIndexed(changing);
    });

    await server.restart();

    const found = await measure(changing, query);
    assert.deepEqual([found.retrieved, found.indexes], [moved.length, ["/description/?"]]);
    const old = await measure(changing, "SELECT VALUE c.n FROM c WHERE c.description = 'text-999'");
    assert.deepEqual([old.rows, old.retrieved], [[999], 1]);
    await assert.rejects(rowsOf(changing, "SELECT * FROM c ORDER BY c.n"), EXCLUDED_ORDER);
  });

  it("can be switched off and on again", async () => {
    const items = ITEMS.slice(0, 20);
    const plain = await containerWith(server, items, { indexingPolicy: { indexingMode: "none" } });
    const query = "SELECT VALUE c.id FROM c WHERE c.n = 3";
    const scanned = await measure(plain, query);
    assert.deepEqual([scanned.rows, scanned.retrieved], [["item-3"], items.length]);

    await changePolicy(plain, { indexingMode: "consistent" });
    await eventually("the new index", () => isIndexed(plain));
    const found = await measure(plain, query);
    assert.deepEqual([found.rows, found.retrieved], [["item-3"], 1]);
  });

  it("find items by a composite index that names a system property", async () => {
    const indexingPolicy = { compositeIndexes: [pathsOf("/_etag", "/n")] };
    const tagged = await createContainer(server, { indexingPolicy });
    const { resource } = await tagged.items.create(ITEMS[0]);
    const query = `SELECT VALUE c.id FROM c WHERE c._etag = '${resource._etag}' ORDER BY c.n`;
    assert.deepEqual((await measure(tagged, query)).rows, [resource.id]);
  });

  it("follow an item whose long array repeats a value", async () => {
    const repeating = await createContainer(server);
    const query = "SELECT VALUE c.id FROM c WHERE ARRAY_CONTAINS(c.zeros, 0)";
    await repeating.items.create({ id: "a", pk: "p", zeros: times(5000, () => 0) });
    assert.deepEqual((await measure(repeating, query)).rows, ["a"]);
    await repeating.item("a", "p").delete();
    assert.deepEqual((await measure(repeating, query)).rows, []);
  });

  it("refuse a batch that deletes more than 32 MB, and keep its items", async () => {
    const large = times(33, (n) => ({ id: `${n}`, pk: "p", text: "x".repeat(MIB) }));
    const holder = await createContainer(server);
    for (const item of large) {
      await holder.items.create(item);
    }
    const deletions = large.map(({ id }) => ({ operationType: "Delete", id }));
    const { result } = await holder.items.batch(deletions, "p");
    assert.ok(result.some(({ statusCode }) => statusCode === 413));
    assert.deepEqual((await measure(holder, "SELECT VALUE COUNT(1) FROM c")).rows, [large.length]);
  });

  it("refuse a policy that makes no sense", async () => {
    for (const indexingPolicy of [
      { includedPaths: pathsOf("/a/?") },
      { includedPaths: pathsOf("/*", "/a") },
      { includedPaths: pathsOf("/*"), excludedPaths: pathsOf("/*") },
      { compositeIndexes: [pathsOf("/a")] },
    ]) {
      const refusal = { code: 400, message: /indexingPolicy/ };
      await assert.rejects(createContainer(server, { indexingPolicy }), refusal);
    }
  });
});
