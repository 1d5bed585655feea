// Throughput units.
import assert from "node:assert/strict";
import { it } from "node:test";
import { amqpConnection, openSender } from "../support/amqp.js";
import { partitionCounts, producerClient, read } from "../support/events.js";
import { send, startWithSettings } from "../support/settings.js";
import { eventually } from "../support/waiting.js";

const EVENT = { body: Buffer.alloc(500 * 1024) };
const ENTITIES = {
  EventHubs: [{ Name: "h", Properties: { PartitionCount: 1 } }],
  Queues: [{ Name: "q" }],
};

async function countsOf(server) {
  return JSON.parse((await server.command("namespaces", "--json")).stdout)[0];
}

/** Sends as many events as a new link has credit for at least. Resolves to the refusals. */
async function burst(server) {
  const connection = await amqpConnection(server);
  const sender = await openSender(connection, "h");
  const outcomes = [];
  connection.on("settled", ({ delivery }) => outcomes.push(delivery.remote_state.error));
  for (let i = 0; i < 16; i++) {
    sender.send(EVENT);
  }
  await eventually("every outcome", () => outcomes.length === 16);
  return outcomes.filter(Boolean);
}

it("refuses senders beyond the units, slows readers, and leaves queues alone", async (t) => {
  const { server } = await startWithSettings(t, { ...ENTITIES, ThroughputUnits: 1 });
  const refusals = await burst(server);
  assert.ok(refusals.length > 0);
  for (const { condition, description } of refusals) {
    assert.equal(condition, "com.microsoft:server-busy");
    assert.match(description, /its 1 throughput units/);
  }
  await send(server, "q", { body: "not held back" });
  const stored = 16 - refusals.length;
  assert.deepEqual(await partitionCounts(producerClient(server, "h")), [stored]);

  const before = await countsOf(server);
  assert.deepEqual([before.hubRefusals, before.refusals], [refusals.length, 0]);
  await eventually("a reader to be held back", async () => {
    await read(server, "h", 0, stored);
    return (await countsOf(server)).hubDelays > before.hubDelays;
  });
});

it("adds units up to the ceiling", async (t) => {
  const units = { ThroughputUnits: 1, MaximumThroughputUnits: 3 };
  const { server } = await startWithSettings(t, { ...ENTITIES, ...units });
  assert.deepEqual(await burst(server), []);
  await eventually("a refusal", async () => (await burst(server)).length > 0);
  assert.equal((await countsOf(server)).throughputUnits, 3);
});

it("holds nothing back unless units are configured", async (t) => {
  const { server } = await startWithSettings(t, ENTITIES);
  assert.deepEqual([...(await burst(server)), ...(await burst(server))], []);
  await read(server, "h", 0, 32);
  const { throughputUnits, hubDelays } = await countsOf(server);
  assert.deepEqual([throughputUnits, hubDelays], [null, 0]);
});
