// `holdfast lag`, against counts that the tests make themselves.
import assert from "node:assert/strict";
import { it } from "node:test";
import { earliestEventPosition, EventHubConsumerClient } from "@azure/event-hubs";
import { BlobCheckpointStore } from "@azure/eventhubs-checkpointstore-blob";
import { atomRequest } from "../support/atom.js";
import { createBlobContainer, putBlob } from "../support/blobs.js";
import { EXIT } from "../support/commands.js";
import { createGroup, openHub, producerClient, putHub, read } from "../support/events.js";
import { httpRequest } from "../support/http.js";
import { createHub } from "../support/hub-administration.js";
import { describeOnEachEngine, describeWithServer } from "../support/server.js";
import { connectionStringOf, settingsFile } from "../support/settings.js";
import { eventually, sleep } from "../support/waiting.js";

// Long enough for two things to get different times.
const TICK_MS = 20;

const PAST_THE_END = "the checkpoint is past the last event";
const OLDER_THAN_HUB = "the checkpoint is older than the hub";
const SHARED_HOST = "the checkpoint's host fits several namespaces";

async function lag(server, ...args) {
  const { status, stdout, stderr } = await server.command("lag", "--json", ...args);
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

function send(producer, partition, count) {
  const events = Array.from({ length: count }, (_, body) => ({ body }));
  return producer.sendBatch(events, { partitionId: String(partition) });
}

function putCheckpoint(container, hub, metadata, host = "localhost") {
  return putBlob(container, `${host}/${hub}/$default/checkpoint/0`, "", { metadata });
}

/** Of a hub's first group and partition. */
async function standing(server, hub, ...args) {
  const [{ checkpoint, events, warning }] = await lag(server, hub, ...args);
  return warning ? [checkpoint, events, warning] : [checkpoint, events];
}

describeOnEachEngine("lag", (server) => {
  it("follows an SDK consumer's checkpoints and claims, and outlives a crash", async () => {
    const { hub, producer } = await openHub(server, { PartitionCount: 3 });
    await createGroup(server, hub, "Billing");
    await Promise.all([send(producer, 0, 10), send(producer, 1, 5)]);
    const store = new BlobCheckpointStore(await createBlobContainer(server));
    const target = server.env.EVENTHUBS_CONNECTION_STRING;
    const options = { loadBalancingOptions: { strategy: "greedy" } };
    const consumer = new EventHubConsumerClient("Billing", target, hub, store, options);
    server.beforeClose(() => consumer.close());
    const errors = [];
    let checkpoints = 0;
    const handlers = {
      async processEvents(events, context) {
        for (const event of events.filter(({ sequenceNumber }) => sequenceNumber === 4)) {
          await context.updateCheckpoint(event);
          checkpoints += 1;
        }
      },
      processError: async (error) => errors.push(error),
    };
    consumer.subscribe(handlers, { startPosition: earliestEventPosition });
    await eventually("two checkpoints", () => checkpoints === 2 || errors.length > 0);
    assert.deepEqual(errors, []);

    const columns = ["consumerGroup", "partition", "lastSequenceNumber", "checkpoint", "events"];
    const table = (rows) => rows.map((row) => columns.map((column) => row[column]));
    const expected = [
      ["$Default", "0", 9, null, 10],
      ["$Default", "1", 4, null, 5],
      ["$Default", "2", -1, null, 0],
      ["Billing", "0", 9, 4, 5],
      ["Billing", "1", 4, 4, 0],
      ["Billing", "2", -1, null, 0],
    ];
    const rows = await lag(server, hub);
    assert.deepEqual(table(rows), expected);
    assert.deepEqual(Object.keys(rows[0]), ["namespace", "hub", ...columns, "seconds", "owner"]);
    const host = producer.fullyQualifiedNamespace;
    const [{ ownerId }] = await store.listOwnership(host, hub, "billing");
    const owners = rows.map(({ owner }) => owner);
    assert.deepEqual(owners, [null, null, null, ownerId, ownerId, ownerId]);

    await Promise.all([consumer.close(), producer.close()]);
    await server.kill();
    await server.start();
    const afterwards = await lag(server, hub);
    assert.deepEqual(table(afterwards), expected);
    assert.ok(afterwards.every(({ owner }) => owner === null));
  });

  it("is as old as the first event after the checkpoint", async () => {
    const { hub, producer } = await openHub(server, { PartitionCount: 1 });
    const container = await createBlobContainer(server);
    for (let i = 0; i < 3; i++) {
      await send(producer, 0, 1);
      await sleep(TICK_MS);
    }
    for (const event of await read(server, hub, 0, 3)) {
      const before = Date.now();
      const [{ seconds }] = await lag(server, hub);
      const measuredAt = event.enqueuedTimeUtc.getTime() + Math.round(seconds * 1000);
      assert.ok(before <= measuredAt && measuredAt <= Date.now(), `${seconds} seconds`);
      await putCheckpoint(container, hub, { sequencenumber: String(event.sequenceNumber) });
    }
    const [{ events, seconds }] = await lag(server, hub);
    assert.deepEqual([events, seconds], [0, 0]);
  });

  it("does not count trimmed events", async () => {
    const { hub, producer } = await openHub(server, { PartitionCount: 1, RetentionTime: "PT1S" });
    await send(producer, 0, 10);
    await putCheckpoint(await createBlobContainer(server), hub, { sequencenumber: "2" });
    await eventually("a trim", async () => (await producer.getPartitionProperties("0")).isEmpty);
    assert.deepEqual(await standing(server, hub), [2, 0]);
    await putHub(server, hub, { RetentionTime: "P1D" }, { replaces: true });
    await send(producer, 0, 3);
    assert.deepEqual(await standing(server, hub), [2, 3]);
  });

  it("takes the newest checkpoint of any container and spelling", async () => {
    const { hub, producer } = await openHub(server, { PartitionCount: 1 });
    await send(producer, 0, 10);
    const [first, second] = [await createBlobContainer(server), await createBlobContainer(server)];
    await putCheckpoint(second, hub, { sequencenumber: "7" }, "127.0.0.1:5672");
    await putCheckpoint(first, hub.toUpperCase(), { SequenceNumber: "3" }, "[::1]:5672");
    assert.deepEqual(await standing(server, hub), [3, 6]);
    await first.delete();
    assert.deepEqual(await standing(server, hub), [7, 2]);
    await putCheckpoint(second, hub, { offset: "8" });
    assert.deepEqual(await standing(server, hub), [8, 1]);
    await putCheckpoint(second, hub, { sequencenumber: "-1", offset: "-1" });
    assert.deepEqual(await standing(server, hub), [null, 10]);
  });

  it("passes over blobs that only look like checkpoints", async () => {
    const { hub, producer } = await openHub(server, { PartitionCount: 1 });
    await send(producer, 0, 10);
    const container = await createBlobContainer(server);
    const endings = ["checkpoint/1", "checkpoint/4294967296", "checkpoint/0/x", "checkpoint/", "0"];
    const names = [...endings.map((end) => `h/${hub}/$default/${end}`), `h/${hub}`, "h"];
    for (const name of names) {
      await putBlob(container, name, "", { metadata: { sequencenumber: "5" } });
    }
    assert.deepEqual(await standing(server, hub), [null, 10]);
  });

  it("distrusts a checkpoint from a deleted hub, or past the end", async () => {
    const hub = await createHub(server, { PartitionCount: 1 });
    const container = await createBlobContainer(server);
    await putCheckpoint(container, hub, { sequencenumber: "0" });
    assert.deepEqual(await standing(server, hub), [null, 0, PAST_THE_END]);

    await sleep(TICK_MS);
    await atomRequest(server, "DELETE", hub);
    await putHub(server, hub, { PartitionCount: 1 });
    await send(producerClient(server, hub), 0, 5);
    assert.deepEqual(await standing(server, hub), [null, 5, OLDER_THAN_HUB]);
    await putCheckpoint(container, hub, { sequencenumber: "0" });
    assert.deepEqual(await standing(server, hub), [0, 4]);
  });
});

const hubs = (...names) => names.map((Name) => ({ Name, Properties: { PartitionCount: 1 } }));
const NAMESPACES = {
  EventHubs: hubs("shared", "split"),
  Namespaces: [
    { Name: "keyed", EventHubs: hubs("shared", "own") },
    { Name: "hosted", HostNames: ["events.example"], EventHubs: hubs("split") },
  ],
};

describeWithServer(
  "lag in several namespaces",
  (server) => {
    const standings = async (hub) => {
      const rows = await lag(server, hub);
      return rows.map(({ namespace, checkpoint, warning }) => [namespace, warning ?? checkpoint]);
    };
    const fill = async (hub, namespace) => {
      const given = await connectionStringOf(server, "--namespace", namespace);
      const connectionString = given.replace("events.example", "127.0.0.1");
      await send(producerClient(server, hub, { connectionString }), 0, 10);
    };

    it("gives a checkpoint to the only namespace that has its hub", async () => {
      await fill("own", "keyed");
      await putCheckpoint(await createBlobContainer(server), "own", { sequencenumber: "1" });
      assert.deepEqual(await standings("own"), [["keyed", 1]]);
    });

    it("tells namespaces apart by their hosts", async () => {
      await Promise.all([fill("split", "default"), fill("split", "hosted")]);
      const container = await createBlobContainer(server);
      await putCheckpoint(container, "split", { sequencenumber: "2" }, "events.example:5671");
      await putCheckpoint(container, "split", { sequencenumber: "1" });
      await putCheckpoint(container, "split", { sequencenumber: "3" }, "keyed.example.com");
      assert.deepEqual(await standings("split"), [
        ["default", 1],
        ["hosted", 2],
      ]);
      assert.deepEqual(await standing(server, "split", "--namespace", "hosted"), [2, 7]);
    });

    it("does not guess where only the key chose", async () => {
      await Promise.all([fill("shared", "default"), fill("shared", "keyed")]);
      const container = await createBlobContainer(server);
      await putCheckpoint(container, "shared", { sequencenumber: "9" });
      const keyed = await standing(server, "shared", "--namespace", "keyed");
      assert.deepEqual(keyed, [null, 10, SHARED_HOST]);
      await putCheckpoint(container, "shared", { sequencenumber: "4" }, "keyed.example.com");
      assert.deepEqual(await standings("shared"), [
        ["default", SHARED_HOST],
        ["keyed", 4],
      ]);
    });

    it("lists every hub in order, or those that are asked for", async () => {
      const hubsOf = async (...args) => (await lag(server, ...args)).map(({ hub }) => hub).join();
      assert.equal(await hubsOf(), "shared,split,own,shared,split");
      assert.equal(await hubsOf("--namespace", "keyed", "--group", "$DEFAULT"), "own,shared");
      const { stdout } = await server.command("lag", "OWN");
      assert.match(stdout, /^namespace +hub +consumerGroup +partition .*\n[- ]+\nkeyed +own /);
    });

    it("says what it cannot find", async () => {
      const mistakes = [
        [["missing"], /no hub 'missing'/],
        [["own", "--namespace", "hosted"], /no hub 'own'/],
        [["--group", "missing"], /no hub has the consumer group 'missing'/],
        [["own", "--group", "missing"], /no hub 'own' with the consumer group 'missing'/],
        [["--namespace", "missing"], /no namespace 'missing'/],
      ];
      for (const [args, message] of mistakes) {
        const { status, stdout, stderr } = await server.command("lag", ...args);
        assert.deepEqual([status, stdout], [EXIT.notFound, ""]);
        assert.match(stderr, message);
      }
    });

    it("is served only to the operator", async () => {
      const url = `${server.env.HOLDFAST_URL}/api/lag`;
      const headers = { authorization: `Bearer ${server.env.HOLDFAST_KEY}` };
      assert.equal((await httpRequest(url)).status, 401);
      assert.equal((await httpRequest(`${url}?hub=%zz`, { headers })).status, 400);
      assert.equal((await httpRequest(`${url}?hub=own`, { headers })).json[0].namespace, "keyed");
    });
  },
  { args: ["--config", settingsFile(NAMESPACES)] },
);
