// Two consumers share a hub while first one of them is killed, and then the server.
import assert from "node:assert/strict";
import { it } from "node:test";
import { fileURLToPath } from "node:url";
import { createBlobContainer } from "../support/blobs.js";
import { partitionCounts, producerClient } from "../support/events.js";
import { createHub } from "../support/hub-administration.js";
import { Child } from "../support/process.js";
import { describeOnEachEngine } from "../support/server.js";
import { eventually, sleep } from "../support/waiting.js";

const CONSUMER = fileURLToPath(new URL("consumer.js", import.meta.url));
const PARTITIONS = Array.from({ length: 32 }, (_, id) => String(id));
const CHECKPOINT_EVERY = 7;
const BATCH_SIZE = 3;
const PAUSE_MS = 100;

function processedBy(consumer) {
  return consumer.stdout.split("\n").slice(0, -1).map(JSON.parse);
}

/** Keeps sending rising numbers to every partition, and notes those that are acknowledged. */
function startSending(server, hub) {
  const retryOptions = { maxRetries: 0, timeoutInMs: 2000 };
  const sending = { acknowledged: PARTITIONS.map(() => []), failures: 0, running: true };
  const producer = producerClient(server, hub, { retryOptions });
  const loops = PARTITIONS.map(async (partitionId) => {
    for (let next = 0; sending.running; next += BATCH_SIZE) {
      const numbers = Array.from({ length: BATCH_SIZE }, (_, i) => next + i);
      await producer
        .sendBatch(
          numbers.map((body) => ({ body })),
          { partitionId },
        )
        .then(
          () => sending.acknowledged[partitionId].push(...numbers),
          () => sending.failures++,
        );
      await sleep(PAUSE_MS);
    }
  });
  sending.stop = () => {
    sending.running = false;
    return Promise.all(loops);
  };
  return sending;
}

/** Each partition's events, in the order in which any consumer first processed them. */
function firstProcessings(consumers) {
  const all = consumers.flatMap(processedBy).sort((a, b) => a.at - b.at);
  const found = PARTITIONS.map(() => new Map());
  for (const { partition, sequenceNumber, body } of all) {
    assert.equal(found[partition].get(sequenceNumber) ?? body, body, "a number was used twice");
    found[partition].set(sequenceNumber, body);
  }
  return found;
}

describeOnEachEngine("consumers that share a hub", (server) => {
  const lag = async (hub) => JSON.parse((await server.command("lag", hub, "--json")).stdout);

  it("process every acknowledged event in order, and their lag is true", async (t) => {
    const hub = await createHub(server, { PartitionCount: PARTITIONS.length });
    const { containerName } = await createBlobContainer(server);
    const args = [CONSUMER, hub, containerName, String(CHECKPOINT_EVERY)];
    const consumers = [0, 1].map(() => new Child(process.execPath, args, { env: server.env }));
    const [doomed, survivor] = consumers;
    const sending = startSending(server, hub);
    t.after(() => Promise.all([sending.stop(), ...consumers.map((each) => each.stop("SIGKILL"))]));

    await eventually("each consumer to own half", async () => {
      const owners = (await lag(hub)).map(({ owner }) => owner);
      const share = owners.filter((owner) => owner === owners[0]).length;
      const busy = consumers.every((consumer) => processedBy(consumer).length > 100);
      return busy && !owners.includes(null) && share === PARTITIONS.length / 2;
    });
    await doomed.stop("SIGKILL");
    await sleep(5 * PAUSE_MS);
    await server.kill();
    await eventually("a send to fail", () => sending.failures > 0);
    await server.start();
    const before = sending.acknowledged.map(({ length }) => length);
    await eventually("more sends to every partition", () =>
      sending.acknowledged.every(({ length }, id) => length > before[id] + 3 * BATCH_SIZE),
    );
    await sending.stop();

    const producer = producerClient(server, hub);
    const stored = await partitionCounts(producer);
    const processed = await eventually("every event to be processed", async () => {
      await sleep(PAUSE_MS);
      const found = firstProcessings(consumers);
      return found.every(({ size }, id) => size === stored[id]) && found;
    });
    for (const [id, events] of processed.entries()) {
      const numbers = [...events.values()];
      assert.deepEqual([...events.keys()], [...numbers.keys()]);
      assert.deepEqual(
        numbers,
        [...new Set(numbers)].sort((a, b) => a - b),
      );
      assert.equal(numbers.length % BATCH_SIZE, 0);
      const lost = sending.acknowledged[id].filter((number) => !numbers.includes(number));
      assert.deepEqual(lost, []);
    }

    const uncheckpointed = processed.map(({ size }) => (size - 1) % CHECKPOINT_EVERY);
    await eventually("the last checkpoints", async () =>
      (await lag(hub)).every(({ events }, id) => events === uncheckpointed[id]),
    );
    await survivor.stop("SIGKILL");
    for (const partitionId of PARTITIONS.slice(1)) {
      const events = Array.from({ length: Number(partitionId) }, () => ({ body: "unread" }));
      await producer.sendBatch(events, { partitionId });
    }
    const rows = await lag(hub);
    const expected = uncheckpointed.map((count, id) => count + id);
    assert.deepEqual(
      rows.map(({ events }) => events),
      expected,
    );
    assert.ok(rows.every(({ events, seconds }) => events > 0 === seconds > 0));
  });
});
