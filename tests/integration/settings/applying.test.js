// What settings files make, and what they do to what is there already.
import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, it } from "node:test";
import { cosmosClient } from "../support/cosmos.js";
import { PROJECT_ROOT } from "../support/process.js";
import { ENGINES, startServer } from "../support/server.js";
import { administrationClient } from "../support/servicebus.js";
import {
  bodiesIn,
  connectionStringOf,
  emulatorSettings,
  send,
  settingsFile,
  startWithSettings,
  take,
  withClient,
} from "../support/settings.js";

const EXAMPLE = join(PROJECT_ROOT, "examples/settings/holdfast.jsonc");
const FOR_EVER = "P10675199DT2H48M5.4775807S";
const NEWS = /settings applied/;

const UNTIDY_CONFIG = `\ufeff// Saved on Windows: it has a byte-order mark and CR LF.
{
  "$schema": "./Config-schema.json",
  "userConfig": {
    /******** Entities ********/
    "NAMESPACES": [{
      "name": "messaging",
      "queues": [
        { "Name": "bare" },
        { "Name": "nulls", "Properties": { "LockDuration": null, "ForwardTo": "" } },
        /** "Name": is in a comment here. **/
        {
          "name": "quoted",
          "properties": {
            "maxDeliveryCount": "250", // Above the emulator's limit, like the next.
            "DefaultMessageTimeToLive": "P30D",
            "requiresSession": "True",
            "UserMetadata": "see a://b /* no comment **/",
          },
        },
      ],
      "Topics": null,
    }],
    "Logging": { "Type": "File,Console" }, /* the end */
  },
} // without a line break`.replaceAll("\n", "\r\n");

function sqlRule(Name, SqlExpression) {
  return { Name, Properties: { FilterType: "Sql", SqlFilter: { SqlExpression } } };
}

function topicWithRules(Rules) {
  return { Topics: [{ Name: "t", Subscriptions: [{ Name: "s", Rules }] }] };
}

function shop(container, database = {}) {
  const Containers = [{ Name: "items", PartitionKey: "/pk", ...container }];
  return { Databases: [{ Name: "shop", Containers, ...database }] };
}

function shopContainer(server, name = "items") {
  return cosmosClient(server).database("shop").container(name);
}

async function ruleNames(server) {
  const rules = await withClient(server, undefined, async (client) => {
    const found = [];
    for await (const rule of client.createRuleManager("t", "s").listRules()) {
      found.push(rule);
    }
    return found;
  });
  return rules.map(({ name }) => name).sort();
}

describe("the emulator's Config.json", () => {
  it("is taken as people write it, with its defaults and without its limits", async (t) => {
    const { server } = await startWithSettings(t, UNTIDY_CONFIG);
    const administration = administrationClient(server);
    for (const name of ["bare", "nulls"]) {
      const queue = await administration.getQueue(name);
      assert.deepEqual(
        [queue.maxDeliveryCount, queue.lockDuration, queue.duplicateDetectionHistoryTimeWindow],
        [3, "PT1M", "PT20S"],
      );
      assert.equal(queue.defaultMessageTimeToLive, FOR_EVER);
    }
    const quoted = await administration.getQueue("quoted");
    assert.deepEqual(
      [quoted.maxDeliveryCount, quoted.defaultMessageTimeToLive, quoted.requiresSession],
      [250, "P30D", true],
    );
    assert.equal(quoted.userMetadata, "see a://b /* no comment **/");
  });

  it("gives subscriptions their filters and actions", async (t) => {
    const correlation = (CorrelationFilter) => ({
      Name: "r",
      Properties: { FilterType: "Correlation", CorrelationFilter, SqlFilter: null },
    });
    const marking = sqlRule("r", "size > 5");
    marking.Properties.Action = { SqlExpression: "SET marked = 'large'" };
    const Subscriptions = [
      { Name: "all", Rules: [] },
      { Name: "red", Rules: [correlation({ Label: "red", To: "", RequiresPreprocessing: true })] },
      { Name: "typed", Rules: [correlation({ Properties: { size: 7, urgent: true, code: "7" } })] },
      { Name: "sql", Rules: [marking] },
    ];
    const settings = emulatorSettings({ Topics: [{ Name: "t", Subscriptions }] });
    const { server } = await startWithSettings(t, settings);
    await send(server, "t", [
      { body: "red", subject: "red", applicationProperties: { size: 1 } },
      { body: "seven", applicationProperties: { size: 7, urgent: true, code: "7" } },
    ]);

    assert.deepEqual(await bodiesIn(server, "t/Subscriptions/all"), ["red", "seven"]);
    assert.deepEqual(await bodiesIn(server, "t/Subscriptions/red"), ["red"]);
    assert.deepEqual(await bodiesIn(server, "t/Subscriptions/typed"), ["seven"]);
    const [marked] = await take(server, "t/Subscriptions/sql", 1);
    assert.deepEqual([marked.body, marked.applicationProperties.marked], ["seven", "large"]);
  });

  it("goes together with Holdfast's own file, and may be given twice", async (t) => {
    const config = settingsFile(emulatorSettings({ Queues: [{ Name: "target" }] }));
    const own = settingsFile({ Queues: [{ Name: "source", Properties: { ForwardTo: "target" } }] });
    const args = [own, config, config].flatMap((path) => ["--config", path]);
    const server = await startServer(t, { args });
    await send(server, "source", { body: "forwarded" });
    assert.equal((await take(server, "target", 1))[0].body, "forwarded");
    assert.equal((await administrationClient(server).getQueue("source")).maxDeliveryCount, 10);
  });
});

