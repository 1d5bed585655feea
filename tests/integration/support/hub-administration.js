// Hubs as the administration API shows them, and a few events to tell whether one keeps its data.
import assert from "node:assert/strict";
import { EventHubProducerClient } from "@azure/event-hubs";
import { atomRequest, elements, entry } from "./atom.js";
import { uniqueName } from "./names.js";

/** The elements of a reply that hold only text, by name. */
export function fieldsOf(xml) {
  const leaves = [...xml.matchAll(/<(\w+)(?: [^>]*)?>([^<]*)<\/\1>/g)];
  return Object.fromEntries(leaves.map(([, name, text]) => [name, text]));
}

/** Resolves to the fields of a hub, consumer group or partition that must be there. */
export async function describePath(server, path) {
  const { status, text } = await atomRequest(server, "GET", path);
  assert.equal(status, 200, text);
  assert.match(text, /^<entry/);
  return fieldsOf(text);
}

/** Resolves to the titles of a feed's entries. */
export async function titlesIn(server, path) {
  const { status, text } = await atomRequest(server, "GET", path);
  assert.equal(status, 200, text);
  const entries = text.split("<entry").slice(1);
  return entries.map((xml) => fieldsOf(xml).title);
}

/** Creates or updates a hub, or a consumer group. Resolves to {status, text}. */
export function putDescription(server, path, members = {}, headers = {}) {
  const body = entry(path.includes("/") ? "ConsumerGroup" : "EventHub", elements(members));
  return atomRequest(server, "PUT", path, { body, headers });
}

/** Resolves to the name of a new hub. */
export async function createHub(server, members) {
  const name = uniqueName("hub");
  const { status, text } = await putDescription(server, name, members);
  assert.equal(status, 201, text);
  return name;
}

/** Calls `use` with an SDK producer that is closed at once, and so never meets a restart. */
export async function withProducer(server, hub, use, connectionString) {
  const target = connectionString ?? server.env.EVENTHUBS_CONNECTION_STRING;
  const producer = new EventHubProducerClient(target, hub, { retryOptions: { maxRetries: 0 } });
  try {
    return await use(producer);
  } finally {
    await producer.close();
  }
}

export function fillFirstPartition(server, hub, count, connectionString) {
  const events = Array.from({ length: count }, (_, body) => ({ body }));
  const send = (producer) => producer.sendBatch(events, { partitionId: "0" });
  return withProducer(server, hub, send, connectionString);
}

export async function countInFirstPartition(server, hub) {
  const state = await withProducer(server, hub, (producer) => producer.getPartitionProperties("0"));
  return state.isEmpty ? 0 : state.lastEnqueuedSequenceNumber - state.beginningSequenceNumber + 1;
}

/** The elements of an AuthorizationRules with one rule. */
export function accessRule(KeyName, PrimaryKey, rights) {
  const Rights = rights.map((AccessRights) => elements({ AccessRights })).join("");
  return elements({ AuthorizationRule: elements({ Rights, KeyName, PrimaryKey }) });
}
