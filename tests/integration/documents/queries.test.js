// A query has one answer: in any pages, and whether the server or the SDK merges the ranges.
import assert from "node:assert/strict";
import { before, it } from "node:test";
import { cosmosClient, cosmosRequest, createContainer, itemsPath } from "../support/cosmos.js";
import {
  containerWith,
  idsOf,
  keyRangesOf,
  pagesOf,
  QUERY_HEADERS,
  rowsOf,
  sortedIds,
  times,
} from "../support/items.js";
import { describeOnEachEngine, describeWithServer } from "../support/server.js";
import { KIB } from "../support/sizes.js";

const CITIES = ["Oslo", "Lima", "Zürich"];

const ITEMS = times(40, (n) => ({
  id: `item-${n}`,
  pk: `p${n % 7}`,
  n,
  rank: (n * 17) % 40,
  team: 1 + (n % 5), // Under a plan this SDK drops a 0 from DISTINCT.
  address: { city: CITIES[n % CITIES.length] },
  tags: [`a${n % 2}`, `b${n % 4}`],
  ...(n % 4 === 0 ? { extra: n } : {}),
}));

const indexingPolicy = {
  compositeIndexes: [[{ path: "/team" }, { path: "/rank", order: "descending" }]],
};

const pluck = (items, name) => items.map((item) => item[name]);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const distinct = (values) => [...new Set(values)];
const byRank = (items) => [...items].sort((a, b) => a.rank - b.rank);
const idsWhere = (test) => (items) => idsOf(items.filter(test));

function teamsOf(items, summarise) {
  return distinct(pluck(items, "team")).map((team) =>
    summarise(
      team,
      items.filter((item) => item.team === team),
    ),
  );
}

// Each query, and its rows over some items. Their order counts only under ORDER BY.
const QUERIES = {
  "SELECT VALUE c.id FROM c": idsOf,
  "SELECT VALUE c.id FROM c WHERE c.team = 2": idsWhere(({ team }) => team === 2),
  "SELECT VALUE c.id FROM c WHERE c.pk = 'p3' AND c.n > 5": idsWhere(
    ({ pk, n }) => pk === "p3" && n > 5,
  ),
  "SELECT VALUE c.id FROM c WHERE c.pk IN ('p1', 'p3') OR c.n BETWEEN 4 AND 6": idsWhere(
    ({ pk, n }) => ["p1", "p3"].includes(pk) || (n >= 4 && n <= 6),
  ),
  "SELECT VALUE c.id FROM c WHERE c.address.city LIKE 'Z_r%' AND NOT IS_DEFINED(c.extra)": idsWhere(
    ({ address, extra }) => address.city === "Zürich" && extra === undefined,
  ),
  "SELECT VALUE c.id FROM c WHERE EXISTS(SELECT 1 FROM t IN c.tags WHERE t = 'b3')": idsWhere(
    ({ tags }) => tags.includes("b3"),
  ),
  "SELECT VALUE c.id FROM c WHERE c.n = '3'": () => [],
  "SELECT VALUE c.extra FROM c": (items) => pluck(items, "extra").filter(Number.isInteger),
  "SELECT c.n, t AS tag FROM c JOIN t IN c.tags WHERE c.n < 20": (items) =>
    items.filter(({ n }) => n < 20).flatMap(({ n, tags }) => tags.map((tag) => ({ n, tag }))),
  "SELECT c.id, c.n + 1 FROM c ORDER BY c.rank": (items) =>
    byRank(items).map(({ id, n }) => ({ id, $1: n + 1 })),
  "SELECT VALUE c.team FROM c ORDER BY c.team DESC": (items) =>
    pluck(items, "team").sort().reverse(),
  "SELECT TOP 4 VALUE c.id FROM c WHERE c.n > 3 ORDER BY c.rank DESC": (items) =>
    idsOf(byRank(items.filter(({ n }) => n > 3)).reverse()).slice(0, 4),
  "SELECT VALUE c.id FROM c ORDER BY c.rank OFFSET 2 LIMIT 7": (items) =>
    idsOf(byRank(items)).slice(2, 9),
  "SELECT VALUE c.id FROM c ORDER BY c.team, c.rank DESC": (items) =>
    idsOf([...items].sort((a, b) => a.team - b.team || b.rank - a.rank)),
  "SELECT TOP 5 VALUE 1 FROM c": () => times(5, () => 1),
  "SELECT DISTINCT VALUE c.team FROM c": (items) => distinct(pluck(items, "team")),
  "SELECT DISTINCT VALUE c.team FROM c ORDER BY c.team": (items) =>
    distinct(pluck(items, "team")).sort(),
  "SELECT VALUE COUNT(1) FROM c": (items) => [items.length],
  "SELECT VALUE COUNT(1) FROM c WHERE c.n < 0": () => [0],
  "SELECT VALUE SUM(c.n) FROM c": (items) => [sum(pluck(items, "n"))],
  "SELECT VALUE AVG(c.n) FROM c": (items) => [sum(pluck(items, "n")) / items.length],
  "SELECT VALUE MIN(c.rank) FROM c": (items) => [byRank(items)[0].rank],
  // Under a plan this SDK loses a named MIN to any empty range, so there is none here.
  "SELECT COUNT(c.id) AS size, MAX(c.rank) AS high FROM c": (items) => [
    { size: items.length, high: byRank(items).at(-1).rank },
  ],
  "SELECT c.team AS g, COUNT(1) AS size, SUM(c.n) AS total FROM c GROUP BY c.team": (all) =>
    teamsOf(all, (g, items) => ({ g, size: items.length, total: sum(pluck(items, "n")) })),
  "SELECT VALUE 1 + 2": () => [3],
};

