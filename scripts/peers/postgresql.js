// PostgreSQL with jsonb, under pgbench.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { times } from "../../tests/integration/support/items.js";
import { Postgres, sql } from "../../tests/integration/support/postgres.js";
import { output, temporaryDirectory } from "../../tests/integration/support/process.js";
import { PEER_PROGRAMS, PATIENCE } from "./machine.js";
import * as products from "./products.js";

const SETTINGS = { shared_buffers: "2GB", max_wal_size: "8GB", wal_level: "replica", jit: "off" };
const MILLISECOND_US = 1000;
const LATENCY_FIELD = 2;
// Logging every transaction would slow pgbench down.
const LOGGED_SHARE = 0.1;
const GROUPS = products.STORED_PRODUCTS / products.GROUP_SIZE;

const joined = (template) => `'${products.fillIn(template, (name) => `' || :${name} || '`)}'`;
const draw = (name, choices) => `\\set ${name} random(0, ${choices - 1})\n`;
const groupIs = (value) =>
  `SELECT document FROM items WHERE (document->>'group')::integer = ${value}`;
const GROUP_BY = `SELECT document->>'category', count(*), avg((document->>'price')::float8)
  FROM items GROUP BY 1`;

/** pgbench draws the values, so PostgreSQL has only to join the pieces. */
export const INSERT =
  Object.entries(products.CHOICES)
    .map(([name, choices]) => draw(name, choices))
    .join("") +
  `INSERT INTO items VALUES (${joined(products.ID)}, (${joined(products.PRODUCT)})::jsonb)
    RETURNING *`;

const SCRIPTS = {
  insert: INSERT,
  read:
    draw("high", products.STORED_PRODUCTS) +
    `SELECT document FROM items WHERE id = ${joined(products.ID.replace("low", "high"))}`,
  query: draw("lot", GROUPS) + groupIs(":lot"),
  group: GROUP_BY,
};

export async function createTable(url, operatorClass) {
  await sql(url, "CREATE TABLE items (id text PRIMARY KEY, document jsonb NOT NULL)");
  await sql(url, `CREATE INDEX ON items USING gin (document ${operatorClass})`);
}

function percentilesIn(directory) {
  const latencies = readdirSync(directory)
    .filter((name) => name.startsWith("pgbench_log"))
    .flatMap((name) => readFileSync(join(directory, name), "utf8").trim().split("\n"))
    .map((line) => line.split(" ")[LATENCY_FIELD] / MILLISECOND_US)
    .sort((a, b) => a - b);
  const at = (share) => latencies[Math.floor(latencies.length * share)];
  return { p50Ms: at(0.5), p99Ms: at(0.99) };
}

/** `command` is pgbench, with any wrapper. Resolves to {count, perSecond, p50Ms, p99Ms}. */
export async function pgbench([program, ...operands], url, script, { clients, seconds }) {
  const cwd = temporaryDirectory();
  writeFileSync(join(cwd, "script.sql"), `${script};\n`);
  const load = ["--protocol=prepared", `--client=${clients}`, `--time=${seconds}`];
  const log = ["--log", `--sampling-rate=${Number(clients) === 1 ? 1 : LOGGED_SHARE}`];
  const args = [...operands, "--no-vacuum", ...load, ...log, "--file=script.sql", url];
  const report = await output(program, args, { cwd, ...PATIENCE });
  return {
    count: Number(report.match(/actually processed: (\d+)/)[1]),
    perSecond: Number(report.match(/tps = ([\d.]+)/)[1]),
    ...percentilesIn(cwd),
  };
}

async function store(url) {
  const row = (number) => `${products.storedId(number)}\t${products.storedProduct(number)}\n`;
  const input = times(products.STORED_PRODUCTS, row).join("");
  await output("psql", ["--command", "COPY items FROM STDIN", url], { input, ...PATIENCE });
  await sql(url, "CREATE INDEX ON items (((document->>'group')::integer))");
  await sql(url, "VACUUM ANALYZE");
  await sql(url, "CHECKPOINT");
  assert.equal((await sql(url, groupIs(1))).split("\n").length, products.GROUP_SIZE);
  assert.equal((await sql(url, GROUP_BY)).split("\n").length, products.CATEGORIES);
}

export async function startPostgresql(cores) {
  const options = { settings: SETTINGS, programs: PEER_PROGRAMS, wrapper: cores.server };
  const postgres = await Postgres.create(options);
  await createTable(postgres.url, "jsonb_path_ops");
  const command = [...cores.client, join(PEER_PROGRAMS, "pgbench")];
  return {
    store: () => store(postgres.url),
    measure: (work, load) => pgbench(command, postgres.url, SCRIPTS[work], load),
    close: () => postgres.destroy(),
  };
}
