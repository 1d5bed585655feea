// Replays queries with known results through the Cosmos DB SDK, in a database of its own.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { isDeepStrictEqual, parseArgs } from "node:util";
import { CosmosClient } from "@azure/cosmos";

const USAGE = `Usage: node scripts/replay-queries.js [--force-query-plan] [--throughput N] FILE

FILE is JSON Lines. Each line has "name", "seed" (items to upsert first), "query" and "result".
The lines run in order against one container that is partitioned on /pk, at COSMOS_ENDPOINT with
COSMOS_KEY. Exits with 1 if a query gives anything but its result or a refusal (HTTP 501).

  --force-query-plan  have the SDK fetch a plan and merge the results, as .NET and Java do
  --throughput N      request units for the container; a high number gives it more key ranges`;

const NOT_IMPLEMENTED = 501;
const SIGNIFICANT_DIGITS = 13;
const EXIT_USAGE = 2;

function canonical(value) {
  if (typeof value === "number") {
    return Number(value.toPrecision(SIGNIFICANT_DIGITS));
  }
  if (Array.isArray(value)) {
    return value.map(canonical);
  }
  if (value === null || typeof value !== "object") {
    return value;
  }
  const names = Object.keys(value).sort();
  return Object.fromEntries(names.map((name) => [name, canonical(value[name])]));
}

function comparable(rows, query) {
  const texts = rows.map((row) => JSON.stringify(canonical(row)));
  return /\bORDER\s+BY\b/i.test(query) ? texts : texts.sort();
}

async function replay(container, { seed, query, result }, forceQueryPlan) {
  for (const item of seed) {
    await container.items.upsert(item);
  }
  try {
    const { resources } = await container.items.query(query, { forceQueryPlan }).fetchAll();
    if (isDeepStrictEqual(comparable(resources, query), comparable(result, query))) {
      return { outcome: "matched" };
    }
    const [expected, got] = [JSON.stringify(result), JSON.stringify(resources)];
    return { outcome: "mismatched", detail: `\n  expected ${expected}\n  got      ${got}` };
  } catch (error) {
    if (error.code === NOT_IMPLEMENTED) {
      return { outcome: "refused", detail: ` ${error.message}` };
    }
    return { outcome: "mismatched", detail: ` failed with ${error.code}: ${error.message}` };
  }
}

async function replayAll(database, samples, options) {
  const { container } = await database.containers.create({
    id: "samples",
    partitionKey: { paths: ["/pk"] },
    throughput: options.throughput && Number(options.throughput),
  });
  const counts = { matched: 0, refused: 0, mismatched: 0 };
  for (const sample of samples) {
    const { outcome, detail } = await replay(container, sample, options["force-query-plan"]);
    counts[outcome] += 1;
    if (detail) {
      console.log(`${outcome} ${sample.name}:${detail}`);
    }
  }
  return counts;
}

function readSamples(path) {
  const lines = new TextDecoder().decode(readFileSync(path)).split("\n");
  return lines.filter((line) => line.trim() !== "").map((line) => JSON.parse(line));
}

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    "force-query-plan": { type: "boolean", default: false },
    throughput: { type: "string" },
    help: { type: "boolean" },
  },
});
const { COSMOS_ENDPOINT: endpoint, COSMOS_KEY: key } = process.env;
if (options.help) {
  console.log(USAGE);
  process.exit();
}
if (positionals.length !== 1 || !endpoint || !key) {
  console.error(USAGE);
  process.exit(EXIT_USAGE);
}

const samples = readSamples(positionals[0]);
const client = new CosmosClient({ endpoint, key });
const { database } = await client.databases.create({ id: `replay-${randomUUID()}` });
try {
  const { matched, refused, mismatched } = await replayAll(database, samples, options);
  console.log(`${matched} matched, ${refused} refused, ${mismatched} mismatched`);
  process.exitCode = mismatched > 0 || samples.length === 0 ? 1 : 0;
} finally {
  await database.delete();
  client.dispose();
}
