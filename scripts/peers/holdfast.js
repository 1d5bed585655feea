// Holdfast with its default settings, under wrk and Proton.
import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import * as cosmos from "../../tests/integration/support/cosmos.js";
import { putHub } from "../../tests/integration/support/events.js";
import { fill, QUERY_HEADERS, rowsOf, times } from "../../tests/integration/support/items.js";
import { output, temporaryDirectory } from "../../tests/integration/support/process.js";
import { BINARY, Server } from "../../tests/integration/support/server.js";
import { createQueue, KEY_NAME, messagingKey } from "../../tests/integration/support/servicebus.js";
import { PATIENCE } from "./machine.js";
import * as products from "./products.js";
import { protonLoad } from "./proton.js";

const WRK_SCRIPT = fileURLToPath(new URL("requests.lua", import.meta.url));
const KEY_HEADER = "x-ms-documentdb-partitionkey";
const SEEDS = 2 ** 31;
const HUB = "events";
const GROUP_BY =
  "SELECT c.category, COUNT(1) AS products, AVG(c.price) AS price FROM c GROUP BY c.category";

function groupIs(value) {
  return { query: 'SELECT * FROM c WHERE c["group"] = @g', parameters: [{ name: "@g", value }] };
}

/** For each kind of work on documents: its requests, and any more arguments for requests.lua. */
function documentWork(server, path) {
  const head = (...parts) => cosmos.signedRequestHead(server, ...parts);
  const keyed = (id) => ({ [KEY_HEADER]: JSON.stringify([id]) });
  const query = (specification) => {
    const body = JSON.stringify(specification);
    const headers = {
      ...QUERY_HEADERS,
      [KEY_HEADER]: undefined,
      "x-ms-documentdb-query-enablecrosspartition": "true",
      "content-length": body.length,
    };
    return head("POST", path, headers) + body;
  };
  const read = (id) => head("GET", `${path}/${id}`, keyed(id));
  const choices = Object.entries(products.CHOICES).map((entry) => entry.join("="));
  return {
    insert: () => ({
      requests: [head("POST", path, { ...keyed(products.ID), "content-length": "<length>" })],
      more: [products.PRODUCT, ...choices],
    }),
    read: () => ({ requests: times(products.STORED_PRODUCTS, products.storedId).map(read) }),
    query: () => ({
      requests: times(products.STORED_PRODUCTS / products.GROUP_SIZE, groupIs).map(query),
    }),
    group: () => ({ requests: [query({ query: GROUP_BY })] }),
  };
}

async function wrk(cores, server, { requests, more = [] }, { clients, seconds }) {
  const file = join(temporaryDirectory(), "requests");
  writeFileSync(file, requests.map((request) => `${request}\0`).join(""));
  const [program, ...operands] = [...cores.client, "wrk"];
  const load = ["--threads=1", `--connections=${clients}`, `--duration=${seconds}`];
  const script = [`--script=${WRK_SCRIPT}`, server.env.COSMOS_ENDPOINT, "--"];
  const args = [...operands, ...load, ...script, String(randomInt(SEEDS)), file, ...more];
  const printed = await output(program, args, PATIENCE);
  const { errors, ...figures } = JSON.parse(printed.match(/figures (.*)/)[1]);
  assert.equal(errors, 0, printed);
  return figures;
}

/** Proton cannot send one of Azure's batches. */
async function appendBatches(cores, server, { seconds }) {
  const [program, ...operands] = [...cores.client, BINARY];
  const bench = ["bench", "append", "--data", server.data, `--seconds=${seconds}`, "--json"];
  return JSON.parse(await output(program, [...operands, ...bench], PATIENCE))[0];
}

async function store(server, container) {
  const product = (number) => JSON.parse(products.storedProduct(number));
  await fill(server, container, times(products.STORED_PRODUCTS, product));
  assert.equal((await rowsOf(container, groupIs(1))).length, products.GROUP_SIZE);
  assert.equal((await rowsOf(container, GROUP_BY)).length, products.CATEGORIES);
}

export async function startHoldfast(cores) {
  const server = await new Server({ engine: "embedded", wrapper: cores.server }).start();
  const container = await cosmos.createContainer(server, { partitionKey: { paths: ["/id"] } });
  const queue = await createQueue(server, { maxSizeInMegabytes: 81920 });
  await putHub(server, HUB, { PartitionCount: 1 });
  const documents = documentWork(server, cosmos.itemsPath(container));
  const account = { port: server.port("amqp"), user: KEY_NAME, password: messagingKey(server) };
  const measure = (work, load) => {
    if (work in documents) {
      return wrk(cores, server, documents[work](), load);
    }
    if (work === "batches") {
      return appendBatches(cores, server, load);
    }
    return protonLoad(cores, { ...account, address: work === "append" ? HUB : queue }, work, load);
  };
  return { store: () => store(server, container), measure, close: () => server.close() };
}
