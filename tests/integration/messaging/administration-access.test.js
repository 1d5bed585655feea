// Keys of entities, and who may administer what.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { atomRequest, createTopic, elements, entry } from "../support/atom.js";
import { uniqueName } from "../support/names.js";
import { describeWithServer } from "../support/server.js";
import {
  administrationClient,
  createQueue,
  messageCounts,
  sasToken,
  serviceBusClient,
} from "../support/servicebus.js";
import { startWithSettings } from "../support/settings.js";

const MANAGE = ["Manage", "Send", "Listen"];
const GENERATED_KEY = /^[A-Za-z0-9+/]{43}=$/;
const DENIED = { statusCode: 401 };

const FORWARDING_HEADERS = {
  ForwardTo: "ServiceBusSupplementaryAuthorization",
  ForwardDeadLetteredMessagesTo: "ServiceBusDlqSupplementaryAuthorization",
};

function rule(keyName, accessRights, keys = {}) {
  return { claimType: "SharedAccessKey", keyName, accessRights, ...keys };
}

describeWithServer("administration and keys", (server) => {
  function connectionString({ keyName, primaryKey }) {
    const credentials = `SharedAccessKeyName=${keyName};SharedAccessKey=${primaryKey}`;
    const original = server.env.SERVICEBUS_CONNECTION_STRING;
    return original.replace(/SharedAccessKeyName=[^;]+;SharedAccessKey=[^;]+/, credentials);
  }

  /** Resolves to {name, key, client, token}, where the last two use the key. */
  async function entityWithKey(rights, kind = "Queue") {
    const name = uniqueName(kind);
    const settings = { authorizationRules: [rule("own", rights)] };
    const created = await administrationClient(server)[`create${kind}`](name, settings);
    const [key] = created.authorizationRules;
    const token = sasToken(server, { scope: name, keyName: key.keyName, key: key.primaryKey });
    return { name, key, token, client: administrationClient(server, connectionString(key)) };
  }

  it("keeps the keys that are given, and makes up the others", async () => {
    const primaryKey = Buffer.alloc(32, "k").toString("base64");
    const authorizationRules = [rule("given", MANAGE, { primaryKey }), rule("made", ["Listen"])];
    const client = administrationClient(server);
    const topic = await client.getTopic(await createTopic(server, { authorizationRules }));

    const [given, made] = topic.authorizationRules;
    assert.deepEqual([given.primaryKey, given.accessRights], [primaryKey, MANAGE]);
    assert.deepEqual([made.keyName, made.accessRights], ["made", ["Listen"]]);
    const generated = [given.secondaryKey, made.primaryKey, made.secondaryKey];
    generated.forEach((key) => assert.match(key, GENERATED_KEY));
    assert.equal(new Set(generated).size, generated.length);
    assert.deepEqual((await client.updateTopic(topic)).authorizationRules, [given, made]);
  });

  it("refuses rules that Azure refuses", async () => {
    for (const [authorizationRules, message] of [
      [[rule("a", ["Manage"])], /Manage needs Send and Listen/],
      [[rule("a", ["Read"])], /AccessRights must be .* 'Read'/],
      [[rule("a", [])], /at least one right/],
      [[rule("a", MANAGE), rule("A", MANAGE)], /two authorization rules/],
      [Array.from({ length: 13 }, (_, i) => rule(`k${i}`, MANAGE)), /12 AuthorizationRules/],
    ]) {
      const creation = createQueue(server, { authorizationRules });
      await assert.rejects(creation, { statusCode: 400, message });
    }
  });

  it("needs a token, and says nothing of what exists without one", async () => {
    const queue = await createQueue(server);
    for (const path of [queue, "absent", "$Resources/queues", "$namespaceinfo", "health"]) {
      const { status } = await atomRequest(server, "GET", path, { headers: { authorization: "" } });
      assert.equal(status, 401, path);
    }
  });

  it("a key to send and listen administers nothing", async () => {
    const { name, key, client } = await entityWithKey(["Send", "Listen"]);
    const queue = await administrationClient(server).getQueue(name);
    const denied = { ...DENIED, message: /Manage/ };
    await assert.rejects(client.getQueue(name), denied);
    await assert.rejects(client.updateQueue(queue), denied);
    await assert.rejects(client.deleteQueue(name), denied);

    const sender = serviceBusClient(server, connectionString(key)).createSender(name);
    await sender.sendMessages({ body: 1 });
    assert.equal((await messageCounts(server, name)).active, 1);
  });

  it("a queue's key administers that queue and nothing else", async () => {
    const { name, client } = await entityWithKey(MANAGE);
    const below = `${name}/b`;
    await assert.rejects(client.createQueue(below), DENIED);
    await administrationClient(server).createQueue(below);

    await assert.rejects(client.getQueue(below), DENIED);
    await assert.rejects(client.deleteQueue(below), DENIED);
    await assert.rejects(client.getQueue(await createQueue(server)), DENIED);
    await assert.rejects(client.listQueues().next(), DENIED);
    await assert.rejects(client.getNamespaceProperties(), DENIED);

    const queue = await client.getQueue(name);
    assert.equal((await client.updateQueue({ ...queue, maxDeliveryCount: 2 })).maxDeliveryCount, 2);
    await client.deleteQueue(name);
    await assert.rejects(client.createQueue(name), DENIED);
  });

  it("a topic's key administers its subscriptions and their rules", async () => {
    const { name, client } = await entityWithKey(MANAGE, "Topic");
    await client.createSubscription(name, "s");
    await client.createRule(name, "s", "r", { subject: "a" });
    assert.equal((await client.getRule(name, "s", "r")).filter.subject, "a");
    await assert.rejects(client.createSubscription(await createTopic(server), "s"), DENIED);
  });

  it("a key that is replaced stops working, while its secondary goes on", async () => {
    const { name, key, client } = await entityWithKey(MANAGE);
    const authorizationRules = [{ ...key, primaryKey: undefined }];
    await client.updateQueue({ ...(await client.getQueue(name)), authorizationRules });

    await assert.rejects(client.getQueue(name), DENIED);
    const secondary = connectionString({ ...key, primaryKey: key.secondaryKey });
    assert.equal((await administrationClient(server, secondary).getQueue(name)).name, name);
  });

  it("the namespace's key reaches no further than its token's scope", async () => {
    const [own, other] = [await createQueue(server), await createQueue(server)];
    const headers = { authorization: sasToken(server, { scope: own }) };
    const statuses = [];
    for (const path of [own, other, "$Resources/queues"]) {
      statuses.push((await atomRequest(server, "GET", path, { headers })).status);
    }
    assert.deepEqual(statuses, [200, 401, 401]);
  });

  it("an entity's key cannot forward to another entity", async () => {
    const { name, client } = await entityWithKey(MANAGE, "Topic");
    await administrationClient(server).createQueue(`${name}/b`);
    for (const target of [await createQueue(server), `${name}/b`]) {
      for (const setting of ["forwardTo", "forwardDeadLetteredMessagesTo"]) {
        await assert.rejects(client.createSubscription(name, "s", { [setting]: target }), DENIED);
      }
    }
    assert.equal(await client.subscriptionExists(name, "s"), false);
  });

  for (const [setting, header] of Object.entries(FORWARDING_HEADERS)) {
    it(`${setting} takes a token that manages its target from ${header}`, async () => {
      const source = await entityWithKey(MANAGE, "Topic");
      const [managed, sendable] = [await entityWithKey(MANAGE), await entityWithKey(["Send"])];
      async function statusOf(target, tokens) {
        const body = entry("Subscription", elements({ [setting]: target.name }));
        const headers = { authorization: source.token, ...tokens };
        const path = `${source.name}/Subscriptions/s`;
        return (await atomRequest(server, "PUT", path, { body, headers })).status;
      }
      assert.equal(await statusOf(managed, {}), 401);
      assert.equal(await statusOf(managed, { [header]: sendable.token }), 401);
      assert.equal(await statusOf(sendable, { [header]: sendable.token }), 401);
      assert.equal(await statusOf(managed, { [header]: managed.token }), 201);
    });
  }
});

