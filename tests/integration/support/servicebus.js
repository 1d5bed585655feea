// Service Bus clients.
import { createHmac } from "node:crypto";
import { ServiceBusAdministrationClient, ServiceBusClient } from "@azure/service-bus";
import Long from "long";
import { uniqueName } from "./names.js";
import { eventually } from "./waiting.js";

export const KEY_NAME = "RootManageSharedAccessKey";

const CREDENTIALS = /SharedAccessKeyName=[^;]+;SharedAccessKey=[^;]+/;
const TOKEN_LIFE_SECONDS = 3600;
const RECEIVE_WAIT_MS = 1000;
const SILENCE_MS = 300;
const PEEK_PAGE = 1000;

// The SDK would retry many refusals, 30 seconds apart.
const retryOptions = { maxRetries: 0 };

/** An SDK client, which is closed with the server. */
export function serviceBusClient(server, connectionString, options = {}) {
  const target = connectionString ?? server.env.SERVICEBUS_CONNECTION_STRING;
  const client = new ServiceBusClient(target, { retryOptions, ...options });
  server.beforeClose(() => client.close());
  return client;
}

/** This client always uses HTTPS, so it has to trust the server's authority. */
export function administrationClient(server, connectionString) {
  const target = connectionString ?? server.env.SERVICEBUS_CONNECTION_STRING;
  const options = { retryOptions, tlsOptions: { ca: server.ca } };
  return new ServiceBusAdministrationClient(target, options);
}

/** Resolves to the name of a new queue. */
export async function createQueue(server, settings = {}) {
  const name = uniqueName("queue");
  await administrationClient(server).createQueue(name, settings);
  return name;
}

/** A new queue, with a client, a sender and a receiver of its own. */
export async function openQueue(server, settings) {
  const name = await createQueue(server, settings);
  const client = serviceBusClient(server);
  const sender = client.createSender(name);
  return { name, client, sender, receiver: createReceiver(client, name) };
}

/** A new topic with a subscription for each key of `subscriptions`, whose values are their
 * settings. `receivers` has the same keys. */
export async function openTopic(server, subscriptions, settings = {}) {
  const name = uniqueName("topic");
  const administration = administrationClient(server);
  const client = serviceBusClient(server);
  await administration.createTopic(name, settings);
  const receivers = {};
  for (const [subscription, own] of Object.entries(subscriptions)) {
    await administration.createSubscription(name, subscription, own);
    receivers[subscription] = createReceiver(client, `${name}/Subscriptions/${subscription}`);
  }
  return { name, client, sender: client.createSender(name), receivers };
}

export async function updateQueue(server, name, changes) {
  const administration = administrationClient(server);
  await administration.updateQueue({ ...(await administration.getQueue(name)), ...changes });
}

/** Resolves to {active, deadLetters}. Locked messages count as active. */
export async function messageCounts(server, queue) {
  const properties = await administrationClient(server).getQueueRuntimeProperties(queue);
  return { active: properties.activeMessageCount, deadLetters: properties.deadLetterMessageCount };
}

/** A peek-lock receiver that leaves renewing to the test. */
export function createReceiver(client, queue, options = {}) {
  return client.createReceiver(queue, { maxAutoLockRenewalDurationInMs: 0, ...options });
}

export function deadLetterReceiver({ client, name }, subQueueType = "deadLetter") {
  return createReceiver(client, name, { subQueueType });
}

export function bodies(messages) {
  return messages.map(({ body }) => body);
}

/** Messages whose bodies count from 0. */
export function numbered(count, shared = {}) {
  return Array.from({ length: count }, (_, body) => ({ body, ...shared }));
}

/** Resolves to all that the receiver's entity holds, in every state. */
export async function peekAll(receiver) {
  const messages = [];
  for (;;) {
    const fromSequenceNumber = messages.at(-1)?.sequenceNumber.add(1) ?? Long.ZERO;
    const page = await receiver.peekMessages(PEEK_PAGE, { fromSequenceNumber });
    if (page.length === 0) {
      return messages;
    }
    messages.push(...page);
  }
}

/** Resolves to the bodies of all that the entity at `path` holds. */
export async function bodiesIn(server, path) {
  const client = serviceBusClient(server);
  const messages = await peekAll(client.createReceiver(path));
  await client.close();
  return bodies(messages);
}

/** Waits for exactly `count` messages. */
export async function receive(receiver, count) {
  const messages = [];
  await eventually(`${count} messages`, async () => {
    const options = { maxWaitTimeInMs: RECEIVE_WAIT_MS };
    messages.push(...(await receiver.receiveMessages(count - messages.length, options)));
    return messages.length >= count;
  });
  return messages;
}

/** Resolves to the bodies of whatever arrives in a short while. */
export async function bodiesOnOffer(receiver) {
  const messages = await receiver.receiveMessages(1, { maxWaitTimeInMs: SILENCE_MS });
  return messages.map((message) => message.body);
}

export function messagingKey(server) {
  return server.env.SERVICEBUS_CONNECTION_STRING.match(/SharedAccessKey=([^;]+)/)[1];
}

/** A shared access signature for the entities under `scope`. */
export function sasToken(server, options = {}) {
  const { scope = "", key = messagingKey(server), keyName = KEY_NAME } = options;
  const expiry = Math.floor(Date.now() / 1000) + (options.lifeSeconds ?? TOKEN_LIFE_SECONDS);
  const resource = encodeURIComponent(`sb://${options.host ?? "localhost"}/${scope}`);
  const signature = createHmac("sha256", key).update(`${resource}\n${expiry}`).digest("base64");
  const fields = `sr=${resource}&sig=${encodeURIComponent(signature)}&se=${expiry}&skn=${keyName}`;
  return `SharedAccessSignature ${fields}`;
}

/** The server's connection string, with an authorization rule's key in place of its own. */
export function connectionStringWithKey(server, { keyName, primaryKey }) {
  const credentials = `SharedAccessKeyName=${keyName};SharedAccessKey=${primaryKey}`;
  return server.env.SERVICEBUS_CONNECTION_STRING.replace(CREDENTIALS, credentials);
}

/** The server's connection string, with a token in place of its key. */
export function connectionStringWithToken(server, token) {
  const original = server.env.SERVICEBUS_CONNECTION_STRING;
  return original.replace(CREDENTIALS, `SharedAccessSignature=${token}`);
}
