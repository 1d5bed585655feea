// Hubs and consumer groups through the administration API.
import assert from "node:assert/strict";
import { it } from "node:test";
import { atomRequest, entry, pick } from "../support/atom.js";
import {
  accessRule,
  countInFirstPartition,
  createHub,
  describePath,
  fieldsOf,
  fillFirstPartition,
  putDescription,
  titlesIn,
  withProducer,
} from "../support/hub-administration.js";
import { describeOnEachEngine, describeWithServer } from "../support/server.js";
import {
  administrationClient,
  connectionStringWithKey,
  createQueue,
  sasToken,
} from "../support/servicebus.js";

const UPDATE = { "if-match": "*" };

async function put(server, path, members, headers) {
  const { status, text } = await putDescription(server, path, members, headers);
  assert.equal(status, headers === UPDATE ? 200 : 201, text);
  return fieldsOf(text);
}

function assertIncludes(fields, expected) {
  assert.deepEqual(pick(fields, expected), expected);
}

async function assertRefused(request, status, cause) {
  const reply = await request;
  assert.match(reply.text, cause);
  assert.equal(reply.status, status);
}

describeOnEachEngine("administered hubs", (server) => {
  it("keep their settings, groups and events through a crash", async () => {
    const settings = {
      Status: "ReceiveDisabled",
      UserMetadata: "a &amp; b",
      PartitionCount: "3",
      RetentionTime: "P1DT12H",
      RetentionSizeInMegabytes: "64",
      MaxMessageSizeInKilobytes: "2048",
      MaxSizeInMegabytes: "5",
    };
    const hub = await createHub(server, settings);
    const groupSettings = { UserMetadata: "billing's", LockDuration: "PT30S" };
    const group = await put(server, `${hub}/consumergroups/Billing`, groupSettings);
    await fillFirstPartition(server, hub, 2);
    await server.kill();
    await server.start();

    assertIncludes(await describePath(server, hub), { ...settings, MessageRetentionInDays: "2" });
    assert.equal(group.LockDuration, "PT30S");
    assert.deepEqual(await describePath(server, `${hub}/ConsumerGroups/billing`), group);
    assert.deepEqual(await titlesIn(server, `${hub}/ConsumerGroups`), ["$Default", "Billing"]);
    assert.equal(await countInFirstPartition(server, hub), 2);
  });

  it("start empty when they are deleted and made again", async () => {
    const hub = await createHub(server, { PartitionCount: 1 });
    await put(server, `${hub}/ConsumerGroups/g`);
    await fillFirstPartition(server, hub, 2);
    assert.equal((await atomRequest(server, "DELETE", hub)).status, 200);
    await server.restart();
    assert.match((await atomRequest(server, "GET", hub)).text, /^<feed/);

    await put(server, hub, { PartitionCount: 2 });
    assert.deepEqual(await titlesIn(server, `${hub}/ConsumerGroups`), ["$Default"]);
    assert.equal(await countInFirstPartition(server, hub), 0);
  });
});