const WAYS = [
  { maxItemCount: 1 },
  { maxItemCount: 7 },
  {},
  { maxItemCount: 2, partitionKey: "p3" },
  { maxItemCount: 2, forceQueryPlan: true },
  // Under a plan this SDK drops its partitionKey option. Other SDKs send the header.
  {
    forceQueryPlan: true,
    partitionKey: "p3",
    initialHeaders: { "x-ms-documentdb-partitionkey": '["p3"]' },
  },
];

function comparable(query, rows) {
  const text = (row) => JSON.stringify(typeof row === "object" ? Object.entries(row).sort() : row);
  return query.includes("ORDER BY") ? rows : rows.map(text).sort();
}

describeOnEachEngine("queries", (server) => {
  let container;
  before(async () => {
    container = await containerWith(server, ITEMS, { indexingPolicy });
  });

  for (const [query, rowsOver] of Object.entries(QUERIES)) {
    it(query, async () => {
      for (const way of WAYS) {
        const { partitionKey, maxItemCount = Infinity, forceQueryPlan } = way;
        const items = ITEMS.filter(({ pk }) => pk === (partitionKey ?? pk));
        const pages = await pagesOf(container.items.query(query, { ...way }));
        const outcome = (rows) => ({ way, rows: comparable(query, rows) });
        assert.deepEqual(outcome(pages.flat()), outcome(rowsOver(items)));
        assert.ok(forceQueryPlan || pages.every((page) => page.length <= maxItemCount));
      }
    });
  }

  it("takes parameters, also in a rewritten query", async () => {
    const query = "SELECT TOP @top VALUE c.n FROM c WHERE ARRAY_CONTAINS(@ns, c.n) ORDER BY c.n";
    const parameters = [
      { name: "@top", value: 2 },
      { name: "@ns", value: [30, 8, 21] },
    ];
    for (const forceQueryPlan of [false, true]) {
      assert.deepEqual(await rowsOf(container, { query, parameters }, { forceQueryPlan }), [8, 21]);
    }
  });

  it("resumes from a token after a restart", async () => {
    const resumable = Object.keys(QUERIES).filter((query) => QUERIES[query](ITEMS).length > 3);
    const start = (query) => container.items.query(query, { maxItemCount: 3 }).fetchNext();
    const firstPages = await Promise.all(resumable.map(start));

    await server.restart();

    for (const [index, query] of resumable.entries()) {
      const { resources, continuationToken } = firstPages[index];
      const rows = [...resources, ...(await rowsOf(container, query, { continuationToken }))];
      assert.deepEqual(comparable(query, rows), comparable(query, QUERIES[query](ITEMS)), query);
    }
  });

  it("neither skips nor repeats an item when others change between pages", async () => {
    const changing = await containerWith(server, ITEMS);
    const iterator = changing.items.query("SELECT * FROM c ORDER BY c.n", { maxItemCount: 10 });
    const { resources: first } = await iterator.fetchNext();
    for (const { id, pk } of [first[0], first.at(-1), ITEMS[first.length]]) {
      await changing.item(id, pk).delete();
    }
    await changing.items.create({ id: "early", pk: "p", n: -1 });
    assert.deepEqual(idsOf((await pagesOf(iterator)).flat()), idsOf(ITEMS.slice(first.length + 1)));
  });

  it("orders values of every type", async () => {
    const values = [undefined, null, false, true, -1, 0.5, 10, "", "10", "9", "é", [1], { a: 1 }];
    const items = values.map((value, n) => ({ id: `item-${n}`, pk: n, value }));
    const mixed = await containerWith(server, [...items].reverse());
    const ordered = (direction) =>
      rowsOf(mixed, `SELECT c.id FROM c ORDER BY c['value'] ${direction}`, { maxItemCount: 2 });
    assert.deepEqual(idsOf(await ordered("ASC")), idsOf(items));
    assert.deepEqual(idsOf(await ordered("DESC")), idsOf(items).reverse());
  });

  it("pages by long sort keys, and refuses one that no token could hold", async () => {
    const items = times(4, (n) => ({ id: `item-${n}`, pk: n, text: "x".repeat(7 * KIB) + n }));
    const long = await containerWith(server, [...items].reverse());
    const ordered = () => rowsOf(long, "SELECT c.id FROM c ORDER BY c.text", { maxItemCount: 1 });
    assert.deepEqual(idsOf(await ordered()), idsOf(items));
    await long.items.create({ id: "longer", pk: "p", text: "x".repeat(9 * KIB) });
    await assert.rejects(ordered(), { code: 400, message: /up to 8192 bytes/ });
  });

  it("says where a query is wrong, and refuses a token that it did not give", async () => {
    const misspelt = rowsOf(container, "SELECT * FORM c");
    await assert.rejects(misspelt, { code: 400, message: /"start\\?":9/ });
    const resumed = rowsOf(container, "SELECT * FROM c", { continuationToken: "nonsense" });
    await assert.rejects(resumed, { code: 400, message: /continuation/ });
  });

  it("queries databases and containers", async () => {
    const { database } = await createContainer(server, { id: "a" });
    await database.containers.create({ id: "b", partitionKey: "/pk", defaultTtl: 60 });
    await database.containers.create({ id: "c", partitionKey: "/pk", defaultTtl: -1 });
    const parameters = [{ name: "@id", value: database.id }];
    const named = { query: "SELECT VALUE r.id FROM root r WHERE r.id = @id", parameters };
    assert.deepEqual(await pagesOf(cosmosClient(server).databases.query(named)), [[database.id]]);

    const expiring = "SELECT VALUE r.id FROM r WHERE IS_DEFINED(r.defaultTtl)";
    const pages = await pagesOf(database.containers.query(expiring, { maxItemCount: 1 }));
    assert.deepEqual(pages, [["b"], ["c"]]);
  });
});

