import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { cosmosRequest, createContainer, itemsPath } from "./support/cosmos.js";
import { ENGINES } from "./support/server.js";
import {
  createQueue,
  createReceiver,
  messageCounts,
  openQueue,
  receive,
  serviceBusClient,
} from "./support/servicebus.js";
import { startServerWithSyncs, SYNC_DELAY_MS } from "./support/syncs.js";
import { eventually } from "./support/waiting.js";

const CLIENTS = 64;
const WRITES_PER_CLIENT = 3;
const MIN_WRITES_PER_SYNC = 4;

// The server has to override this, or PostgreSQL would answer before its sync.
const postgresSettings = { synchronous_commit: "off" };

/** Runs the actions together, and requires that none ends before a sync could have. */
async function assertAllWaitForSync(actions) {
  const start = performance.now();
  const timed = Object.entries(actions).map(async ([name, action]) => {
    await action();
    const elapsedMs = performance.now() - start;
    assert.ok(elapsedMs >= SYNC_DELAY_MS, `${name} took only ${elapsedMs} ms`);
  });
  await Promise.all(timed);
}

async function assertSyncsAreShared(t, syncs, writers) {
  const before = syncs.count;
  syncs.slowDown();
  const clients = writers.map(async (write, client) => {
    for (let i = 0; i < WRITES_PER_CLIENT; i++) {
      await write(`${client}-${i}`);
    }
  });
  await Promise.all(clients);
  syncs.restore();

  const used = syncs.count - before;
  const writes = writers.length * WRITES_PER_CLIENT;
  const summary = `${writes} writes took ${used} syncs`;
  t.diagnostic(summary);
  assert.ok(used >= WRITES_PER_CLIENT, summary);
  assert.ok(used <= writes / MIN_WRITES_PER_SYNC, summary);
}

for (const engine of ENGINES) {
  describe(`syncs (${engine})`, () => {
    it("no change to documents is acknowledged or shown before its sync", async (t) => {
      const { server, syncs } = await startServerWithSyncs(t, engine, { postgresSettings });
      const container = await createContainer(server);
      const item = container.item("a", "p");
      const readShows = (test) => () => eventually("a read", async () => test(await item.read()));
      const listed = async () => (await container.items.readAll().fetchAll()).resources.length;
      syncs.slowDown();

      await assertAllWaitForSync({
        create: () => container.items.create({ id: "a", pk: "p", version: 1 }),
        read: readShows(({ resource }) => resource?.version === 1),
        listing: () => eventually("a listing", listed),
      });
      await assertAllWaitForSync({
        replace: () => item.replace({ id: "a", pk: "p", version: 2 }),
        read: readShows(({ resource }) => resource.version === 2),
      });
      await assertAllWaitForSync({
        delete: () => item.delete(),
        read: readShows(({ resource }) => resource === undefined),
      });
      const databaseExists = async () => (await cosmosRequest(server, "GET", "dbs/new")).json.id;
      await assertAllWaitForSync({
        create: () => cosmosRequest(server, "POST", "dbs", { body: { id: "new" } }),
        read: () => eventually("the database", databaseExists),
      });
    });

    it("no change to queues is acknowledged or shown before its sync", async (t) => {
      const { server, syncs } = await startServerWithSyncs(t, engine, { postgresSettings });
      const { name, sender, receiver } = await openQueue(server);
      // Setting up the links would hide an early answer.
      await sender.sendMessages({ body: "first" });
      await receiver.completeMessage((await receive(receiver, 1))[0]);
      let message;
      const delivery = async () => ([message] = await receive(receiver, 1));
      const isEmpty = async () => (await messageCounts(server, name)).active === 0;
      syncs.slowDown();

      await assertAllWaitForSync({ send: () => sender.sendMessages({ body: "second" }), delivery });
      const abandoned = message;
      await assertAllWaitForSync({ abandon: () => receiver.abandonMessage(abandoned), delivery });
      await assertAllWaitForSync({
        complete: () => receiver.completeMessage(message),
        count: () => eventually("an empty queue", isEmpty),
      });
      await assertAllWaitForSync({ create: () => createQueue(server) });
    });

    it(`${CLIENTS} clients share them`, async (t) => {
      const { server, syncs } = await startServerWithSyncs(t, engine);
      const container = await createContainer(server);
      const createItem = (id) => container.items.create({ id, pk: id });
      await assertSyncsAreShared(t, syncs, Array(CLIENTS).fill(createItem));

      const queue = await createQueue(server);
      const connecting = Array.from({ length: CLIENTS }, async () => {
        const sender = serviceBusClient(server).createSender(queue);
        await sender.createMessageBatch();
        return (body) => sender.sendMessages({ body });
      });
      await assertSyncsAreShared(t, syncs, await Promise.all(connecting));
    });

    for (const first of ["create", "send", "complete"]) {
      it(`when one fails during a ${first}, writes get errors and nothing is lost`, async (t) => {
        const { server, syncs, postgres } = await startServerWithSyncs(t, engine);
        const container = await createContainer(server);
        const { name, sender, receiver } = await openQueue(server);
        await container.items.create({ id: "kept", pk: "p" });
        await sender.sendMessages([{ body: "in doubt" }, { body: "kept" }]);
        const [locked] = await receive(receiver, 1);
        const refusals = {
          async create() {
            const request = { body: { id: "new", pk: "p" }, partitionKey: "p" };
            const answer = await cosmosRequest(server, "POST", itemsPath(container), request);
            assert.deepEqual([answer.status, answer.json.code], [503, "ServiceUnavailable"]);
          },
          send: () => assert.rejects(sender.sendMessages({ body: "new" }), { code: "ServiceBusy" }),
          complete: () => assert.rejects(receiver.completeMessage(locked), { code: "ServiceBusy" }),
        };

        syncs.fail();
        await refusals[first]();
        await refusals.create();
        await refusals.send();
        assert.match(server.stderr, /shard \d+ stopped/);

        await server.kill();
        syncs.restore();
        await postgres?.crash();
        await postgres?.start();
        await server.start();
        assert.equal((await container.item("kept", "p").read()).statusCode, 200);
        const { active } = await messageCounts(server, name);
        const messages = await receive(createReceiver(serviceBusClient(server), name), active);
        assert.ok(messages.some(({ body }) => body === "kept"));
      });
    }
  });
}
