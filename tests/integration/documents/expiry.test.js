// Time to live, with real waits of a second or two.
import assert from "node:assert/strict";
import { it } from "node:test";
import { ChangeFeedStartFrom } from "@azure/cosmos";
import { createContainer } from "../support/cosmos.js";
import { ALL_VERSIONS, readFeed, resumeFeed, tokenForNow } from "../support/feeds.js";
import { containerWith, fill, rowsOf, sortedIds, stored, times } from "../support/items.js";
import { describeOnEachEngine, ENGINES, startServer } from "../support/server.js";
import { eventually } from "../support/waiting.js";

const HOUR_SECONDS = 3600;

const item = (id, ttl) => ({ id, pk: "p", kind: "any", ttl });

function untilGone(container, id) {
  return eventually(`${id} to expire`, async () => !(await stored(container, id)));
}

/** Resolves to the metadata of `count` deletions in the partition "p". */
function untilRemoved(container, token, count) {
  return eventually("the removals", async () => {
    const { changes } = await resumeFeed(container, token, ALL_VERSIONS);
    const all = changes.map(({ metadata }) => metadata);
    const deletions = all.filter(({ operationType }) => operationType === "delete");
    return deletions.length >= count && deletions;
  });
}

async function setDefaultTtl(container, defaultTtl) {
  const { resource } = await container.read();
  await container.replace({ ...resource, defaultTtl });
}

describeOnEachEngine(
  "time to live",
  (server) => {
    it("takes an item out of reads, queries, counts and the feed", async () => {
      const lasting = [item("forever", -1), item("later", HOUR_SECONDS)];
      const container = await containerWith(server, [...lasting, item("brief")], { defaultTtl: 1 });
      await untilGone(container, "brief");

      for (const options of [{}, { partitionKey: "p" }, { forceQueryPlan: true }]) {
        for (const rest of ["", "WHERE c.kind = 'any'", "ORDER BY c.id"]) {
          const rows = await rowsOf(container, `SELECT c.id FROM c ${rest}`, options);
          assert.deepEqual(sortedIds(rows), sortedIds(lasting));
        }
        const count = await rowsOf(container, "SELECT VALUE COUNT(1) FROM c", options);
        assert.deepEqual(count, [lasting.length]);
      }
      const { changes } = await readFeed(container, ChangeFeedStartFrom.Beginning());
      assert.deepEqual(sortedIds(changes), sortedIds(lasting));
    });

    it("frees a unique key, and marks the deletion in the feed", async () => {
      const uniqueKeyPolicy = { uniqueKeys: [{ paths: ["/kind"] }] };
      const container = await createContainer(server, { defaultTtl: -1, uniqueKeyPolicy });
      const token = await tokenForNow(container, "p", ALL_VERSIONS);
      await container.items.create(item("brief", 1));
      await untilGone(container, "brief");
      await container.items.create(item("heir"));

      const [{ id, timeToLiveExpired }] = await untilRemoved(container, token, 1);
      assert.deepEqual([id, timeToLiveExpired], ["brief", true]);
      await assert.rejects(container.items.create(item("third")), { code: 409 });
    });

    it("counts from the last write", async () => {
      const container = await containerWith(server, [item("renewed", 2)], { defaultTtl: -1 });
      await container.items.upsert(item("renewed", HOUR_SECONDS));
      await container.items.create(item("clock", 2));
      await untilGone(container, "clock");
      assert.ok(await stored(container, "renewed"));
    });

    it("is off until the container has a default, which then applies to old items", async () => {
      const container = await containerWith(server, [item("own", 1), item("plain")]);
      const token = await tokenForNow(container, "p", ALL_VERSIONS);
      await untilGone(await containerWith(server, [item("clock")], { defaultTtl: 1 }), "clock");
      assert.ok(await stored(container, "own"));

      await setDefaultTtl(container, -1);
      assert.deepEqual(sortedIds(await untilRemoved(container, token, 1)), ["own"]);
      await setDefaultTtl(container, 1);
      assert.deepEqual(sortedIds(await untilRemoved(container, token, 2)), ["own", "plain"]);
    });

    it("removes many items that expire together", async () => {
      const items = times(600, (n) => item(`item-${n}`));
      const container = await createContainer(server, { defaultTtl: 1 });
      const token = await tokenForNow(container, "p", ALL_VERSIONS);
      await fill(server, container, items);
      assert.deepEqual(
        sortedIds(await untilRemoved(container, token, items.length)),
        sortedIds(items),
      );
    });

    it("refuses a default that is not -1 or a positive integer", async () => {
      for (const defaultTtl of [0, -2, 1.5, "1"]) {
        await assert.rejects(createContainer(server, { defaultTtl }), { code: 400 });
      }
    });
  },
  { concurrency: true },
);

for (const engine of ENGINES) {
  it(`items go on expiring after a restart (${engine})`, async (t) => {
    const server = await startServer(t, { engine });
    const container = await createContainer(server, { defaultTtl: 2 });
    const token = await tokenForNow(container, "p", ALL_VERSIONS);
    await container.items.create(item("brief"));
    await server.restart();
    assert.deepEqual(sortedIds(await untilRemoved(container, token, 1)), ["brief"]);
  });
}
