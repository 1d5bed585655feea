import assert from "node:assert/strict";
import { it } from "node:test";
import { uniqueName } from "./support/names.js";
import { describeOnEachEngine } from "./support/server.js";
import {
  administrationClient,
  createQueue,
  messageCounts,
  openQueue,
  serviceBusClient,
} from "./support/servicebus.js";

function pick(object, like) {
  return Object.fromEntries(Object.keys(like).map((name) => [name, object[name]]));
}

describeOnEachEngine("queue administration", (server) => {
  it("gives a new queue Azure's defaults", async () => {
    const queue = await administrationClient(server).getQueue(await createQueue(server));
    const defaults = {
      lockDuration: "PT1M",
      maxDeliveryCount: 10,
      maxSizeInMegabytes: 1024,
      defaultMessageTimeToLive: "P10675199DT2H48M5.4775807S",
      requiresSession: false,
      status: "Active",
    };
    assert.deepEqual(pick(queue, defaults), defaults);
  });

  it("keeps settings, and changes to them, over a restart", async () => {
    const settings = { lockDuration: "PT45S", maxDeliveryCount: 3, userMetadata: `<é & "a">` };
    const name = await createQueue(server, settings);
    const client = administrationClient(server);
    await client.updateQueue({ ...(await client.getQueue(name)), maxDeliveryCount: 5 });

    await server.restart();

    const queue = await administrationClient(server).getQueue(name);
    assert.deepEqual(pick(queue, settings), { ...settings, maxDeliveryCount: 5 });
  });

  it("ignores the case of names, and allows slashes in them", async () => {
    const client = administrationClient(server);
    const name = uniqueName("Orders/Europe");
    await client.createQueue(name);
    await assert.rejects(client.createQueue(name.toUpperCase()), { statusCode: 409 });

    await serviceBusClient(server).createSender(name.toLowerCase()).sendMessages({ body: 1 });
    const properties = await client.getQueueRuntimeProperties(name.toUpperCase());
    assert.deepEqual([properties.name, properties.activeMessageCount], [name, 1]);
  });

  it("deletes a queue with its messages", async () => {
    const client = administrationClient(server);
    const { name, sender } = await openQueue(server);
    await sender.sendMessages({ body: 1 });
    await client.deleteQueue(name);

    assert.equal(await client.queueExists(name), false);
    await assert.rejects(client.deleteQueue(name), { statusCode: 404 });
    await client.createQueue(name);
    assert.deepEqual(await messageCounts(server, name), { active: 0, deadLetters: 0 });
  });

  it("lists every queue once, in pages", async () => {
    const maxPageSize = 2;
    const created = await Promise.all(Array.from({ length: 5 }, () => createQueue(server)));
    const listed = [];
    for await (const page of administrationClient(server).listQueues().byPage({ maxPageSize })) {
      assert.ok(page.length <= maxPageSize);
      listed.push(...page.map(({ name }) => name));
    }
    assert.deepEqual(listed.filter((name) => created.includes(name)).sort(), created.sort());
  });

  it("refuses bad names and settings with the cause", async () => {
    const client = administrationClient(server);
    const invalid = (message) => ({ statusCode: 400, message });
    await assert.rejects(client.createQueue("-a"), invalid(/starts and ends with a letter/));
    await assert.rejects(createQueue(server, { lockDuration: "PT6M" }), invalid(/LockDuration/));
    await assert.rejects(createQueue(server, { lockDuration: "soon" }), invalid(/LockDuration/));
    await assert.rejects(createQueue(server, { maxDeliveryCount: 0 }), invalid(/MaxDeliveryCount/));
  });
});
