// Event Hubs clients.
import assert from "node:assert/strict";
import {
  earliestEventPosition,
  EventHubConsumerClient,
  EventHubProducerClient,
} from "@azure/event-hubs";
import { createHub, putDescription } from "./hub-administration.js";
import { eventually } from "./waiting.js";

// The SDK would retry many refusals, 30 seconds apart.
const retryOptions = { maxRetries: 0 };
const MAX_BATCH_SIZE = 200;

export async function putHub(server, name, settings, { replaces = false } = {}) {
  const headers = replaces ? { "if-match": "*" } : {};
  const { status, text } = await putDescription(server, name, settings, headers);
  assert.equal(status, replaces ? 200 : 201, text);
}

export function createGroup(server, hub, group) {
  return putHub(server, `${hub}/ConsumerGroups/${group}`);
}

/** An SDK client, which is closed with the server. */
export function producerClient(server, hub, { connectionString, ...options } = {}) {
  const target = connectionString ?? server.env.EVENTHUBS_CONNECTION_STRING;
  const client = new EventHubProducerClient(target, hub, { retryOptions, ...options });
  server.beforeClose(() => client.close());
  return client;
}

/** A new hub with a producer. */
export async function openHub(server, settings) {
  const hub = await createHub(server, settings);
  return { hub, producer: producerClient(server, hub) };
}

/**
 * Reads one partition, by default from its start. The result's `events` and `errors` fill as they
 * come, and `last` is what the latest delivery said of the partition's last event.
 */
export function subscribe(server, hub, partitionId, options = {}) {
  const { group = "$Default", connectionString, ...subscription } = options;
  const target = connectionString ?? server.env.EVENTHUBS_CONNECTION_STRING;
  const client = new EventHubConsumerClient(group, target, hub, { retryOptions });
  const reader = { events: [], errors: [], close: () => client.close() };
  const handlers = {
    async processEvents(events, context) {
      reader.events.push(...events);
      reader.last = context.lastEnqueuedEventProperties;
    },
    async processError(error) {
      reader.errors.push(error);
      // It would otherwise attach again.
      client.close();
    },
  };
  const defaults = {
    startPosition: earliestEventPosition,
    maxBatchSize: MAX_BATCH_SIZE,
    maxWaitTimeInSeconds: 0.05,
  };
  client.subscribe(String(partitionId), handlers, { ...defaults, ...subscription });
  server.beforeClose(reader.close);
  return reader;
}

/** Waits until a reader has at least `count` events, and resolves to all that it has. */
export async function eventsOf(reader, count) {
  await eventually(`${count} events`, () => reader.events.length >= count || reader.errors[0]);
  assert.deepEqual(reader.errors, []);
  return reader.events;
}

export function errorOf(reader) {
  return eventually("the reader to fail", () => reader.errors[0]);
}

/** Reads at least `count` events with a reader of its own. */
export async function read(server, hub, partitionId, count, options) {
  const reader = subscribe(server, hub, partitionId, options);
  try {
    return await eventsOf(reader, count);
  } finally {
    await reader.close();
  }
}

/** Resolves to the number of events that each partition has ever had. */
export async function partitionCounts(client) {
  const ids = await client.getPartitionIds();
  const properties = await Promise.all(ids.map((id) => client.getPartitionProperties(id)));
  return properties.map(({ lastEnqueuedSequenceNumber }) => lastEnqueuedSequenceNumber + 1);
}
