// Events that are past their retention, or whose hub is gone, leave the disk.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { it } from "node:test";
import { atomRequest } from "../support/atom.js";
import { openHub, read } from "../support/events.js";
import { run } from "../support/process.js";
import { describeOnEachEngine, startServer } from "../support/server.js";
import { numbered } from "../support/servicebus.js";
import { eventually, sleep } from "../support/waiting.js";

const MEGABYTE = 1024 * 1024;

async function sendMegabytes(producer, count) {
  for (let i = 0; i < 2 * count; i++) {
    await producer.sendBatch([{ body: randomBytes(MEGABYTE / 2) }]);
  }
}

describeOnEachEngine("retention", (server) => {
  it("drops events by age, and numbers go on", async () => {
    const { hub, producer } = await openHub(server, { PartitionCount: 1, RetentionTime: "PT2S" });
    await producer.sendBatch(numbered(3));
    const described = await eventually("the events to go", async () => {
      const properties = await producer.getPartitionProperties("0");
      return properties.isEmpty && properties;
    });
    assert.equal(described.lastEnqueuedSequenceNumber, 2);
    assert.ok(Date.now() - described.lastEnqueuedOnUtc >= 2000);
    await producer.sendBatch([{ body: "later" }]);
    const [{ body, sequenceNumber }] = await read(server, hub, 0, 1);
    assert.deepEqual([body, sequenceNumber], ["later", 3]);
  });

  it("drops the oldest events beyond a size", async () => {
    const settings = { PartitionCount: 1, RetentionSizeInMegabytes: 2 };
    const { hub, producer } = await openHub(server, settings);
    await sendMegabytes(producer, 6);
    const { beginningSequenceNumber: first } = await producer.getPartitionProperties("0");
    assert.ok(first === 7 || first === 8, `it begins at ${first}`);
    const startPosition = { sequenceNumber: 1 };
    const events = await read(server, hub, 0, 12 - first, { startPosition });
    assert.equal(events[0].sequenceNumber, first);
  });
});

// Files come and go while du counts, which makes it complain.
async function usedMegabytes(server) {
  return parseInt((await run("du", ["-sm", server.data])).stdout);
}

it("gives the embedded engine's disk back", async (t) => {
  const server = await startServer(t, { engine: "embedded" });
  const aging = await openHub(server, { RetentionTime: "PT2S" });
  const deleted = await openHub(server);
  await sendMegabytes(deleted.producer, 80);
  await sendMegabytes(aging.producer, 80);
  assert.ok((await usedMegabytes(server)) >= 80);
  await atomRequest(server, "DELETE", deleted.hub);
  await eventually("the disk to be freed", async () => (await usedMegabytes(server)) < 10);
});

it("gives it back even if the server dies just after the deletion", async (t) => {
  const server = await startServer(t, { engine: "embedded" });
  const { hub, producer } = await openHub(server);
  await sendMegabytes(producer, 40);
  await producer.close();
  await atomRequest(server, "DELETE", hub);
  await sleep(100);
  await server.kill();
  assert.ok((await usedMegabytes(server)) >= 40);
  await server.start();
  await eventually("the disk to be freed", async () => (await usedMegabytes(server)) < 10);
});
