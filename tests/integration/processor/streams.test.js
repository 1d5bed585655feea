// Processors of a hub: their shares of its partitions, and their checkpoints.
import assert from "node:assert/strict";
import { it } from "node:test";
import { earliestEventPosition, EventHubConsumerClient } from "@azure/event-hubs";
import { BlobCheckpointStore } from "@azure/eventhubs-checkpointstore-blob";
import { createBlobContainer } from "../support/blobs.js";
import { createGroup, producerClient } from "../support/events.js";
import { uniqueName } from "../support/names.js";
import { describeWithServer } from "../support/server.js";
import { updateQueue } from "../support/servicebus.js";
import { eventually, eventuallyEqual } from "../support/waiting.js";
import { messagesIn, names, newQueue, Stage } from "./stage.js";
import { fail } from "./steps.js";

const SHORT_OWNERSHIP_MS = 1500;

async function openHub(server, partitions = 1) {
  const source = { PartitionCount: partitions };
  const stage = await Stage.open(server, { hasRelay: true, isHub: true, source });
  const producer = producerClient(server, stage.entity);
  // As events usually are, these are without ids.
  const publish = (partition, inputs) => {
    const events = inputs.map((input) => ({ body: stage.tally(input).body }));
    return producer.sendBatch(events, { partitionId: String(partition) });
  };
  return { stage, publish };
}

async function ownersOf(stage) {
  return (await stage.lag()).map(({ owner }) => owner).sort();
}

function sequencesRunBy(worker) {
  return worker.events("run").map(({ sequence }) => sequence);
}

/** Has the SDK's processor checkpoint each event, until it has had `count`. Resolves to those. */
async function consumeWithSdk(server, hub, store, count) {
  const target = server.env.EVENTHUBS_CONNECTION_STRING;
  const consumer = new EventHubConsumerClient("$Default", target, hub, store);
  const sequences = [];
  const errors = [];
  const handlers = {
    async processEvents(events, context) {
      for (const event of events) {
        await context.updateCheckpoint(event);
        sequences.push(event.sequenceNumber);
      }
    },
    processError: async (error) => errors.push(error),
  };
  consumer.subscribe(handlers, { startPosition: earliestEventPosition });
  try {
    await eventually("the events", () => sequences.length >= count || errors.length > 0);
  } finally {
    await consumer.close();
  }
  assert.deepEqual(errors, []);
  return sequences;
}

describeWithServer(
  "processors of a hub",
  (server) => {
    it("share its partitions, and take over those of one that has died", async () => {
      const { stage, publish } = await openHub(server, 4);
      const start = (instance) =>
        stage.start({ stream: { instance, ownershipMs: SHORT_OWNERSHIP_MS } });
      const inputs = [];
      async function publishToEach(round) {
        for (const [partition, input] of names(4, round).entries()) {
          await publish(partition, [input]);
          inputs.push(input);
        }
      }

      await start("first");
      await publishToEach("alone");
      await eventuallyEqual(() => ownersOf(stage), Array(4).fill("first"));
      const second = await start("second");
      await publishToEach("joining");
      await eventuallyEqual(() => ownersOf(stage), ["first", "first", "second", "second"]);
      await eventually("the second to handle an event", async () => {
        await publishToEach(uniqueName("shared"));
        await stage.untilSettled();
        return second.events("run").length > 0;
      });
      await second.kill();
      await publishToEach("bereft");
      await stage.assertOnceEach(inputs);
      await eventuallyEqual(() => ownersOf(stage), Array(4).fill("first"));
    });

    it("keep a partition's order, show in the lag, and resume from their checkpoint", async () => {
      const { stage, publish } = await openHub(server);
      const inputs = names(25);
      await publish(0, inputs.slice(0, 20));
      const first = await stage.start({ stream: { instance: "first" } });
      await stage.untilSettled();
      const { stdout } = await server.command("lag", stage.entity, "--json");
      const [{ checkpoint, events, owner }] = JSON.parse(stdout);
      assert.deepEqual(
        { checkpoint, events, owner },
        { checkpoint: 19, events: 0, owner: "first" },
      );
      await first.stop();
      assert.deepEqual(await ownersOf(stage), [null]);

      await publish(0, inputs.slice(20));
      const second = await stage.start();
      await stage.assertOnceEach(inputs);
      assert.deepEqual(sequencesRunBy(second), [20, 21, 22, 23, 24]);
      assert.deepEqual([await stage.effects(), await stage.told()], [inputs, inputs]);
    });

    it("take turns with the SDK's, on the same checkpoints", async () => {
      const { stage, publish } = await openHub(server);
      const blobs = await createBlobContainer(server);
      const store = new BlobCheckpointStore(blobs);
      await publish(0, ["a", "b"]);
      assert.deepEqual(await consumeWithSdk(server, stage.entity, store, 2), [0, 1]);

      await publish(0, ["c"]);
      const worker = await stage.start({ stream: { blobContainer: blobs.containerName } });
      await stage.assertOnceEach(["c"]);
      await worker.stop();

      await publish(0, ["d"]);
      assert.deepEqual(await consumeWithSdk(server, stage.entity, store, 1), [3]);
    });

    it("each handle every event, if their consumer groups differ", async () => {
      const { stage, publish } = await openHub(server);
      await createGroup(server, stage.entity, "Audit");
      await publish(0, ["news"]);
      const auditor = await stage.start({ stream: { consumerGroup: "Audit" } });
      await stage.start();
      await auditor.untilCounts({ handled: 1 });
      await stage.assertOnceEach(["news", "news"]);
    });

    it("get past poison that leaves no room for a dead letter's reason", async () => {
      const stage = await Stage.open(server, {
        isHub: true,
        source: { MaxMessageSizeInKilobytes: 1 },
      });
      await stage.start();
      await stage.send({ messageId: "x", body: "x".repeat(950) });
      await stage.untilSettled();
      const [letter] = await stage.deadLetters();
      assert.equal(letter.applicationProperties.SequenceNumber, 0);
      assert.match(letter.deadLetterErrorDescription, /too big.*not a script/);
    });

    it("put dead letters where they are told, and wait until that is possible", async () => {
      const { stage } = await openHub(server);
      const deadLetterEntity = await newQueue(server, { Status: "SendDisabled" });
      const worker = await stage.start({ stream: { deadLetterEntity }, patienceMs: 1 });
      const poison = stage.tally("poison", fail("invalid", "unreadable"));
      await stage.send([poison, stage.tally("sound")]);
      await eventually("a warning", () => /disabled/i.test(worker.warnings));
      assert.equal((await stage.lag())[0].events, 2);

      await updateQueue(server, deadLetterEntity, { status: "Active" });
      await stage.assertOnceEach(["sound"]);
      const [{ body, applicationProperties }] = await messagesIn(server, deadLetterEntity);
      assert.equal(JSON.stringify(body), JSON.stringify(poison.body));
      assert.equal(applicationProperties.DeadLetterErrorDescription, "unreadable");
    });
  },
  { concurrency: true },
);
