// Writes and reads of items, the change feed, expiry, and the commands that move many items.
import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { join } from "node:path";
import { ChangeFeedStartFrom } from "@azure/cosmos";
import { createContainer } from "../../tests/integration/support/cosmos.js";
import { readFeed, resumeFeed, tokenForNow } from "../../tests/integration/support/feeds.js";
import { creation, rowsOf, times } from "../../tests/integration/support/items.js";
import { output, temporaryDirectory } from "../../tests/integration/support/process.js";
import { BINARY } from "../../tests/integration/support/server.js";
import { sleep } from "../../tests/integration/support/waiting.js";
import { PATIENCE } from "../peers/machine.js";
import { containerOfOrders, customerOf, order, text } from "./orders.js";

const SMALL_TEXT = 60;
const LARGE_TEXT = 1_000_000;
const DEPTH = 100;
const WIDTH = 2000;
const BATCH = 20;
const PAGE = 1000;
const POLL_MS = 100;
const EXPIRING_MS = 2000;
const PROGRESS = "x-ms-documentdb-collection-index-transformation-progress";

const SHAPES = {
  "100 B": { text: text(SMALL_TEXT) },
  "1 MB": { text: text(LARGE_TEXT) },
  "100 levels": times(DEPTH, (n) => n).reduce((inner, n) => ({ n, inner }), {}),
  "2,000 properties": Object.fromEntries(times(WIDTH, (n) => [`property${n}`, n])),
};

const pathOf = (container) => `${container.database.id}/${container.id}`;

async function timeItems({ stopwatch, size }, container) {
  const anyItem = (number = randomInt(size)) =>
    container.item(`order ${number}`, customerOf(number));
  await stopwatch.repeat("Read", async () => assert.ok((await anyItem().read()).resource));
  await stopwatch.repeat("Replace", () => container.items.upsert(order(randomInt(size), size)));
  await stopwatch.repeat("Replace a hot item", () => container.items.upsert(order(0, size)));
  const increment = [{ op: "incr", path: "/total", value: 1 }];
  await stopwatch.repeat("Patch a hot item", () => anyItem(0).patch(increment));
  await stopwatch.repeat("A transaction of 20 new items", async (n) => {
    const pk = `batch ${n}`;
    const operations = times(BATCH, (i) => creation({ ...order(i, size), pk }));
    assert.equal((await container.items.batch(operations, pk)).code, 200);
  });
}

async function timeShape({ stopwatch }, container, [name, shape]) {
  const item = (n) => ({ id: `${name} ${n}`, pk: name, total: 0, ...shape });
  const store = async () => (await container.items.upsert(item("hot"))).item;
  const increment = [{ op: "incr", path: "/total", value: 1 }];
  await stopwatch.repeat(`Create, ${name}`, (n) => container.items.create(item(n)));
  await stopwatch.repeat(`Read, ${name}`, (_, stored) => stored.read(), store);
  await stopwatch.repeat(`Patch, ${name}`, (_, stored) => stored.patch(increment), store);
}

async function timeFeeds({ stopwatch }, container) {
  await stopwatch.once("Change feed: each item from the start", async () => {
    const options = { maxItemCount: PAGE };
    return (await readFeed(container, ChangeFeedStartFrom.Beginning(), options)).changes.length;
  });
  await stopwatch.repeat("Change feed: one partition from the start", (n) =>
    readFeed(container, ChangeFeedStartFrom.Beginning(customerOf(n))),
  );
  await stopwatch.repeat(
    "Change feed: nothing new",
    (_, token) => resumeFeed(container, token),
    () => tokenForNow(container),
  );
}

async function change(container, settings) {
  await container.replace({ ...(await container.read()).resource, ...settings });
  while (Number((await container.read({ populateQuotaInfo: true })).headers[PROGRESS]) < 100) {
    await sleep(POLL_MS);
  }
}

async function timeWholeContainer({ server, stopwatch, size }, container) {
  const file = join(temporaryDirectory(), "orders.jsonl");
  const command = async (...args) => {
    await output(BINARY, [...args, "--data", server.data], PATIENCE);
    return size;
  };
  const exportAll = () => command("export", pathOf(container), file);
  await stopwatch.once("`export`: each item", exportAll);
  await stopwatch.once(
    "`import`: each item",
    (empty) => command("import", pathOf(empty), file),
    () => exportAll().then(() => createContainer(server)),
  );
  const indexingPolicy = { includedPaths: [{ path: "/*" }], excludedPaths: [{ path: "/note/?" }] };
  await stopwatch.once("A new indexing policy: each item", () =>
    change(container, { indexingPolicy }).then(() => size),
  );
}

/** Readers stop seeing the items at once. Their removal is what takes time. */
async function timeExpiry(bench) {
  const { server, stopwatch, size } = bench;
  const expire = async (container) => {
    await change(container, { defaultTtl: 1 });
    await sleep(EXPIRING_MS);
    await stopwatch.untilIdle();
    assert.deepEqual(await rowsOf(container, "SELECT VALUE COUNT(1) FROM c"), [0]);
    return size;
  };
  await stopwatch.once("Expiry: each item", expire, () =>
    containerOfOrders({ server, size }, { defaultTtl: -1 }),
  );
}

export async function timeDocuments(bench) {
  const container = await containerOfOrders(bench);
  await timeFeeds(bench, container);
  await timeWholeContainer(bench, container);
  await timeItems(bench, container);
  for (const shape of Object.entries(SHAPES)) {
    await timeShape(bench, container, shape);
  }
  await timeExpiry(bench);
}
