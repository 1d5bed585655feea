// The probes behind /health/stamp, the health model, and draining.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { atomRequest } from "../support/atom.js";
import { cosmosClient, cosmosRequest, createContainer, itemsPath } from "../support/cosmos.js";
import { httpRequest } from "../support/http.js";
import { titlesIn } from "../support/hub-administration.js";
import { times } from "../support/items.js";
import { ask, scrape, untilReason } from "../support/monitoring.js";
import { healthOf, Nodes } from "../support/nodes.js";
import { openOutbox, records } from "../support/outbox.js";
import { always, item, startAccount, untilAllHold } from "../support/regions.js";
import { describeOnEachEngine, describeWithServer, ENGINES } from "../support/server.js";
import { createQueue, numbered, openQueue, receive } from "../support/servicebus.js";
import { startServerWithSyncs } from "../support/syncs.js";
import { eventually, eventuallyEqual } from "../support/waiting.js";

const HEALTHY = [200, { status: "healthy" }];
const DRAINING = [503, { status: "draining" }];
const EXIT_YELLOW = 7;
const EXIT_RED = 8;
const MORE_THAN_THE_OPERATOR_THREADS = 8;

async function stampOf(server) {
  const { status, json } = await healthOf(server);
  return [status, json];
}

async function statusOf(server, path) {
  return (await httpRequest(server.env.HOLDFAST_URL + path)).status;
}

describe("health", { concurrency: true }, () => {
  describeOnEachEngine("a probe", defineProbeTests, { concurrency: 1 });

  for (const engine of ENGINES) {
    it(`a stuck disk makes it 503 and red, until that passes (${engine})`, async (t) => {
      const { server, syncs } = await startServerWithSyncs(t, engine);
      syncs.hold();
      const [status, { failing, ...rest }] = await stampOf(server);
      assert.deepEqual([status, rest], [503, { status: "unhealthy" }]);
      // A node that cannot renew its leases may know that first.
      assert.match(failing, engine === "embedded" ? /^store$/ : /^(store|cluster)$/);

      const stuck = times(MORE_THAN_THE_OPERATOR_THREADS, () => server.api("GET", "entities"));
      const [health, scraped] = await Promise.all([server.command("health"), scrape(server)]);
      assert.equal(health.status, EXIT_RED, health.stderr);
      assert.match(health.stdout, /^red: not serving, and out of rotation\n.*\nred +serving /s);
      assert.equal(scraped.value("holdfast_node_serving"), 0);
      assert.equal(await statusOf(server, "/health/live"), 200);

      syncs.restore();
      await Promise.all(stuck);
      await eventuallyEqual(() => stampOf(server), HEALTHY);
    });
  }

  it("a disk that fails makes it 503, and many who ask share one probe", async (t) => {
    const { server, syncs } = await startServerWithSyncs(t, "embedded");
    const before = syncs.count;
    const askers = 100;
    await Promise.all(times(askers, () => stampOf(server)));
    const used = syncs.count - before;
    assert.ok(used > 0 && used < askers / 2, `${used} syncs`);

    syncs.fail();
    await eventuallyEqual(() => stampOf(server), [503, { status: "unhealthy", failing: "store" }]);
    syncs.restore();
  });

  it("a drain holds for every node and over a restart, while they go on serving", async (t) => {
    const nodes = new Nodes(t);
    const [first, second] = [await nodes.add(), await nodes.add("--gateway")];
    const drained = await second.command("drain");
    assert.equal(drained.status, 0, drained.stderr);
    assert.match(drained.stdout, /^\w+: serving, and out of rotation\n.*yellow +drain /s);
    await second.stop();
    await first.restart();
    await second.start();
    for (const node of [first, second]) {
      assert.deepEqual(await stampOf(node), DRAINING);
      assert.equal(await statusOf(node, "/health/node"), 200);
      await createQueue(node);
    }

    const ended = JSON.parse((await first.command("drain", "--end", "--json")).stdout);
    assert.deepEqual([ended.serving, ended.draining], [true, false]);
    assert.deepEqual([await stampOf(first), await stampOf(second)], [HEALTHY, HEALTHY]);
  });

  it("regions keep their probes and drains to themselves, and tell of each other", async (t) => {
    const account = await startAccount(t);
    const { north, south } = account;
    await north.api("POST", "drain");
    await ask(north, "health");
    const copies = await account.createContainer();
    await copies.north.items.create(item("a"));
    await untilAllHold(copies, [item("a")]);
    assert.deepEqual([await stampOf(north), await stampOf(south)], [DRAINING, HEALTHY]);

    await south.drill("inject", always("503"));
    await Promise.all(times(10, () => cosmosRequest(south, "GET", itemsPath(copies.south))));
    assert.equal((await untilReason(south, "errors", "south")).level, "yellow");

    await south.drill("fail");
    assert.deepEqual(await stampOf(south), [503, { status: "unhealthy", failing: "region" }]);
    assert.match((await untilReason(north, "replication", "south")).text, /out of reach/);
  });

  describeWithServer("the model", defineModelTests, { engine: "embedded", concurrency: 1 });
});