describeWithServer("the administration of hubs", (server) => {
  it("gives Azure's defaults, and the partitions that the SDK sees", async () => {
    const hub = await createHub(server);
    const { text } = await atomRequest(server, "GET", hub);
    const fields = fieldsOf(text);
    assertIncludes(fields, { MessageRetentionInDays: "7", PartitionCount: "4", Status: "Active" });
    const ids = [...text.matchAll(/<d2p1:string>(\d+)</g)].map(([, id]) => id);
    const seen = await withProducer(server, hub, (producer) => producer.getEventHubProperties());
    assert.deepEqual([ids, new Date(fields.CreatedAt)], [seen.partitionIds, seen.createdOn]);
  });

  it("takes back its own description, unless the two retentions disagree", async () => {
    const hub = await createHub(server, { RetentionTime: "PT1H" });
    const { text } = await atomRequest(server, "GET", hub);
    const update = (body) => atomRequest(server, "PUT", hub, { body, headers: UPDATE });
    assert.equal((await update(text)).text, text);
    await assertRefused(update(text.replace("InDays>1<", "InDays>3<")), 400, /disagree/);
  });

  it("keeps the partitions, retention and sizes that an update leaves out", async () => {
    const kept = { PartitionCount: "2", RetentionTime: "P30D", RetentionSizeInMegabytes: "9" };
    const hub = await createHub(server, { ...kept, Status: "Disabled" });
    const updated = await put(server, hub, { UserMetadata: "new" }, UPDATE);
    assertIncludes(updated, { ...kept, UserMetadata: "new", Status: "Active" });
    const shortened = await put(server, hub, { MessageRetentionInDays: 3 }, UPDATE);
    assertIncludes(shortened, { ...kept, RetentionTime: "P3D" });

    const group = `${hub}/ConsumerGroups/$default`;
    await put(server, group, { LockDuration: "PT5S" }, UPDATE);
    assert.equal((await put(server, group, { UserMetadata: "a" }, UPDATE)).LockDuration, "PT5S");
  });

  it("refuses what a hub cannot be or have", async () => {
    const hub = await createHub(server);
    const queue = await createQueue(server);
    const attempt = (...rest) => putDescription(server, ...rest);
    const putBody = (path, kind) => atomRequest(server, "PUT", path, { body: entry(kind) });
    const defaultGroup = `${hub}/ConsumerGroups/$default`;
    await assertRefused(attempt(hub, { PartitionCount: 8 }, UPDATE), 400, /PartitionCount cannot/);
    await assertRefused(attempt(queue), 409, /already exists/);
    await assertRefused(attempt(queue, {}, UPDATE), 400, /is a queue, and cannot become a hub/);
    await assertRefused(attempt(`${queue}/ConsumerGroups/g`), 400, /only hubs have/);
    await assertRefused(attempt(defaultGroup), 409, /already exists/);
    await assertRefused(atomRequest(server, "DELETE", defaultGroup), 400, /cannot be deleted/);
    await assertRefused(putBody("a/b", "EventHub"), 400, /a hub's name has/);
    await assertRefused(putBody(`${hub}/Subscriptions/s`, "Subscription"), 400, /only topics/);
    await assertRefused(putBody(`${hub}/ConsumerGroups/g`, "Queue"), 400, /takes a ConsumerGroup/);
  });

  it("lists hubs and their groups in pages", async () => {
    await Promise.all(["A-3", "A-1", "A-2"].map((name) => put(server, name)));
    assert.deepEqual(await titlesIn(server, "$Resources/EventHubs?$skip=1&$top=2"), ["A-2", "A-3"]);
    await Promise.all(["y", "x"].map((name) => put(server, `A-1/ConsumerGroups/${name}`)));
    const { text } = await atomRequest(server, "GET", "A-1/ConsumerGroups?$top=2");
    const [, next] = text.match(/rel="next" href="[^"]*?\/(A-1[^"]*)&amp;api-version/);
    assert.deepEqual(await titlesIn(server, next.replace("&amp;", "&")), ["y"]);
  });

  it("describes partitions below a consumer group", async () => {
    const hub = await createHub(server, { PartitionCount: 3 });
    const partitions = `${hub}/consumergroups/$Default/partitions`;
    await fillFirstPartition(server, hub, 5);
    const seen = await withProducer(server, hub, (client) => client.getPartitionProperties("0"));
    const first = await describePath(server, `${partitions}/0`);
    assertIncludes(first, { BeginSequenceNumber: "0", EndSequenceNumber: "4" });
    assert.equal(first.LastEnqueuedOffset, String(seen.lastEnqueuedOffset));
    assert.deepEqual(new Date(first.LastEnqueuedTimeUtc), seen.lastEnqueuedOnUtc);
    assert.equal((await describePath(server, `${partitions}/2`)).EndSequenceNumber, "-1");

    assert.deepEqual(await titlesIn(server, partitions), ["0", "1", "2"]);
    assert.deepEqual(await titlesIn(server, `${partitions}?$skip=1&$top=1`), ["1"]);
    assert.deepEqual(await titlesIn(server, `${partitions}?$skip=9`), []);
    await assertRefused(atomRequest(server, "GET", `${partitions}/3`), 400, /partitions 0 to 2/);
    const elsewhere = partitions.replace("$Default", "missing");
    await assertRefused(atomRequest(server, "GET", elsewhere), 404, /could not be found/);
  });

  it("counts a consumer group's dead letters, and deletes them with it", async () => {
    const group = `${await createHub(server)}/ConsumerGroups/g`;
    await put(server, group);
    const properties = { PartitionId: "0", SequenceNumber: 0, DeadLetterReason: "malformed" };
    const park = (producer) => producer.sendBatch([{ body: "poison", properties }]);
    await withProducer(server, `${group}/$DeadLetterQueue`, park);
    assert.equal((await describePath(server, group)).DeadLetterMessageCount, "1");
    assert.equal((await atomRequest(server, "DELETE", group)).status, 200);
    assert.equal((await put(server, group)).DeadLetterMessageCount, "0");
  });

  it("lets a hub's own key act on that hub alone, until its rule is removed", async () => {
    const [keyName, key] = ["owner", "a-key-of-one-hub"];
    const AuthorizationRules = accessRule(keyName, key, ["Manage", "Send", "Listen"]);
    const [hub, other] = [await createHub(server, { AuthorizationRules }), await createHub(server)];
    const addGroup = async (scope, name) => {
      const headers = { authorization: sasToken(server, { scope, keyName, key }) };
      return (await putDescription(server, `${scope}/ConsumerGroups/${name}`, {}, headers)).status;
    };
    const connectionString = connectionStringWithKey(server, { keyName, primaryKey: key });
    await fillFirstPartition(server, hub, 1, connectionString);
    assert.deepEqual([await addGroup(hub, "a"), await addGroup(other, "a")], [201, 401]);
    await put(server, hub, {}, UPDATE);
    assert.equal(await addGroup(hub, "b"), 401);
  });

  it("hides hubs from the Service Bus SDK, which cannot delete one by mistake", async () => {
    const hub = await createHub(server);
    const queue = await createQueue(server);
    const administration = administrationClient(server);
    const missing = { code: "MessageEntityNotFoundError" };
    await assert.rejects(administration.getQueue(hub), missing);
    await assert.rejects(administration.getTopic(hub), missing);
    await assert.rejects(administration.deleteQueue(hub), missing);
    await assert.rejects(administration.createQueue(hub), { statusCode: 409 });
    assert.equal(await administration.queueExists(hub), false);

    const lists = ["queues", "topics", "EventHubs"].map((kind) => `$Resources/${kind}`);
    const listed = await Promise.all(lists.map((path) => titlesIn(server, path)));
    const listsWith = (name) => lists.filter((_, i) => listed[i].includes(name));
    assert.deepEqual([listsWith(hub), listsWith(queue)], [[lists[2]], [lists[0]]]);
  });
});
