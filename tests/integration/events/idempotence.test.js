// Idempotent producers. The SDK's public door to them is its buffered producer; the options that
// this file also uses are those which that producer sets on the plain one.
import assert from "node:assert/strict";
import { it } from "node:test";
import { EventHubBufferedProducerClient } from "@azure/event-hubs";
import { partitionCounts, producerClient, read } from "../support/events.js";
import { createHub } from "../support/hub-administration.js";
import { describeOnEachEngine } from "../support/server.js";
import { bodies } from "../support/servicebus.js";

function idempotentProducer(server, hub, partitionOptions) {
  const client = producerClient(server, hub);
  client._enableIdempotentRetries = true;
  client._partitionOptions = { 0: partitionOptions };
  return {
    client,
    send: (...texts) =>
      client.sendBatch(
        texts.map((body) => ({ body })),
        { partitionId: "0" },
      ),
    state: () => client.getPartitionPublishingProperties("0"),
  };
}

describeOnEachEngine("idempotent producers", (server) => {
  const createSmallHub = () => createHub(server, { PartitionCount: 1 });

  it("serves the SDK's buffered producer", async () => {
    const hub = await createSmallHub();
    const producer = new EventHubBufferedProducerClient(
      server.env.EVENTHUBS_CONNECTION_STRING,
      hub,
      {
        enableIdempotentRetries: true,
        maxWaitTimeInMs: 10,
        onSendEventsErrorHandler: ({ error }) => assert.fail(error),
      },
    );
    for (const body of ["a", "b", "c"]) {
      await producer.enqueueEvents([{ body }, { body }]);
      await producer.flush();
    }
    await producer.close();
    assert.equal(bodies(await read(server, hub, 0, 6)).join(""), "aabbcc");
  });

  it("accepts a repeat without storing it, after a crash too", async () => {
    const hub = await createSmallHub();
    const first = idempotentProducer(server, hub);
    const { producerGroupId, ownerLevel, lastPublishedSequenceNumber } = await first.state();
    assert.deepEqual([ownerLevel, lastPublishedSequenceNumber], [0, -1]);
    await first.send("a", "b");
    await first.send("c");
    await first.client.close();
    await server.kill();
    await server.start();

    const again = idempotentProducer(server, hub, { producerGroupId, startingSequenceNumber: -1 });
    await again.send("a", "b");
    await again.send("c");
    await again.send("d");
    assert.deepEqual(await partitionCounts(again.client), [4]);
    assert.equal(bodies(await read(server, hub, 0, 4)).join(""), "abcd");

    const resumed = idempotentProducer(server, hub, { producerGroupId });
    assert.equal((await resumed.state()).lastPublishedSequenceNumber, 3);
  });

  it("refuses a gap, and other events under the numbers of the last batch", async () => {
    const hub = await createSmallHub();
    const from = (startingSequenceNumber) =>
      idempotentProducer(server, hub, { producerGroupId: 0, startingSequenceNumber });
    await from(9).send("a", "b");
    const outOfOrder = /next event must have the number 12/;
    await assert.rejects(from(12).send("gap"), outOfOrder);
    await assert.rejects(from(9).send("x", "y"), outOfOrder);
    await assert.rejects(from(9).send("x"), outOfOrder);
    await assert.rejects(from(9).send("a", "b", "c"), outOfOrder);
    assert.deepEqual(await partitionCounts(producerClient(server, hub)), [2]);
  });

  it("shuts out a producer once one with a higher epoch has come", async () => {
    const hub = await createSmallHub();
    const at = (ownerLevel) => idempotentProducer(server, hub, { producerGroupId: 7, ownerLevel });
    const old = at(1);
    await old.send("a");
    const successor = at(2);
    await successor.state();
    await assert.rejects(old.send("late"), /one with 2 has taken over/);
    await assert.rejects(at(1).send("later"), /one with 2 has taken over/);
    await successor.send("b");
    assert.equal(bodies(await read(server, hub, 0, 2)).join(""), "ab");
  });
});