function defineProbeTests(server) {
  it("commits, and leaves nothing that a client can see", async () => {
    assert.deepEqual(await stampOf(server), HEALTHY);
    const { resources } = await cosmosClient(server).databases.readAll().fetchAll();
    assert.deepEqual(resources, []);
    assert.deepEqual(await titlesIn(server, "$Resources/queues"), []);
    assert.deepEqual(await ask(server, "entities"), []);
    assert.equal((await server.api("GET", "messages?entity=$probe")).status, 404);
    assert.doesNotMatch((await atomRequest(server, "GET", "$probe")).text, /QueueDescription/);

    const scraped = await scrape(server);
    const count = "holdfast_node_request_duration_seconds_count";
    const counts = ["read", "write", "send"].map((operation) =>
      scraped.value(count, { operation }),
    );
    assert.deepEqual(counts, [0, 0, 0]);
    assert.ok(scraped.samples.every(({ labels }) => !labels.entity && !labels.container));
  });

  it("works again on what it has left in the store", async () => {
    await server.restart();
    assert.deepEqual(await stampOf(server), HEALTHY);
  });
}

function defineModelTests(server) {
  const impatient = "patience=1";

  it("starts green, turns yellow for a dead letter, and the command says so", async (t) => {
    if ((await ask(server, "health")).reasons.some(({ check }) => check === "disk")) {
      t.skip("the disk of the tests is nearly full");
      return;
    }
    const green = await server.command("health");
    assert.deepEqual([green.status, green.stdout], [0, "green: serving, and in rotation\n"]);

    const { name, sender, receiver } = await openQueue(server);
    await sender.sendMessages({ body: "poison" });
    await receiver.deadLetterMessage((await receive(receiver, 1))[0]);
    const reason = await untilReason(server, "deadLetters", name);
    assert.deepEqual([reason.level, reason.text], ["yellow", "dead letters: 1"]);
    const yellow = await server.command("health", "--json");
    assert.equal(yellow.status, EXIT_YELLOW);
    assert.deepEqual(JSON.parse(yellow.stdout), {
      status: "yellow",
      serving: true,
      draining: false,
      reasons: [reason],
    });
    assert.deepEqual(await stampOf(server), HEALTHY);
  });

  describe("reasons", { concurrency: true }, () => {
    it("stopped consumers turn red, and a queue that never had any does not", async () => {
      const [read, unread] = [await openQueue(server), await openQueue(server)];
      await unread.sender.sendMessages(numbered(2));
      await read.sender.sendMessages(numbered(2));
      await read.receiver.completeMessage((await receive(read.receiver, 1))[0]);
      const levelOf = async ({ name }) =>
        (await untilReason(server, "consumers", name, impatient)).level;
      await eventuallyEqual(() => levelOf(read), "red");
      assert.equal(await levelOf(unread), "yellow");

      await read.receiver.completeMessage((await receive(read.receiver, 1))[0]);
      await eventually("the reason to go", async () => {
        const { reasons } = await ask(server, `health?${impatient}`);
        return reasons.every(({ subject }) => subject !== read.name);
      });
    });

    it("a backlog that grows while some is completed", async () => {
      const { name, sender, receiver } = await openQueue(server);
      const reason = await eventually("growth", async () => {
        await sender.sendMessages(numbered(3));
        await receiver.completeMessage((await receive(receiver, 1))[0]);
        const { reasons } = await ask(server, `health?${impatient}`);
        return reasons.find(({ check, subject }) => check === "backlog" && subject === name);
      });
      assert.match(reason.text, /^the backlog of \d+ is growing/);
    });

    it("a throttled container, and an outbox that waits", async () => {
      const container = await createContainer(server, { throughput: 400 });
      const body = item("costly", { terms: times(50_000, (number) => number) });
      const write = () =>
        cosmosRequest(server, "POST", itemsPath(container), { body, partitionKey: "p" });
      assert.deepEqual([(await write()).status, (await write()).status], [201, 429]);
      await untilReason(server, "throttling", `${container.database.id}/${container.id}`);

      const outbox = await openOutbox(server, { settings: { status: "SendDisabled" } });
      await outbox.container.items.create(item("a", { $outbox: records(outbox.queue, 1) }));
      const subject = `${outbox.container.database.id}/${outbox.container.id}`;
      await untilReason(server, "outbox", subject, impatient);
    });
  });

  it("names bad input, and needs the key", async () => {
    const { status, json } = await server.api("GET", "health?patience=0");
    assert.deepEqual(
      [status, json.error],
      [400, "patience must be a number of seconds from 1 to 86400"],
    );
    assert.equal((await server.command("health", "--patience", "soon")).status, 2);
    assert.notEqual((await server.api("GET", "drain")).status, 200);
    assert.equal((await server.api("POST", "drain", "wrong")).status, 401);
    for (const path of ["/metrics", "/api/health", "/api/overview", "/api/workers"]) {
      assert.equal(await statusOf(server, path), 401);
    }
    assert.deepEqual(await stampOf(server), HEALTHY);
  });
}
