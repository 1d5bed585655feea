// Queries whose work should not grow with the container, and then those that read all of it.
import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { rowsOf, times } from "../../tests/integration/support/items.js";
import { containerOfOrders, customerOf, text } from "./orders.js";

const LISTED = 50;
const PREFIX = 4;
const PAGE = 1000;
const BY_STATE_AND_TOTAL = [{ path: "/state" }, { path: "/total", order: "descending" }];

/** Each takes a random number below the container's size. */
const NARROW = {
  "One partition": (n) => `SELECT * FROM c WHERE c.pk = '${customerOf(n)}'`,
  "One partition, sorted": (n) =>
    `SELECT TOP 5 * FROM c WHERE c.pk = '${customerOf(n)}' ORDER BY c.total DESC`,
  "An id in any partition": (n) => `SELECT * FROM c WHERE c.id = 'order ${n}'`,
  "A range of 20": (n) => `SELECT * FROM c WHERE c.total BETWEEN ${n} AND ${n} + 19`,
  "A range and an equality": (n) =>
    `SELECT * FROM c WHERE c.state = 'paid' AND c.total BETWEEN ${n} AND ${n} + 19`,
  "IN, 50 values": (n) => `SELECT c.id FROM c WHERE c.total IN (${times(LISTED, (i) => n + i)})`,
  STARTSWITH: () => `SELECT c.id FROM c WHERE STARTSWITH(c.email, '${text(PREFIX)}')`,
  "The newest 20": () => "SELECT TOP 20 * FROM c ORDER BY c._ts DESC",
  "ORDER BY with a filter": () => "SELECT TOP 20 * FROM c WHERE c.state = 'sent' ORDER BY c.email",
  "ORDER BY a composite index": (n) =>
    `SELECT TOP 20 * FROM c WHERE c.state = 'new' AND c.total < ${n}
     ORDER BY c.state, c.total DESC`,
  JOIN: (n) => `SELECT c.id, l.quantity FROM c JOIN l IN c.lines WHERE l.product = ${n}`,
  EXISTS: (n) =>
    `SELECT c.id FROM c WHERE EXISTS(SELECT VALUE l FROM l IN c.lines WHERE l.product = ${n})`,
  "SUM in one partition": (n) => `SELECT VALUE SUM(c.total) FROM c WHERE c.pk = '${customerOf(n)}'`,
  MAX: () => "SELECT VALUE MAX(c.total) FROM c",
};

const WHOLE = {
  COUNT: "SELECT VALUE COUNT(1) FROM c",
  DISTINCT: "SELECT DISTINCT VALUE c.state FROM c",
  "GROUP BY, many groups": "SELECT c.pk, SUM(c.total) AS total FROM c GROUP BY c.pk",
  "SUM over a JOIN": "SELECT VALUE SUM(l.quantity) FROM c JOIN l IN c.lines",
  CONTAINS: "SELECT * FROM c WHERE CONTAINS(c.note, 'needle')",
  "CONTAINS in any case": "SELECT VALUE COUNT(1) FROM c WHERE CONTAINS(c.note, 'needle', true)",
  LIKE: "SELECT VALUE COUNT(1) FROM c WHERE c.note LIKE '%needle%'",
  REGEXMATCH: "SELECT VALUE COUNT(1) FROM c WHERE REGEXMATCH(c.note, 'ne+dle')",
  "Every page": "SELECT * FROM c",
  "Every page, sorted": "SELECT c.id FROM c ORDER BY c.total",
};

export async function timeQueries(bench) {
  const { stopwatch, size } = bench;
  const indexingPolicy = {
    includedPaths: [{ path: "/*" }],
    compositeIndexes: [BY_STATE_AND_TOTAL],
  };
  const container = await containerOfOrders(bench, { indexingPolicy });
  const rows = (query) => rowsOf(container, query, { maxItemCount: PAGE });
  for (const [name, query] of Object.entries(WHOLE)) {
    await stopwatch.once(`${name}: each item`, () => rows(query).then(() => size));
  }
  await stopwatch.once("OFFSET to the end: each item", async () => {
    const last = await rows(`SELECT * FROM c ORDER BY c.total OFFSET ${size - 1} LIMIT 10`);
    assert.equal(last.length, 1);
    return size;
  });
  for (const [name, queryFor] of Object.entries(NARROW)) {
    await stopwatch.repeat(name, () => rows(queryFor(randomInt(size))));
  }
}
