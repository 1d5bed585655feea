// Measures backup and restore on throw-away servers. docs/performance.md gives the method.
import { randomBytes, randomInt, randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { loadavg } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { createContainer } from "../tests/integration/support/cosmos.js";
import { fill, times } from "../tests/integration/support/items.js";
import { createDatabase, Postgres } from "../tests/integration/support/postgres.js";
import { Child, output, temporaryDirectory } from "../tests/integration/support/process.js";
import { BINARY, Server } from "../tests/integration/support/server.js";
import { sleep } from "../tests/integration/support/waiting.js";

const ITEM_SIZE = 1024;
const WRITERS = 4;
const ITEMS_AT_ONCE = 100;
const LATER_SHARE = 0.1;
const MEGABYTE = 1e6;
const SETTLING_MS = 10_000;
const PATIENCE = { timeoutMs: 3_600_000 };
const POSTGRES_SETTINGS = { shared_buffers: "2GB", max_wal_size: "8GB" };
const READS = ["read", "--items", "20000", "--seconds", "5", "--json"];

const { values } = parseArgs({
  options: {
    items: { type: "string", default: "2000000" },
    engine: { type: "string", default: "embedded" },
    encrypted: { type: "boolean" },
  },
});
const itemCount = Number(values.items);
const scratch = temporaryDirectory();
const destination = join(scratch, "backups");
const postgres =
  values.engine !== "embedded" && (await Postgres.create({ settings: POSTGRES_SETTINGS }));
const keyFile = join(scratch, "key");
const keyed = values.encrypted ? ["--key-file", keyFile] : [];

function print(what, figures) {
  console.log(`${what.padEnd(34)}${figures}  (load ${loadavg()[0].toFixed(1)})`);
}

/** Its text is random, so it compresses far less than real text does. */
function product() {
  const item = {
    id: randomUUID(),
    name: `product ${randomInt(1e9)}`,
    category: `category ${randomInt(100)}`,
    group: randomInt(1e5),
    price: randomInt(1e5),
    rating: randomInt(5),
    inStock: true,
    tags: times(3, () => `tag ${randomInt(1000)}`),
    seller: { city: `city ${randomInt(5000)}`, number: randomInt(1e9) },
    stock: randomInt(1000),
    updated: randomInt(1e9),
    description: "",
  };
  const room = ITEM_SIZE - JSON.stringify(item).length;
  return { ...item, description: randomBytes(room).toString("base64url").slice(0, room) };
}

async function write(server, container, count) {
  let left = count;
  const writer = async () => {
    while ((left -= ITEMS_AT_ONCE) >= 0) {
      await fill(server, container, times(ITEMS_AT_ONCE, product));
    }
  };
  await Promise.all(times(WRITERS, writer));
}

async function json(args) {
  return JSON.parse(await output(BINARY, [...args, ...keyed, "--json"], PATIENCE));
}

function printRate(what, count, { seconds, bytes }) {
  const rate = Math.round((count * ITEM_SIZE) / MEGABYTE / seconds);
  const size = bytes ? `, ${Math.round(bytes / MEGABYTE)} MB of files` : "";
  print(what, `${seconds.toFixed(1)} s, ${rate} MB of items a second${size}`);
}

async function newPlace() {
  const data = join(scratch, randomUUID());
  return [data, ...(postgres ? ["--store", await createDatabase(postgres.url)] : [])];
}

async function timeRestore(what, count) {
  const place = await newPlace();
  printRate(what, count, await json(["restore", destination, "--data", ...place]));
  rmSync(place[0], { recursive: true });
}

/** `makeCommand` gives what is run again and again while the reads are timed. */
async function timeReads(what, server, clients, makeCommand) {
  const args = ["bench", ...READS, "--clients", clients, "--data", server.data];
  const reads = new Child(BINARY, args);
  while (makeCommand && reads.running) {
    const { command, leaves } = await makeCommand();
    const child = new Child(BINARY, [...command, ...keyed]);
    await Promise.race([child.ended, reads.ended]);
    await child.stop("SIGTERM");
    rmSync(leaves, { recursive: true, force: true });
  }
  const [{ perSecond, p50Ms, p99Ms }] = JSON.parse((await reads.wait()).stdout);
  print(
    `${clients} reading, ${what}`,
    `${Math.round(perSecond)} a second, p50 ${p50Ms} ms, p99 ${p99Ms} ms`,
  );
}

async function measure(server) {
  const container = await createContainer(server, { partitionKey: { paths: ["/id"] } });
  const backUp = () => json(["backup", destination, "--data", server.data]);
  await write(server, container, itemCount);
  await sleep(SETTLING_MS);
  printRate("full backup", itemCount, await backUp());
  await timeRestore("its restore", itemCount);

  const other = join(scratch, "other");
  const backing = () => ({ command: ["backup", other, "--data", server.data], leaves: other });
  const restoring = async () => {
    const place = await newPlace();
    return { command: ["restore", destination, "--data", ...place], leaves: place[0] };
  };
  await write(server, container, itemCount * LATER_SHARE);
  printRate("incremental, a tenth more", itemCount * LATER_SHARE, await backUp());
  await timeRestore("the restore of both", itemCount * (1 + LATER_SHARE));
  for (const clients of ["1", "64"]) {
    await timeReads("alone", server, clients);
    await timeReads("beside a backup", server, clients, backing);
    await timeReads("beside a restore", server, clients, restoring);
  }
}

await output("openssl", ["rand", "-base64", "-out", keyFile, "32"]);
const storeUrl = postgres ? await createDatabase(postgres.url) : undefined;
const server = await new Server({ engine: values.engine, storeUrl }).start();
await measure(server).finally(() => server.close());
await (postgres && postgres.destroy());