describe("administration of several namespaces", () => {
  const Queues = [{ Name: "target" }];
  const other = {
    Name: "other",
    MessagingUnits: 2,
    Queues,
    AuthorizationRules: [
      { Name: "manager", Rights: MANAGE, PrimaryKey: "manager-key" },
      { Name: "user", Rights: ["Send", "Listen"], PrimaryKey: "user-key" },
    ],
  };
  const settings = { Queues, Namespaces: [other] };
  const tokenOf = (server, keyName) => sasToken(server, { keyName, key: `${keyName}-key` });

  it("a namespace's key needs Manage, and chooses the namespace", async (t) => {
    const { server } = await startWithSettings(t, settings);
    const describeWith = (keyName) => {
      const headers = { authorization: tokenOf(server, keyName) };
      return atomRequest(server, "GET", "$namespaceinfo", { headers });
    };
    assert.equal((await describeWith("user")).status, 401);
    const { text } = await describeWith("manager");
    assert.match(text, /Premium<.*<MessagingUnits>2<.*<Name>other</);
  });

  it("neither a URL nor a token of another namespace sets up forwarding", async (t) => {
    const { server } = await startWithSettings(t, settings);
    const elsewhere = createQueue(server, { forwardTo: "sb://other.localhost/target" });
    await assert.rejects(elsewhere, { statusCode: 400, message: /not in this namespace/ });

    const body = entry("Queue", elements({ ForwardTo: "target" }));
    const headers = {
      authorization: sasToken(server, { scope: "source" }),
      [FORWARDING_HEADERS.ForwardTo]: tokenOf(server, "manager"),
    };
    const { status, text } = await atomRequest(server, "PUT", "source", { body, headers });
    assert.equal(status, 401);
    assert.match(text, /ForwardTo: no token gives the right Manage over 'target'/);
  });
});
