// Metrics, the overview and worker counts, against what the tests have done themselves.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { createBlobContainer, putBlob } from "../support/blobs.js";
import { cosmosClient, createContainer } from "../support/cosmos.js";
import { createGroup, openHub } from "../support/events.js";
import {
  ask,
  isOfNode,
  promtool,
  requestMetrics,
  scrape,
  scrapeWhen,
} from "../support/monitoring.js";
import { Nodes } from "../support/nodes.js";
import { PROJECT_ROOT } from "../support/process.js";
import { item } from "../support/regions.js";
import { describeOnEachEngine, describeWithServer } from "../support/server.js";
import { numbered, openQueue, openTopic, receive } from "../support/servicebus.js";
import { eventually, eventuallyEqual, sleep } from "../support/waiting.js";

const HOUR_MS = 3_600_000;
const WORK_MS = 100;

function valuesIn(scraped, labels, names) {
  return Object.fromEntries(names.map((name) => [name, scraped.value(`holdfast_${name}`, labels)]));
}

function untilValues(server, labels, expected) {
  const read = async () => valuesIn(await scrape(server), labels, Object.keys(expected));
  return eventuallyEqual(read, expected);
}

function workersOf(server, entity, query = "") {
  return eventually("a recommendation", async () => {
    const { status, json } = await server.api("GET", `workers?entity=${entity}&${query}`);
    return status === 200 && json;
  });
}

function defineCountTests(server) {
  it("count a queue's and a topic's messages", async () => {
    const { name: entity, sender, receiver } = await openQueue(server);
    await sender.sendMessages(numbered(6));
    await sender.scheduleMessages({ body: "later" }, new Date(Date.now() + HOUR_MS));
    const [done, poison] = await receive(receiver, 3);
    await receiver.completeMessage(done);
    await receiver.deadLetterMessage(poison);
    await untilValues(
      server,
      { entity, kind: "queue" },
      {
        active_messages: 4,
        scheduled_messages: 1,
        dead_letters: 1,
        incoming_messages_total: 6,
        completed_messages_total: 1,
        busy_workers: 1,
      },
    );

    const topic = await openTopic(server, { first: {}, second: {} });
    await topic.sender.sendMessages(numbered(2));
    const expected = { incoming_messages_total: 2, active_messages: undefined };
    await untilValues(server, { entity: topic.name }, expected);
    const subscription = { entity: `${topic.name}/Subscriptions/second` };
    await untilValues(server, subscription, { ...expected, active_messages: 2 });
  });

  it("give the lag of each partition, for the groups that are in use", async () => {
    const { hub, producer } = await openHub(server, { PartitionCount: 2 });
    await createGroup(server, hub, "Billing");
    await producer.sendBatch(numbered(7), { partitionId: "0" });
    await producer.sendBatch(numbered(2), { partitionId: "1" });
    const metadata = { sequencenumber: "2", offset: "2" };
    const name = `localhost/${hub}/billing/checkpoint/0`;
    await putBlob(await createBlobContainer(server), name, "", { metadata });

    const entity = `${hub}/ConsumerGroups/Billing`;
    await untilValues(server, { entity, partition: "0" }, { consumer_lag_events: 4 });
    const scraped = await scrape(server);
    const unused = { entity: `${hub}/ConsumerGroups/$Default` };
    assert.equal(scraped.value("holdfast_consumer_lag_events", { entity, partition: "1" }), 2);
    assert.equal(scraped.value("holdfast_consumer_lag_events", unused), undefined);
    assert.equal(scraped.value("holdfast_incoming_messages_total", { entity: hub }), 9);
    const { workers, backlog } = await workersOf(server, entity);
    assert.deepEqual({ workers, backlog }, { workers: 1, backlog: 6 });
  });

  it("add up the charges that clients were told, against the provision", async () => {
    const { database } = await cosmosClient(server).databases.create({
      id: "shared",
      throughput: 1000,
    });
    const { container } = await database.containers.create({ id: "items", partitionKey: "/pk" });
    const before = await scrape(server);
    const answers = [
      await container.items.create(item("a")),
      await container.item("a", "p").read(),
      await container.item("missing", "p").read(),
    ];
    const labels = { database: "shared", container: "items", payer: "shared" };
    const after = await scrapeWhen(server, "holdfast_node_request_units_total", labels, Boolean);
    const told = answers.reduce((sum, { requestCharge }) => sum + requestCharge, 0);
    assert.equal(after.value("holdfast_node_request_units_total", labels), +told.toFixed(2));
    assert.equal(after.value("holdfast_provisioned_request_units", { payer: "shared" }), 1000);

    const added = (...which) => after.value(...which) - before.value(...which);
    const count = "holdfast_node_request_duration_seconds_count";
    const notFound = { operation: "read", cause: "client" };
    assert.equal(added(count, { operation: "read" }), 2);
    assert.equal(added(count, { operation: "write" }), 1);
    assert.equal(added("holdfast_node_request_failures_total", notFound), 1);
  });
}