describeWithServer(
  "clients that merge ranges themselves",
  (server) => {
    let container;
    before(async () => {
      container = await containerWith(server, ITEMS);
    });

    function post(body, headers) {
      const options = { body, headers: { ...QUERY_HEADERS, ...headers } };
      return cosmosRequest(server, "POST", itemsPath(container), options);
    }

    async function planOf(query) {
      return (await post({ query }, { "x-ms-cosmos-is-query-plan-request": "True" })).json;
    }

    it("are sent to one range by an equality on the key, and else to all", async () => {
      const [everything] = (await planOf("SELECT * FROM c")).queryRanges;
      assert.deepEqual([everything.min, everything.max], ["", "FF"]);

      const query = "SELECT * FROM c WHERE c.pk = 'p3'";
      const [{ min, max }] = (await planOf(query)).queryRanges;
      const overlaps = (range) => range.minInclusive < max && range.maxExclusive > min;
      const [range, ...others] = (await keyRangesOf(container)).filter(overlaps);
      assert.deepEqual(others, []);
      const { json } = await post({ query }, { "x-ms-documentdb-partitionkeyrangeid": range.id });
      assert.deepEqual(sortedIds(json.Documents), sortedIds(ITEMS.filter(({ pk }) => pk === "p3")));
    });

    for (const direction of ["ASC", "DESC"]) {
      it(`resume ORDER BY ${direction} from a value and a resource id`, async () => {
        const { queryInfo } = await planOf(`SELECT c.id FROM c ORDER BY c.team ${direction}`);
        const query = queryInfo.rewrittenQuery.replace(/\{documentdb-[a-z-]+\}/, "true");
        const rowsFrom = async (resumeFilter) =>
          (await post({ query, resumeFilter })).json.Documents;
        const all = await rowsFrom();
        const amongTies = 11;
        const { _rid: rid, orderByItems } = all[amongTies];
        const value = pluck(orderByItems, "item");

        assert.deepEqual(await rowsFrom({ value, rid, exclude: false }), all.slice(amongTies));
        assert.deepEqual(await rowsFrom({ value, rid, exclude: true }), all.slice(amongTies + 1));
        const ties = (row) => row.orderByItems[0].item === value[0];
        assert.deepEqual(await rowsFrom({ value, exclude: false }), all.slice(all.findIndex(ties)));
        const pastTies = all.slice(all.findLastIndex(ties) + 1);
        assert.deepEqual(await rowsFrom({ value, exclude: true }), pastTies);
      });
    }
  },
  { args: ["--ranges", "5"] },
);
