// Hubs and throughput units in settings files.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { pick } from "../support/atom.js";
import {
  countInFirstPartition,
  describePath,
  fillFirstPartition,
  titlesIn,
  withProducer,
} from "../support/hub-administration.js";
import { ENGINES, startServer } from "../support/server.js";
import { administrationClient } from "../support/servicebus.js";
import {
  emulatorSettings,
  hubEmulatorSettings,
  settingsFile,
  startWithSettings,
} from "../support/settings.js";

const UNTIDY_CONFIG = `\ufeff{
  "UserConfig": {
    "NamespaceConfig": [{
      "Type": "EventHub",
      "Name": "any-name", // Aspire gives its resource's.
      "Entities": [
        { "Name": "quoted", "PartitionCount": "2", "ConsumerGroups": [{ "Name": "cg1" }] },
        { "Name": "empty", "PartitionCount": 1, "ConsumerGroups": [] },
        { "Name": "missing", "PartitionCount": 40 },
        { "name": "listed", "partitionCount": 3, "consumerGroups": [{ "name": "$default" }] },
      ],
    }],
    "LoggingConfig": { "Type": "File" }
  }
}`.replaceAll("\n", "\r\n");

async function shapeOf(server, hub) {
  const ids = await withProducer(server, hub, (producer) => producer.getPartitionIds());
  return [ids.length, ...(await titlesIn(server, `${hub}/ConsumerGroups`))];
}

describe("the Event Hubs emulator's Config.json", () => {
  it("is taken as people write it, and a second time changes nothing", async (t) => {
    const { server } = await startWithSettings(t, UNTIDY_CONFIG);
    await server.restart();
    assert.equal(server.stderr, "");
    assert.deepEqual(await shapeOf(server, "quoted"), [2, "$Default", "cg1"]);
    assert.deepEqual(await shapeOf(server, "empty"), [1, "$Default"]);
    assert.deepEqual(await shapeOf(server, "missing"), [40, "$Default"]);
    assert.deepEqual(await shapeOf(server, "listed"), [3, "$Default"]);
  });

  it("goes together with the Service Bus emulator's, under the public key", async (t) => {
    const hubs = settingsFile(hubEmulatorSettings([{ Name: "eh1", PartitionCount: 2 }]));
    const queues = settingsFile(emulatorSettings({ Queues: [{ Name: "queue.1" }] }));
    const args = ["--emulator", "--config", hubs, "--config", queues];
    const server = await startServer(t, { args });
    const published =
      `Endpoint=sb://localhost:${server.port("amqp")};SharedAccessKeyName=` +
      "RootManageSharedAccessKey;SharedAccessKey=SAS_KEY_VALUE;UseDevelopmentEmulator=true;";
    await fillFirstPartition(server, "eh1", 1, published);
    assert.equal(await countInFirstPartition(server, "eh1"), 1);
    assert.equal(await administrationClient(server).queueExists("queue.1"), true);
  });
});

for (const engine of ENGINES) {
  describe(`applying hubs' settings (${engine})`, () => {
    const hub = (Properties, ...ConsumerGroups) => ({
      EventHubs: [{ Name: "h", Properties, ConsumerGroups }],
    });

    it("changes what the file mentions, and keeps the rest with its events", async (t) => {
      const properties = { PartitionCount: "2", RetentionTime: "P2D" };
      const defaultGroup = { Name: "$DEFAULT", Properties: { LockDuration: "PT5S" } };
      const first = hub(properties, defaultGroup, { Name: "old" });
      const { server, apply } = await startWithSettings(t, first, { engine });
      await fillFirstPartition(server, "h", 3);
      await apply(hub({ RetentionSizeInMegabytes: 100 }, { Name: "new" }));
      assert.match(server.stderr, /settings applied: 1 created, 1 changed/);
      await apply({});

      const expected = { ...properties, RetentionSizeInMegabytes: "100" };
      assert.deepEqual(pick(await describePath(server, "h"), expected), expected);
      assert.deepEqual(await shapeOf(server, "h"), [2, "$Default", "new", "old"]);
      assert.equal((await describePath(server, "h/ConsumerGroups/$Default")).LockDuration, "PT5S");
      assert.equal(await countInFirstPartition(server, "h"), 3);
    });

    it("refuses another partition count or kind, and then applies nothing", async (t) => {
      const first = hub({ PartitionCount: 2 });
      const { server, apply } = await startWithSettings(t, first, { engine });
      await fillFirstPartition(server, "h", 1);
      for (const [settings, cause] of [
        [
          hub({ PartitionCount: 3 }, { Name: "extra" }),
          /EventHubs\[0\]\.Properties\.PartitionCount: it cannot be changed once 'h' exists/,
        ],
        [
          hubEmulatorSettings([{ Name: "h", PartitionCount: 1 }]),
          /Entities\[0\]\.PartitionCount: it cannot be changed/,
        ],
        [{ Queues: [{ Name: "h" }] }, /Queues\[0\]: 'h' exists already, as a hub/],
        [{ Queues: [{ Name: "q", Properties: { ForwardTo: "h" } }] }, /has no queue or topic 'h'/],
      ]) {
        await assert.rejects(apply(settings), cause);
      }
      await apply(first);
      assert.deepEqual(await shapeOf(server, "h"), [2, "$Default"]);
      assert.equal(await countInFirstPartition(server, "h"), 1);
    });
  });
}

it("only a namespace that is given throughput units has any, and they inflate", async (t) => {
  const BEYOND_ONE_UNIT = 2500;
  const units = { ThroughputUnits: 1, MaximumThroughputUnits: "2" };
  const Namespaces = [{ Name: "small", ...units, EventHubs: [{ Name: "h" }] }];
  const { server } = await startWithSettings(t, { Namespaces });
  const unitsNow = async () => {
    const all = JSON.parse((await server.command("namespaces", "--json")).stdout);
    return all.map((space) => [space.throughputUnits, space.maximumThroughputUnits]).flat();
  };
  assert.deepEqual(await unitsNow(), [null, null, 1, 2]);
  const env = JSON.parse((await server.command("env", "--json", "--namespace", "small")).stdout);
  await fillFirstPartition(server, "h", BEYOND_ONE_UNIT, env.EVENTHUBS_CONNECTION_STRING);
  assert.deepEqual(await unitsNow(), [null, null, 2, 2]);
});
