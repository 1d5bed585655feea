// Dead letters, and the operator's tools for them.
import assert from "node:assert/strict";
import { createGroup, openHub, producerClient } from "./events.js";
import { httpRequest } from "./http.js";
import { numbered, openQueue, receive, updateQueue } from "./servicebus.js";
import { eventually } from "./waiting.js";

const MESSAGES_PER_BATCH = 500;

/** Runs a command that must succeed, with --json. Resolves to what it printed. */
export async function report(server, ...args) {
  const { status, stdout, stderr } = await server.command(...args, "--json");
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

export function dlq(server, ...args) {
  return report(server, "dlq", ...args);
}

/** Calls the operations API. A body makes it a POST. */
export function ask(server, resource, parameters, body) {
  const url = `${server.env.HOLDFAST_URL}/api/${resource}?${new URLSearchParams(parameters)}`;
  const headers = { authorization: `Bearer ${server.env.HOLDFAST_KEY}` };
  return httpRequest(url, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
}

export async function entityNamed(server, path) {
  return (await server.api("GET", "entities")).json.find((entity) => entity.path === path);
}

export function sequencesOf(letters) {
  return letters.map(({ sequenceNumber }) => sequenceNumber);
}

/** Receives that many messages and dead-letters each, for the reason in its property `why`. */
export async function reject(receiver, count) {
  // One at a time: the SDK may give neighbours that are settled together the same outcome.
  for (const message of await receive(receiver, count)) {
    await receiver.deadLetterMessage(message, {
      deadLetterReason: message.applicationProperties?.why ?? "Bad",
      deadLetterErrorDescription: "It could not be read.",
    });
  }
}

/** A new queue whose dead letters are these messages, numbered from 1. */
export async function queueWithLetters(server, messages, settings) {
  const queue = await openQueue(server, settings);
  for (const message of messages) {
    await queue.sender.sendMessages(message);
  }
  await reject(queue.receiver, messages.length);
  return queue;
}

/** The same for many, whose bodies count from 0. They expire, which is quicker. */
export async function queueWithManyLetters(server, count) {
  const settings = { defaultMessageTimeToLive: "PT0.001S", deadLetteringOnMessageExpiration: true };
  const queue = await openQueue(server, settings);
  const messages = numbered(count);
  while (messages.length > 0) {
    await queue.sender.sendMessages(messages.splice(0, MESSAGES_PER_BATCH));
  }
  const haveExpired = async () => (await entityNamed(server, queue.name)).deadLetters === count;
  await eventually("the messages to expire", haveExpired);
  await updateQueue(server, queue.name, { defaultMessageTimeToLive: "P1D" });
  return queue;
}

/** A new hub of two partitions. Its group `billing` has parked events whose bodies count from 0,
 * the odd ones from partition 1. */
export async function groupWithLetters(server, count, reasonFor = () => "Unreadable") {
  const { hub, producer } = await openHub(server, { PartitionCount: 2 });
  const path = `${hub}/ConsumerGroups/billing`;
  await createGroup(server, hub, "billing");
  const parker = producerClient(server, `${path}/$DeadLetterQueue`);
  const events = numbered(count).map(({ body }) => ({
    body,
    properties: {
      PartitionId: `${body % 2}`,
      SequenceNumber: body,
      DeadLetterReason: reasonFor(body),
    },
  }));
  while (events.length > 0) {
    await parker.sendBatch(events.splice(0, MESSAGES_PER_BATCH));
  }
  await parker.close();
  return { hub, path, producer };
}
