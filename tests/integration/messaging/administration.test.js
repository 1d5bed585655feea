// Queues, topics and subscriptions, through the JavaScript SDK's administration client.
import assert from "node:assert/strict";
import { it } from "node:test";
import { createSubscription, createTopic, pick } from "../support/atom.js";
import { uniqueName } from "../support/names.js";
import { LOOPBACK } from "../support/ports.js";
import { describeOnEachEngine } from "../support/server.js";
import {
  administrationClient,
  createQueue,
  createReceiver,
  messageCounts,
  openQueue,
  receive,
  serviceBusClient,
} from "../support/servicebus.js";

const FOR_EVER = "P10675199DT2H48M5.4775807S";
const HOUR_MS = 3_600_000;

const SHARED_DEFAULTS = {
  defaultMessageTimeToLive: FOR_EVER,
  autoDeleteOnIdle: FOR_EVER,
  enableBatchedOperations: true,
  status: "Active",
  availabilityStatus: "Available",
};
const SENDING_DEFAULTS = {
  maxSizeInMegabytes: 1024,
  maxMessageSizeInKilobytes: 256,
  requiresDuplicateDetection: false,
  duplicateDetectionHistoryTimeWindow: "PT10M",
  enablePartitioning: false,
  enableExpress: false,
  authorizationRules: undefined,
};
const RECEIVING_DEFAULTS = {
  lockDuration: "PT1M",
  maxDeliveryCount: 10,
  requiresSession: false,
  deadLetteringOnMessageExpiration: false,
  forwardTo: undefined,
};

const SHARED_SETTINGS = {
  defaultMessageTimeToLive: "P1DT2H",
  autoDeleteOnIdle: "PT1H",
  enableBatchedOperations: false,
  status: "Disabled",
  userMetadata: `<é & "a"></UserMetadata>]]>`,
};
const SENDING_SETTINGS = {
  maxSizeInMegabytes: 2048,
  maxMessageSizeInKilobytes: 1024,
  requiresDuplicateDetection: true,
  duplicateDetectionHistoryTimeWindow: "PT30S",
  enablePartitioning: true,
};
const RECEIVING_SETTINGS = {
  lockDuration: "PT45S",
  maxDeliveryCount: 3,
  requiresSession: true,
  deadLetteringOnMessageExpiration: true,
};

// `place` resolves to the arguments that come before an entity's own name.
const KINDS = {
  Queue: {
    place: async () => [],
    defaults: { ...SHARED_DEFAULTS, ...SENDING_DEFAULTS, ...RECEIVING_DEFAULTS },
    settings: { ...SHARED_SETTINGS, ...SENDING_SETTINGS, ...RECEIVING_SETTINGS },
  },
  Topic: {
    place: async () => [],
    defaults: { ...SHARED_DEFAULTS, ...SENDING_DEFAULTS, supportOrdering: true },
    settings: { ...SHARED_SETTINGS, ...SENDING_SETTINGS, supportOrdering: false },
  },
  Subscription: {
    place: async (server) => [await createTopic(server)],
    defaults: {
      ...SHARED_DEFAULTS,
      ...RECEIVING_DEFAULTS,
      deadLetteringOnFilterEvaluationExceptions: true,
    },
    settings: {
      ...SHARED_SETTINGS,
      ...RECEIVING_SETTINGS,
      deadLetteringOnFilterEvaluationExceptions: false,
    },
  },
};

const invalid = (message) => ({ statusCode: 400, message });
const nameOf = (entity) => entity.name ?? entity.subscriptionName;