function defineFormatTests(server) {
  it("keep odd names as text, satisfy promtool, and are all in the manual", async () => {
    const id = 'a"} 1\nfake{b="é, \u202e';
    const container = await createContainer(server, { id, throughput: 400 });
    const labels = { database: container.database.id, container: id };
    const scraped = await scrapeWhen(server, "holdfast_node_request_units_total", labels, 0);
    assert.ok(scraped.samples.every(({ name }) => name !== "fake"));
    await promtool(["check", "metrics"], { input: scraped.text });

    const manual = readFileSync(join(PROJECT_ROOT, "docs/monitoring.md"), "utf8");
    const names = scraped.text.match(/(?<=^# TYPE )\w+/gm);
    const mentioned = manual.match(/\b(holdfast|process)_\w+/g);
    const families = mentioned.map((name) => name.replace(/_(bucket|count)$/, ""));
    assert.deepEqual(new Set(families), new Set(names));
  });

  it("refuse an unknown scope", async () => {
    const { status, json } = await requestMetrics(server, "scope=planet");
    assert.deepEqual([status, json.error], [400, "scope must be node or region"]);
  });

  it("show in the overview", async () => {
    const { sender } = await openQueue(server);
    const container = await createContainer(server);
    const busy = ["requests", "requestUnits", "messagesIn"].map((name) => `${name}PerSecond`);
    const { history, ...facts } = await eventually("a busy point", async () => {
      await sender.sendMessages({ body: "more" });
      await container.items.upsert(item("a"));
      await sleep(WORK_MS);
      const overview = await ask(server, "overview");
      return busy.every((name) => overview.history.at(-1)?.[name] > 0) && overview;
    });
    assert.deepEqual([facts.region, facts.engine], ["local", "embedded"]);
    assert.ok(facts.diskFreeBytes > 0 && facts.diskFreeBytes < facts.diskTotalBytes);
    for (const name of ["latencyP99Ms", "activeMessages", "cpuPercent", "memoryBytes"]) {
      assert.ok(history.at(-1)[name] > 0, name);
    }
  });

  it("call for no worker, then one, and then more when one is too slow", async () => {
    const { name, sender, receiver } = await openQueue(server);
    assert.equal((await workersOf(server, name)).workers, 0);
    await sender.sendMessages(numbered(500));
    await eventuallyEqual(async () => (await workersOf(server, name)).workers, 1);

    // Even at the best pace that this can have, one worker needs most of a minute.
    await eventually("more workers", async () => {
      const [message] = await receive(receiver, 1);
      await workersOf(server, name);
      await sleep(WORK_MS);
      await receiver.completeMessage(message);
      return (await workersOf(server, name, "within=5")).workers > 1;
    });
    const { stdout } = await server.command("workers", name.toUpperCase(), "--json");
    const [{ entity, secondsEach }] = JSON.parse(stdout);
    assert.deepEqual([entity, secondsEach > 0], [name, true]);
    assert.match((await server.command("workers")).stdout, new RegExp(` ${name} +\\d+ `));
  });

  it("have no worker count for a topic, or for what does not exist", async () => {
    const topic = await openTopic(server, { only: {} });
    await workersOf(server, `${topic.name}/Subscriptions/only`);
    const { status, json } = await server.api("GET", `workers?entity=${topic.name}`);
    assert.deepEqual(
      [status, json.error],
      [400, `'${topic.name}' is a topic; name one of its subscriptions`],
    );
    assert.equal((await server.command("workers", "absent")).status, 3);
    assert.equal((await server.api("GET", "workers?namespace=absent")).status, 404);
  });
}

describe("metrics", { concurrency: 2 }, () => {
  describeOnEachEngine("metrics", defineCountTests, { concurrency: 1 });
  describeWithServer("metrics", defineFormatTests, { engine: "embedded", concurrency: 1 });

  it("of a region are the same on each node, and a node's are its own", async (t) => {
    const nodes = new Nodes(t);
    const [first, second] = [await nodes.add(), await nodes.add()];
    const { name: entity, sender } = await openQueue(first);
    await sender.sendMessages(numbered(3));
    const sends = ["holdfast_node_request_duration_seconds_count", { operation: "send" }];
    for (const [node, sent] of new Map().set(first, 1).set(second, 0)) {
      await scrapeWhen(node, "holdfast_active_messages", { entity }, 3);
      const [own, shared] = [await scrape(node, "scope=node"), await scrape(node, "scope=region")];
      assert.equal(own.value(...sends), sent);
      assert.equal(shared.value("holdfast_active_messages", { entity }), 3);
      assert.ok(own.samples.every(({ name }) => isOfNode(name)));
      assert.ok(shared.samples.every(({ name }) => !isOfNode(name)));
    }
  });
});
