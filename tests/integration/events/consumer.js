// A consumer that shares a hub through the blob checkpoint store, as a process that can be killed.
// Arguments: the hub, the container, and how many events lie between checkpoints.
// It prints each event that it processes as a line of JSON.
import { earliestEventPosition, EventHubConsumerClient } from "@azure/event-hubs";
import { BlobCheckpointStore } from "@azure/eventhubs-checkpointstore-blob";
import { ContainerClient } from "@azure/storage-blob";

const [hub, container, checkpointEvery] = process.argv.slice(2);
const { BLOB_CONNECTION_STRING, EVENTHUBS_CONNECTION_STRING } = process.env;

const blobs = new ContainerClient(BLOB_CONNECTION_STRING, container, {
  retryOptions: { maxTries: 1 },
});
const store = new BlobCheckpointStore(blobs);
const client = new EventHubConsumerClient("$Default", EVENTHUBS_CONNECTION_STRING, hub, store, {
  retryOptions: { maxRetries: 100, retryDelayInMs: 100, timeoutInMs: 5000 },
  loadBalancingOptions: {
    strategy: "greedy",
    updateIntervalInMs: 400,
    partitionOwnershipExpirationIntervalInMs: 3000,
  },
});

async function processEvents(events, context) {
  for (const event of events) {
    const { sequenceNumber, body } = event;
    const at = Number(process.hrtime.bigint() / 1000n);
    const line = JSON.stringify({ partition: context.partitionId, sequenceNumber, body, at });
    await new Promise((resolve) => process.stdout.write(`${line}\n`, resolve));
    if (sequenceNumber % Number(checkpointEvery) === 0) {
      await context.updateCheckpoint(event);
    }
  }
}

client.subscribe(
  { processEvents, processError: async ({ message }) => console.error(message) },
  { startPosition: earliestEventPosition, maxBatchSize: 20, maxWaitTimeInSeconds: 0.2 },
);