for (const engine of ENGINES) {
  describe(`applying settings (${engine})`, () => {
    it("the example makes what it says, and a second time changes nothing", async (t) => {
      const server = await startServer(t, { engine, args: ["--config", EXAMPLE] });
      assert.match(server.stderr, NEWS);
      const describeAll = async () => ({
        queue: await administrationClient(server).getQueueRuntimeProperties("approvals"),
        products: (await shopContainer(server, "products").read()).resource,
        carts: (await shopContainer(server, "carts").read()).resource,
        offer: (await shopContainer(server, "carts").readOffer()).resource.content,
        storefront: await connectionStringOf(server, "--rule", "storefront"),
        courier: await connectionStringOf(server, "--namespace", "courier"),
      });
      const before = await describeAll();
      await server.restart();
      const after = await describeAll();
      assert.doesNotMatch(server.stderr, NEWS);
      assert.deepEqual(after.queue.modifiedAt, before.queue.modifiedAt);
      assert.deepEqual({ ...after, queue: null }, { ...before, queue: null });

      assert.equal(after.products.indexingPolicy.excludedPaths[0].path, "/description/?");
      assert.equal(after.carts.defaultTtl, 604800);
      assert.equal(after.offer.offerAutopilotSettings.maxThroughput, 4000);
      const { items } = shopContainer(server, "reviews");
      await items.create({ id: "1", productId: "p", author: "Ada" });
      await assert.rejects(items.create({ id: "2", productId: "p", author: "Ada" }), { code: 409 });

      const orders = [40, 900].map((total) => ({ body: total, applicationProperties: { total } }));
      await send(server, "orders", orders, after.storefront);
      assert.equal((await take(server, "approvals", 1))[0].body, 900);
      assert.deepEqual(await bodiesIn(server, "orders/Subscriptions/billing"), [40, 900]);
      await send(server, "parcels", { body: "parcel", sessionId: "van" }, after.courier);
    });

    it("changes what the file mentions, and keeps the rest with its messages", async (t) => {
      const first = [
        { Name: "kept", Properties: { LockDuration: "PT30S", MaxDeliveryCount: 5 } },
        { Name: "forgotten" },
        { Name: "relay", Properties: { ForwardTo: "forgotten" } },
      ];
      const { server, apply } = await startWithSettings(t, { Queues: first }, { engine });
      await send(server, "kept", { body: "one" });
      await send(server, "forgotten", { body: "two" });

      const Properties = { ForwardTo: "", ForwardDeadLetteredMessagesTo: "forgotten" };
      const Queues = [
        { Name: "KEPT", Properties: { LockDuration: "PT2M" } },
        { Name: "relay", Properties },
      ];
      await apply({ Queues });
      assert.match(server.stderr, /0 created, 2 changed/);
      const kept = await administrationClient(server).getQueue("kept");
      assert.deepEqual([kept.lockDuration, kept.maxDeliveryCount], ["PT2M", 5]);
      await send(server, "relay", { body: "three" });
      assert.deepEqual(await bodiesIn(server, "kept"), ["one"]);
      assert.deepEqual(await bodiesIn(server, "forgotten"), ["two"]);
      assert.deepEqual(await bodiesIn(server, "relay"), ["three"]);
    });

    it("takes a list of rules as the whole list, and no list as no change", async (t) => {
      const { server, apply } = await startWithSettings(t, topicWithRules(), { engine });
      const sendSizes = (...sizes) =>
        send(server, "t", sizes.map((size) => ({ body: size, applicationProperties: { size } })));
      assert.deepEqual(await ruleNames(server), ["$Default"]);
      await sendSizes(1);

      const many = Array.from({ length: 40 }, (_, i) => sqlRule(`r${i}`, `size = ${100 + i}`));
      await apply(topicWithRules(many));
      await sendSizes(2, 100, 139);
      await apply(topicWithRules([sqlRule("r0", "size = 3")]));
      assert.match(server.stderr, /0 created, 1 changed, 39 rules deleted/);
      await sendSizes(3, 100, 139);

      await apply(topicWithRules([]));
      assert.deepEqual(await ruleNames(server), ["r0"]);
      assert.deepEqual(await bodiesIn(server, "t/Subscriptions/s"), [1, 100, 139, 3]);
    });

    it("changes a container's policies around its items", async (t) => {
      const UniqueKeyPolicy = { UniqueKeys: [{ Paths: ["/sku"] }] };
      const ConflictResolutionPolicy = { Mode: "LastWriterWins", ConflictResolutionPath: "/price" };
      const fixed = { UniqueKeyPolicy, ConflictResolutionPolicy };
      const first = shop({ DefaultTtl: "-1", ...fixed, Throughput: "400" });
      const { server, apply } = await startWithSettings(t, first, { engine });
      await shopContainer(server).items.create({ id: "a", pk: "p", sku: 1, price: 3 });

      const CompositeIndexes = [[{ Path: "/sku" }, { PATH: "/price", order: "descending" }]];
      await apply(shop({ IndexingPolicy: { CompositeIndexes }, Throughput: 1000 }));
      const container = shopContainer(server);
      const { resource } = await container.read();
      assert.equal(resource.indexingPolicy.compositeIndexes[0][1].order, "descending");
      assert.deepEqual(resource.uniqueKeyPolicy, { uniqueKeys: [{ paths: ["/sku"] }] });
      assert.equal(resource.conflictResolutionPolicy.conflictResolutionPath, "/price");
      assert.equal(resource.defaultTtl, -1);
      assert.equal((await container.readOffer()).resource.content.offerThroughput, 1000);

      await apply({});
      assert.equal((await shopContainer(server).item("a", "p").read()).resource.price, 3);
    });

    it("adopts containers that an SDK made", async (t) => {
      const { server, apply } = await startWithSettings(t, {}, { engine });
      const { database } = await cosmosClient(server).databases.create({ id: "shop" });
      await database.containers.create({ id: "items", partitionKey: "/pk" });
      const partitionKey = { paths: ["/a", "/b"], kind: "MultiHash", version: 2 };
      await database.containers.create({ id: "nested", partitionKey });
      const settings = shop();
      settings.Databases[0].Containers.push({ Name: "nested", PartitionKey: partitionKey.paths });
      await apply(settings);
      assert.doesNotMatch(server.stderr, NEWS);
    });

    it("refuses what cannot be changed in place, and then applies nothing", async (t) => {
      const first = { Queues: [{ Name: "q" }], ...shop() };
      const { server, apply } = await startWithSettings(t, first, { engine });
      const extra = { Name: "extra" };
      const UniqueKeyPolicy = { UniqueKeys: [{ Paths: ["/a"] }] };
      for (const [settings, cause] of [
        [
          { Queues: [extra, { Name: "q", Properties: { RequiresSession: true } }] },
          /settings\.json: Queues\[1\]\.Properties\.RequiresSession: it cannot be changed/,
        ],
        [{ Queues: [extra], Topics: [{ Name: "q" }] }, /Topics\[0\]: 'q' exists .* as a queue/],
        [
          { Queues: [extra], ...shop({ PartitionKey: "/other" }) },
          /Containers\[0\]: a container's partition key cannot be changed/,
        ],
        [
          { Namespaces: [extra], ...shop({ UniqueKeyPolicy }) },
          /Containers\[0\]: a container's unique keys cannot be changed/,
        ],
        [shop({ ConflictResolutionPolicy: { Mode: "Custom" } }), /Policy cannot be changed/],
      ]) {
        await assert.rejects(apply(settings), cause);
      }
      await apply(first);
      assert.equal(server.stderr.replace(/.*no synchronous standby.*\n/, ""), "");
      assert.equal(await administrationClient(server).queueExists("extra"), false);
    });

    it("takes 10,000 entities, whose forwarding targets come later", async (t) => {
      const HALF = 5000;
      const SUBSCRIPTIONS = 49;
      const Queues = Array.from({ length: HALF }, (_, i) => ({
        Name: `q${i}`,
        Properties: { ForwardDeadLetteredMessagesTo: `q${(i + 1) % HALF}` },
      }));
      const Subscriptions = Array.from({ length: SUBSCRIPTIONS }, (_, i) => ({ Name: `s${i}` }));
      const Topics = Array.from({ length: HALF / (SUBSCRIPTIONS + 1) }, (_, i) => ({
        Name: `t${i}`,
        Subscriptions,
      }));
      const { server } = await startWithSettings(t, { Queues, Topics }, { engine });
      assert.match(server.stderr, /10000 created/);
      await server.restart();
      assert.doesNotMatch(server.stderr, NEWS);

      const first = await administrationClient(server).getQueue("q0");
      assert.match(first.forwardDeadLetteredMessagesTo, /q1$/);
      await send(server, "t99", { body: "last" });
      assert.deepEqual(await bodiesIn(server, "t99/Subscriptions/s48"), ["last"]);
    });
  });
}
