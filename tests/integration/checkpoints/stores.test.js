// What a checkpoint store relies on: one winner for each claim, and nothing acknowledged lost.
import assert from "node:assert/strict";
import { it } from "node:test";
import { BlobCheckpointStore } from "@azure/eventhubs-checkpointstore-blob";
import { blobError, createBlobContainer, putBlob } from "../support/blobs.js";
import { describeOnEachEngine } from "../support/server.js";
import { eventually } from "../support/waiting.js";

const GROUP = {
  fullyQualifiedNamespace: "Host:5672",
  eventHubName: "Hub",
  consumerGroup: "$Default",
};
const RIVALS = Array.from({ length: 16 }, (_, i) => `rival-${i}`);

describeOnEachEngine("a checkpoint store", (server) => {
  it("claims, releases and checkpoints", async () => {
    const store = new BlobCheckpointStore(await createBlobContainer(server));
    const owners = () => store.listOwnership(...Object.values(GROUP));
    assert.deepEqual(await owners(), []);
    const [claim] = await store.claimOwnership([{ ...GROUP, partitionId: "0", ownerId: "me" }]);
    const [listed] = await owners();
    assert.deepEqual({ ...listed, etag: `"${listed.etag}"` }, claim);
    await store.claimOwnership([{ ...listed, ownerId: "" }]);
    assert.equal((await owners())[0].ownerId, "");

    for (const sequenceNumber of [0, 41]) {
      const offset = String(sequenceNumber);
      const checkpoint = { ...GROUP, partitionId: "0", sequenceNumber, offset };
      await store.updateCheckpoint(checkpoint);
      assert.deepEqual(await store.listCheckpoints(...Object.values(GROUP)), [checkpoint]);
    }
  });

  it("gives a partition to exactly one of those who race for it", async () => {
    const store = new BlobCheckpointStore(await createBlobContainer(server));
    let [current] = await store.claimOwnership([{ ...GROUP, partitionId: "0", ownerId: "first" }]);
    for (let round = 0; round < 5; round++) {
      const claims = RIVALS.map((ownerId) => store.claimOwnership([{ ...current, ownerId }]));
      const winners = (await Promise.all(claims)).flat();
      assert.equal(winners.length, 1);
      [current] = await store.listOwnership(...Object.values(GROUP));
      assert.equal(current.ownerId, winners[0].ownerId);
    }
  });

  it("lets exactly one of those who race to create a blob do so", async () => {
    const container = await createBlobContainer(server);
    const options = { conditions: { ifNoneMatch: "*" } };
    const outcomes = await Promise.allSettled(
      RIVALS.map((rival) => putBlob(container, "first", rival, options)),
    );
    const winners = RIVALS.filter((_, i) => outcomes[i].status === "fulfilled");
    assert.deepEqual(winners, [String(await container.getBlobClient("first").downloadToBuffer())]);
    const losses = outcomes.filter(({ reason }) => reason).map(({ reason }) => reason);
    assert.ok(losses.every(blobError(409, "BlobAlreadyExists")));
  });

  it("keeps every acknowledged write when the server is killed under load", async () => {
    const container = await createBlobContainer(server);
    const acknowledged = RIVALS.map(() => -1);
    const write = async (name, i) => {
      for (let count = 0; ; count++) {
        await putBlob(container, name, `${count}`, { metadata: { count: `${count}` } });
        acknowledged[i] = count;
      }
    };
    const writers = Promise.allSettled(RIVALS.map(write));
    await eventually("some writes", () => acknowledged.every((count) => count >= 3));
    await server.kill();
    await writers;
    await server.start();
    for (const [i, name] of RIVALS.entries()) {
      const blob = container.getBlobClient(name);
      const { count } = (await blob.getProperties()).metadata;
      assert.ok([0, 1].includes(count - acknowledged[i]), `${count} after ${acknowledged[i]}`);
      assert.equal(String(await blob.downloadToBuffer()), count);
    }
  });

  it("never sees an ETag again, whatever is deleted or killed", async () => {
    const container = await createBlobContainer(server);
    const upheavals = [
      () => container.deleteBlob("b"),
      () => container.delete().then(() => container.create()),
      () => container.deleteBlob("b").then(() => server.kill().then(() => server.start())),
    ];
    let { etag } = await putBlob(container, "b");
    for (const upheaval of upheavals) {
      await upheaval();
      assert.equal(await container.getBlobClient("b").exists(), false);
      const next = (await putBlob(container, "b")).etag;
      assert.ok(next > etag, `${next} after ${etag}`);
      etag = next;
    }
  });
});
