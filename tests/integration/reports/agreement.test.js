// Reports against live queries, after random writes of values of every type.
import assert from "node:assert/strict";
import { it } from "node:test";
import { cosmosRequest, createContainer, itemsPath } from "../support/cosmos.js";
import { BULK_HEADERS, rowsOf, times, withoutSystemProperties } from "../support/items.js";
import { SeededRandom } from "../support/random.js";
import { report } from "../support/reports.js";
import { describeOnEachEngine } from "../support/server.js";
import { eventuallyEqual } from "../support/waiting.js";

const ROUNDS = 5;
const WRITES_IN_A_ROUND = 100;
const IDS = 120;
const PARTITIONS = 7;
const SCALARS = [1, "1", 1.5, -7, true, "true", false, null, "", "né\0e", 2 ** 53, 1e21, undefined];

class Writer {
  #random;

  constructor(name) {
    this.#random = new SeededRandom(name);
  }

  #pick(choices) {
    return choices[this.#random.below(choices.length)];
  }

  #value(depth) {
    const object = () => ({ a: this.#value(depth - 1), "b/~'\"": this.#value(depth - 1) });
    const array = () => times(this.#random.below(3), () => this.#value(depth - 1));
    const scalar = () => this.#pick(SCALARS);
    return this.#pick(depth > 0 ? [scalar, scalar, object, array] : [scalar])();
  }

  // Each round brings a property, and `drifting` changes its type.
  #item(id, pk, round, expires) {
    return {
      id,
      pk,
      ttl: expires && this.#random.below(4) === 0 ? 1 : undefined,
      amount: this.#random.below(1000) / 4,
      mixed: this.#value(0),
      anything: this.#value(2),
      drifting: [round, round + 0.5, `${round}`, [round], { round }][round],
      seller: { city: this.#pick(["Oslo", "Lima", undefined]), rank: this.#value(0) },
      lines: times(this.#random.below(3), (n) => ({ n, note: this.#value(1) })),
      [`since${round}`]: round,
    };
  }

  operation(round, expires) {
    const number = this.#random.below(IDS);
    const [id, pk] = [`item${number}`, `p${number % PARTITIONS}`];
    const partitionKey = JSON.stringify([pk]);
    const increase = { operations: [{ op: "incr", path: "/amount", value: 1 }] };
    const upsert = { operationType: "Upsert", resourceBody: this.#item(id, pk, round, expires) };
    return this.#pick([
      upsert,
      upsert,
      { operationType: "Delete", id, partitionKey },
      { operationType: "Patch", id, partitionKey, resourceBody: increase },
    ]);
  }
}

/** Columns do not tell null from missing. */
function withoutNulls(value) {
  if (Array.isArray(value)) {
    return value.map(withoutNulls);
  }
  if (value === null || typeof value !== "object") {
    return value;
  }
  const members = Object.entries(value).filter(([, member]) => member !== null);
  return Object.fromEntries(members.map(([name, member]) => [name, withoutNulls(member)]));
}

const AGGREGATES = `SELECT
  (SELECT list(t ORDER BY pk) FROM (SELECT pk, sum(amount) AS total FROM ITEMS GROUP BY pk) t) sums,
  count(*) FILTER (mixed.number = 1) AS ones,
  count(*) FILTER (mixed.string = '1') AS texts,
  count(*) FILTER (mixed.number > 1) AS larger,
  count(*) FILTER (seller.rank.boolean) AS ranked,
  count(*) FILTER (seller.city = 'Oslo') AS northern,
  count(*) FILTER (json_type(_document, '/mixed') = 'NULL') AS nulls
  FROM ITEMS`;

const CONDITIONS = {
  ones: "c.mixed = 1",
  texts: "c.mixed = '1'",
  larger: "c.mixed > 1",
  ranked: "c.seller.rank = true",
  northern: "c.seller.city = 'Oslo'",
  nulls: "IS_NULL(c.mixed)",
};

async function count(container, condition) {
  return (await rowsOf(container, `SELECT VALUE COUNT(1) FROM c WHERE ${condition}`))[0];
}

async function assertItemsAgree(server, container) {
  const rows = await report(server, container, "FROM ITEMS ORDER BY id, _document");
  const live = await rowsOf(container, "SELECT * FROM c ORDER BY c.id");
  assert.ok(live.length > 0);
  const expected = live.map((item) => {
    const own = withoutSystemProperties(item);
    return { ...own, _ts: item._ts, _document: own };
  });
  const documents = (list) => list.map(({ _document }) => _document);
  assert.deepEqual(documents(rows), documents(expected));
  assert.deepEqual(withoutNulls(rows), withoutNulls(expected));
}

async function assertAggregatesAgree(server, container) {
  const sums = await rowsOf(container, "SELECT c.pk, SUM(c.amount) AS total FROM c GROUP BY c.pk");
  const expected = { sums: sums.sort((a, b) => a.pk.localeCompare(b.pk)) };
  for (const [name, condition] of Object.entries(CONDITIONS)) {
    expected[name] = await count(container, condition);
  }
  assert.deepEqual(await report(server, container, AGGREGATES), [expected]);
}

describeOnEachEngine("reports and live queries", (server) => {
  it("agree after random inserts, updates, deletes and expiries", async () => {
    const container = await createContainer(server, { defaultTtl: -1 });
    const writer = new Writer(server.engine);
    for (let round = 0; round < ROUNDS; round++) {
      const expires = round === 2;
      const body = times(WRITES_IN_A_ROUND, () => writer.operation(round, expires));
      const options = { body, headers: BULK_HEADERS };
      const { json } = await cosmosRequest(server, "POST", itemsPath(container), options);
      assert.ok(json.every(({ statusCode }) => statusCode < 300 || statusCode === 404));
      if (expires) {
        await report(server, container, "SELECT count(*) FROM ITEMS");
        await eventuallyEqual(() => count(container, "c.ttl = 1"), 0);
      }
      await assertItemsAgree(server, container);
    }
    await assertAggregatesAgree(server, container);
  });
});
