// Times many features through Azure's SDKs and the commands, on a little data and on ten times as
// much. docs/performance.md gives the method.
import { parseArgs } from "node:util";
import { createDatabase, Postgres } from "../../tests/integration/support/postgres.js";
import { Server } from "../../tests/integration/support/server.js";
import { Syncs } from "../../tests/integration/support/syncs.js";
import { timeDocuments } from "./documents.js";
import { timeMessages } from "./messages.js";
import { timeQueries } from "./queries.js";
import { Stopwatch } from "./stopwatch.js";

const AREAS = { documents: timeDocuments, queries: timeQueries, messages: timeMessages };
const USAGE = `Usage: node scripts/wide/main.js [--size N]... [--engine postgresql] [--tls]
         [--sync-ms N] [--memory MB] [--only PATTERN] [${Object.keys(AREAS).join("|")}]...`;
const POSTGRES_SETTINGS = { shared_buffers: "2GB", max_wal_size: "8GB" };
const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    size: { type: "string", multiple: true, default: ["100000", "1000000"] },
    engine: { type: "string", default: "embedded" },
    tls: { type: "boolean" },
    "sync-ms": { type: "string" },
    memory: { type: "string" },
    only: { type: "string", default: "" },
  },
});
const areas = positionals.length > 0 ? positionals : Object.keys(AREAS);

async function slowSyncs() {
  const syncs = new Syncs();
  const env = await syncs.install(Number(values["sync-ms"]));
  syncs.slowDown();
  return env;
}

/** Resolves to the figures of each case, by its name. */
async function measure(area, size, env, postgres) {
  const server = await new Server({
    engine: values.engine,
    storeUrl: postgres && (await createDatabase(postgres.url)),
    args: values.memory ? ["--memory", values.memory] : [],
    env,
  }).start();
  const stopwatch = new Stopwatch([server.pid, ...(postgres ? [postgres.pid] : [])], values.only);
  try {
    await AREAS[area]({ server, stopwatch, size, tls: values.tls });
  } finally {
    await server.close();
  }
  return stopwatch.figures;
}

function printTable(area, runs) {
  const headings = values.size.flatMap((size) => [`${size}: a second`, "server's µs each"]);
  const line = (cells) => console.log(`| ${cells.join(" | ")} |`);
  console.log();
  line([area, ...headings, "Growth"]);
  line([area, ...headings, "Growth"].map(() => "---"));
  for (const name of runs[0].keys()) {
    const figures = runs.map((run) => run.get(name));
    const numbers = figures.flatMap(({ perSecond, costUs }) => [perSecond, costUs]);
    const growth = figures.at(-1).costUs / figures[0].costUs;
    line([name, ...numbers.map(THREE_DIGITS.format), `${growth.toFixed(1)}x`]);
  }
}

if (!areas.every((area) => area in AREAS)) {
  console.error(USAGE);
  process.exit(2);
}
if (values.tls && areas.includes("messages")) {
  console.error("--tls needs documents or queries. For messages, use holdfast bench --tls.");
  process.exit(2);
}
const env = values["sync-ms"] ? await slowSyncs() : {};
const postgres =
  values.engine === "embedded"
    ? undefined
    : await Postgres.create({ settings: POSTGRES_SETTINGS, env });
try {
  for (const area of areas) {
    const runs = [];
    for (const size of values.size) {
      runs.push(await measure(area, Number(size), env, postgres));
    }
    printTable(area, runs);
  }
} finally {
  await postgres?.destroy();
}