function defineLifeCycle(server, kind, { place, defaults, settings }) {
  const call = (verb, ...args) => administrationClient(server)[`${verb}${kind}`](...args);
  const newPath = async () => [...(await place(server)), uniqueName(kind)];

  it(`a new ${kind} has Azure's defaults`, async () => {
    const created = await call("create", ...(await newPath()));
    assert.deepEqual(pick(created, defaults), defaults);
  });

  it(`a ${kind} keeps its settings, and changes to them, over a restart`, async () => {
    const path = await newPath();
    const change = { defaultMessageTimeToLive: "PT1.5S", status: "Active" };
    assert.deepEqual(pick(await call("create", ...path, settings), settings), settings);
    await call("update", { ...(await call("get", ...path)), ...change });

    await server.restart();

    assert.deepEqual(pick(await call("get", ...path), settings), { ...settings, ...change });
  });

  it(`a ${kind} is created once and deleted once, whatever the case of its name`, async () => {
    const path = await newPath();
    const shouted = path.map((name) => name.toUpperCase());
    const missing = { code: "MessageEntityNotFoundError" };
    const created = await call("create", ...path);
    await assert.rejects(call("create", ...shouted), { code: "MessageEntityAlreadyExistsError" });
    assert.equal(nameOf(await call("get", ...shouted)), path.at(-1));

    await call("delete", ...shouted);
    await assert.rejects(call("get", ...path), missing);
    await assert.rejects(call("update", created), missing);
    await assert.rejects(call("delete", ...path), missing);
  });

  it(`every ${kind} is listed once, in pages`, async () => {
    const maxPageSize = 2;
    const parent = await place(server);
    const names = Array.from({ length: 5 }, () => uniqueName(kind));
    await Promise.all(names.map((name) => call("create", ...parent, name)));

    const listed = [];
    const entities = administrationClient(server)[`list${kind}s`](...parent);
    for await (const page of entities.byPage({ maxPageSize })) {
      assert.ok(page.length <= maxPageSize);
      listed.push(...page.map(nameOf));
    }
    assert.deepEqual(listed.filter((name) => names.includes(name)).sort(), names.sort());
  });
}

