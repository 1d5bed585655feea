// Measures the outbox on a throw-away server. docs/performance.md gives the method.
import { randomBytes } from "node:crypto";
import { loadavg } from "node:os";
import { parseArgs } from "node:util";
import { fill, times } from "../tests/integration/support/items.js";
import { openOutbox } from "../tests/integration/support/outbox.js";
import { Server } from "../tests/integration/support/server.js";
import { messageCounts, updateQueue } from "../tests/integration/support/servicebus.js";
import { sleep } from "../tests/integration/support/waiting.js";

const BODY_SIZE = 1024;
const WRITERS = 4;
const ITEMS_AT_ONCE = 100;
const POLL_MS = 100;
const SECOND_MS = 1000;
const QUEUE_MEGABYTES = 5120;

const { values } = parseArgs({
  options: { records: { type: "string" }, engine: { type: "string" } },
});
const records = Number(values.records ?? 300_000);

function print(what, count, sinceMs) {
  const rate = Math.round((count * SECOND_MS) / (performance.now() - sinceMs));
  console.log(`${what.padEnd(34)}${rate} a second  (load ${loadavg()[0].toFixed(1)})`);
}

async function write(server, { container, queue }) {
  let next = 0;
  const order = (id) => {
    const body = randomBytes(BODY_SIZE / 2).toString("hex");
    return { id, pk: id, $inbox: id, $outbox: [{ id, to: queue, body }] };
  };
  const writer = async () => {
    while (next < records) {
      const count = Math.min(ITEMS_AT_ONCE, records - next);
      const items = times(count, () => order(`${next++}`));
      await fill(server, container, items);
    }
  };
  await Promise.all(times(WRITERS, writer));
}

/** Resolves to how many the queue had when it was first seen to have that many. */
async function awaitMessages(server, queue, count) {
  for (;;) {
    const { active } = await messageCounts(server, queue);
    if (active >= count) {
      return active;
    }
    await sleep(POLL_MS);
  }
}

async function relayBacklog(server) {
  const settings = { status: "SendDisabled", maxSizeInMegabytes: QUEUE_MEGABYTES };
  const outbox = await openOutbox(server, { settings });
  await write(server, outbox);
  await updateQueue(server, outbox.queue, { status: "Active" });
  const early = await awaitMessages(server, outbox.queue, 1);
  const startMs = performance.now();
  await awaitMessages(server, outbox.queue, records);
  print("relaying a backlog", records - early, startMs);
}

async function writeAndRelay(server) {
  const outbox = await openOutbox(server, { settings: { maxSizeInMegabytes: QUEUE_MEGABYTES } });
  const startMs = performance.now();
  await write(server, outbox);
  await awaitMessages(server, outbox.queue, records);
  print("writing and relaying at once", records, startMs);
}

for (const measure of [relayBacklog, writeAndRelay]) {
  const server = await new Server({ engine: values.engine }).start();
  await measure(server).finally(() => server.close());
}
