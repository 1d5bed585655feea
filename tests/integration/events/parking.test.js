// A consumer group's dead letters, and the rights that events need.
import assert from "node:assert/strict";
import { it } from "node:test";
import { atomRequest } from "../support/atom.js";
import {
  createGroup,
  errorOf,
  openHub,
  partitionCounts,
  producerClient,
  putHub,
  read,
  subscribe,
} from "../support/events.js";
import { accessRule } from "../support/hub-administration.js";
import { describeOnEachEngine, startServer } from "../support/server.js";
import {
  bodies,
  bodiesIn,
  connectionStringWithKey,
  connectionStringWithToken,
  createReceiver,
  numbered,
  receive,
  sasToken,
  serviceBusClient,
} from "../support/servicebus.js";

const deadLettersOf = (hub, group = "$Default") =>
  `${hub}/ConsumerGroups/${group}/$DeadLetterQueue`;
const ORIGIN = { PartitionId: "1", SequenceNumber: 0, DeadLetterReason: "Unreadable" };

describeOnEachEngine("parking events", (server) => {
  it("takes an event from either SDK, and serves it as a queue after a crash", async () => {
    const { hub, producer } = await openHub(server);
    await createGroup(server, hub, "billing");
    await producer.sendBatch([{ body: "poison", properties: { own: 1 } }], { partitionId: "1" });
    const [{ body, properties }] = await read(server, hub, 1, 1);

    const path = deadLettersOf(hub, "billing");
    const parker = producerClient(server, path);
    await parker.sendBatch([{ body, properties: { ...properties, ...ORIGIN } }]);
    const client = serviceBusClient(server);
    await client.createSender(path).sendMessages({ body: "second", applicationProperties: ORIGIN });
    await Promise.all([producer, parker, client].map((each) => each.close()));
    await server.kill();
    await server.start();

    assert.deepEqual(await bodiesIn(server, deadLettersOf(hub)), []);
    const receiver = createReceiver(serviceBusClient(server), path);
    const messages = await receive(receiver, 2);
    assert.deepEqual(bodies(messages), ["poison", "second"]);
    assert.equal(messages[0].deadLetterReason, "Unreadable");
    assert.deepEqual(messages[0].applicationProperties, { own: 1, ...ORIGIN });
    await receiver.completeMessage(messages[0]);
    await receiver.abandonMessage(messages[1]);
    await receiver.close();
    assert.deepEqual(await bodiesIn(server, path), ["second"]);
  });

  it("needs the partition, the sequence number and a reason, of every event", async () => {
    const { hub } = await openHub(server);
    const parker = producerClient(server, deadLettersOf(hub));
    const faults = [
      [{ PartitionId: "4" }, /PartitionId, from 0 to 3/],
      [{ SequenceNumber: -1 }, /SequenceNumber, a whole number/],
      [{ DeadLetterReason: "" }, /DeadLetterReason/],
    ];
    for (const [fault, cause] of faults) {
      const events = [ORIGIN, { ...ORIGIN, ...fault }].map((properties) => ({
        body: 1,
        properties,
      }));
      await assert.rejects(parker.sendBatch(events), cause);
    }
    assert.deepEqual(await bodiesIn(server, deadLettersOf(hub)), []);
  });

  it("counts dead letters toward the hub's size, until their group is deleted", async () => {
    const { hub } = await openHub(server, { MaxSizeInMegabytes: 1 });
    await createGroup(server, hub, "full");
    const large = [{ body: Buffer.alloc(700 * 1024), properties: ORIGIN }];
    await producerClient(server, deadLettersOf(hub, "full")).sendBatch(large);
    const parker = producerClient(server, deadLettersOf(hub));
    await assert.rejects(parker.sendBatch(large), { code: "QuotaExceededError" });
    await atomRequest(server, "DELETE", `${hub}/ConsumerGroups/full`);
    await parker.sendBatch(large);
  });

  it("keeps a token to its own hub", async () => {
    const [own, other] = [await openHub(server), await openHub(server)];
    const connectionString = connectionStringWithToken(
      server,
      sasToken(server, { scope: own.hub }),
    );
    await producerClient(server, own.hub, { connectionString }).sendBatch(numbered(1));
    const stranger = producerClient(server, other.hub, { connectionString });
    const refused = { code: "UnauthorizedError" };
    await assert.rejects(stranger.sendBatch(numbered(1)), refused);
    await assert.rejects(stranger.getPartitionIds(), refused);
    const reader = subscribe(server, other.hub, 0, { connectionString });
    assert.equal((await errorOf(reader)).code, refused.code);
  });
});

it("lets Send send, and Listen read and park", async (t) => {
  const server = await startServer(t);
  const keyOf = (right) => `the-key-that-has-the-right-${right}-and-no-other`;
  const rules = ["Send", "Listen"].map((right) => accessRule(right, keyOf(right), [right]));
  await putHub(server, "h", { PartitionCount: 2, AuthorizationRules: rules.join("") });
  const [sender, listener] = ["Send", "Listen"].map((keyName) => ({
    connectionString: connectionStringWithKey(server, { keyName, primaryKey: keyOf(keyName) }),
  }));

  await producerClient(server, "h", sender).sendBatch(numbered(1), { partitionId: "1" });
  await assert.rejects(producerClient(server, "h", listener).sendBatch(numbered(1)), /right Send/);
  assert.deepEqual(await partitionCounts(producerClient(server, "h", listener)), [0, 1]);
  await read(server, "h", 1, 1, listener);
  assert.match((await errorOf(subscribe(server, "h", 1, sender))).message, /right Listen/);
  await producerClient(server, deadLettersOf("h"), listener).sendBatch([
    { body: "parked", properties: ORIGIN },
  ]);
  assert.deepEqual(await bodiesIn(server, deadLettersOf("h")), ["parked"]);
});