describeOnEachEngine("administration", (server) => {
  for (const [kind, traits] of Object.entries(KINDS)) {
    defineLifeCycle(server, kind, traits);
  }

  it("allows slashes in the names of queues and topics", async () => {
    const client = administrationClient(server);
    const [queue, topic] = [uniqueName("Orders/Europe"), uniqueName("Events/messages/Europe")];
    await client.createQueue(queue);
    await serviceBusClient(server).createSender(queue.toLowerCase()).sendMessages({ body: 1 });
    const properties = await client.getQueueRuntimeProperties(queue.toUpperCase());
    assert.deepEqual([properties.name, properties.activeMessageCount], [queue, 1]);

    await client.createTopic(topic);
    await client.createSubscription(topic, "Rules");
    const { value } = await client.listSubscriptions(topic).next();
    assert.deepEqual([value.topicName, value.subscriptionName], [topic, "Rules"]);
  });

  it("keeps queues and topics in one space of names", async () => {
    const client = administrationClient(server);
    const [queue, topic] = [await createQueue(server), await createTopic(server)];
    await assert.rejects(client.createTopic(queue), { statusCode: 409 });
    await assert.rejects(client.createSubscription(queue, "s"), invalid(/only topics/));
    const misnamed = { ...(await client.getQueue(queue)), name: topic };
    await assert.rejects(client.updateQueue(misnamed), invalid(/cannot become a queue/));
    assert.equal(await client.queueExists(topic), false);
    assert.equal(await client.topicExists(topic), true);
  });

  it("deletes a queue with its messages", async () => {
    const client = administrationClient(server);
    const { name, sender } = await openQueue(server);
    await sender.sendMessages({ body: 1 });
    await client.deleteQueue(name);
    await client.createQueue(name);
    assert.deepEqual(await messageCounts(server, name), { active: 0, deadLetters: 0 });
  });

  it("deletes a topic with its subscriptions", async () => {
    const client = administrationClient(server);
    const { topic, name } = await createSubscription(server);
    await client.deleteTopic(topic);
    await assert.rejects(client.createSubscription(topic, name), { statusCode: 404 });
    await assert.rejects(client.listSubscriptions(topic).next(), { statusCode: 404 });
    await client.createTopic(topic);
    assert.equal(await client.subscriptionExists(topic, name), false);
  });

  it("counts a queue's messages by state", async () => {
    const { name, sender, receiver } = await openQueue(server);
    const later = { body: 1, scheduledEnqueueTimeUtc: new Date(Date.now() + HOUR_MS) };
    await sender.sendMessages([{ body: 1 }, { body: 2 }, { body: 3 }, { body: 4 }, later, later]);
    await receiver.deadLetterMessage((await receive(receiver, 2))[0]);

    const properties = await administrationClient(server).getQueueRuntimeProperties(name);
    const counts = {
      activeMessageCount: 3,
      scheduledMessageCount: 2,
      deadLetterMessageCount: 1,
      transferDeadLetterMessageCount: 0,
      totalMessageCount: 6,
    };
    assert.deepEqual(pick(properties, counts), counts);
    assert.ok(properties.sizeInBytes > 0);
    assert.ok(properties.createdAt <= properties.accessedAt);
  });

  it("counts a topic's subscriptions, and the messages of each", async () => {
    const client = administrationClient(server);
    const { topic, name } = await createSubscription(server);
    const later = { body: 1, scheduledEnqueueTimeUtc: new Date(Date.now() + HOUR_MS) };
    const sender = serviceBusClient(server).createSender(topic);
    await sender.sendMessages([{ body: 1 }, { body: 2 }, later]);
    await client.createSubscription(topic, "late");

    const properties = await client.getTopicRuntimeProperties(topic);
    assert.deepEqual([properties.subscriptionCount, properties.scheduledMessageCount], [2, 1]);
    const totals = {};
    for await (const each of client.listSubscriptionsRuntimeProperties(topic)) {
      totals[each.subscriptionName] = [each.activeMessageCount, each.totalMessageCount];
    }
    assert.deepEqual(totals, { [name]: [2, 2], late: [0, 0] });
  });

  it("disables sending, and enables it again", async () => {
    const client = administrationClient(server);
    const name = await createQueue(server, { status: "SendDisabled" });
    const send = () => serviceBusClient(server).createSender(name).sendMessages({ body: 1 });
    await assert.rejects(send(), { code: "MessagingEntityDisabled" });
    await client.updateQueue({ ...(await client.getQueue(name)), status: "ReceiveDisabled" });
    await send();
    assert.equal((await messageCounts(server, name)).active, 1);
  });

  it("forwards to a name, and reports a URL that can be sent back", async () => {
    const client = administrationClient(server);
    const target = uniqueName("targets/europe");
    await client.createQueue(target);
    const settings = { forwardTo: target, forwardDeadLetteredMessagesTo: target };
    const { topic, name } = await createSubscription(server, settings);

    const updated = await client.updateSubscription(await client.getSubscription(topic, name));
    assert.equal(new URL(updated.forwardTo).pathname, `/${target}`);
    assert.equal(updated.forwardDeadLetteredMessagesTo, updated.forwardTo);
    const messaging = serviceBusClient(server);
    await messaging.createSender(topic).sendMessages({ body: "onward" });
    assert.equal((await receive(createReceiver(messaging, target), 1))[0].body, "onward");

    const cleared = await client.updateSubscription({ ...updated, forwardTo: "" });
    assert.equal(cleared.forwardTo, undefined);
  });

  it("forwards to nothing but a queue or topic of its own namespace", async () => {
    const target = await createQueue(server);
    const { path } = await createSubscription(server);
    for (const [forwardTo, message] of [
      [`sb://elsewhere.example/${target}`, /^ForwardTo: .* is not in this namespace/],
      [`sb://${LOOPBACK}@elsewhere.example/${target}`, /plain URL/],
      [`${target}?timeout=60`, /plain URL/],
      [`${target}/$DeadLetterQueue`, /name has 1 to 260/],
      [path, /cannot contain '\/Subscriptions'/],
      [`sb://${LOOPBACK}/`, /name has 1 to 260/],
    ]) {
      await assert.rejects(createQueue(server, { forwardTo }), invalid(message));
    }
    await assert.rejects(createQueue(server, { forwardTo: "absent" }), { message: /absent/ });
  });

  it("describes the namespace", async () => {
    const properties = await administrationClient(server).getNamespaceProperties();
    assert.equal(properties.messagingSku, "Standard");
    assert.match(properties.name, /^[\w-]+$/);
    assert.ok(properties.createdAt > new Date(0));
  });

  it("refuses bad names and settings with the cause", async () => {
    const client = administrationClient(server);
    await assert.rejects(client.createQueue("-a"), invalid(/starts and ends with a letter/));
    await assert.rejects(createQueue(server, { lockDuration: "PT6M" }), invalid(/LockDuration/));
    await assert.rejects(createQueue(server, { lockDuration: "soon" }), invalid(/LockDuration/));
    await assert.rejects(createQueue(server, { maxDeliveryCount: 0 }), invalid(/MaxDeliveryCount/));
    await assert.rejects(createTopic(server, { status: "Renaming" }), invalid(/Status/));
  });
});
