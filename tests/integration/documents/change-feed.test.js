import assert from "node:assert/strict";
import { it } from "node:test";
import { ChangeFeedStartFrom } from "@azure/cosmos";
import { cosmosRequest, createContainer, itemsPath } from "../support/cosmos.js";
import { ALL_VERSIONS, readFeed, resumeFeed, tokenForNow } from "../support/feeds.js";
import {
  containerWith,
  creation,
  FEED_HEADERS,
  fill,
  HIERARCHICAL_KEY,
  idsOf,
  sortedIds,
  times,
} from "../support/items.js";
import { describeOnEachEngine } from "../support/server.js";
import { eventually } from "../support/waiting.js";

const SECOND_MS = 1000;
const { Beginning, Time } = ChangeFeedStartFrom;

const ITEMS = times(40, (n) => ({ id: `item-${n}`, pk: n % 8, tenant: n % 4, user: n % 3 }));

const MODES = {
  "latest version": { options: {}, itemOf: (change) => change },
  "all versions": { options: ALL_VERSIONS, itemOf: (change) => change.current },
};

const item = (id, n = 0) => ({ id, pk: "p", n });

describeOnEachEngine("the change feed", (server) => {
  it("gives the latest version of each live item, in the order of writing", async () => {
    const container = await containerWith(server, [item("a"), item("b"), item("c")]);
    await container.item("b", "p").delete();
    const { resource } = await container.items.upsert(item("a", 1));

    const { changes } = await readFeed(container, Beginning());
    assert.deepEqual(idsOf(changes), ["c", "a"]);
    assert.deepEqual(changes[1], { ...resource, _lsn: changes[1]._lsn });
    assert.ok(changes[0]._lsn < changes[1]._lsn);
  });

  it("gives every version and deletion", async () => {
    const container = await createContainer(server);
    const token = await tokenForNow(container, undefined, ALL_VERSIONS);
    await container.items.create(item("a", 1));
    await container.item("a", "p").patch([{ op: "incr", path: "/n", value: 1 }]);
    await container.items.batch([creation(item("undone")), creation(item("a"))], "p");
    await container.item("a", "p").delete();

    const { changes } = await resumeFeed(container, token, ALL_VERSIONS);
    const summary = ({ current, metadata }) => [metadata.operationType, current.n];
    assert.deepEqual(changes.map(summary), [
      ["create", 1],
      ["replace", 2],
      ["delete", undefined],
    ]);
    const [created, replaced, deleted] = changes.map(({ metadata }) => metadata);
    assert.equal(created.crts, changes[0].current._ts);
    assert.equal(replaced.previousImageLSN, created.lsn);
    assert.equal(deleted.previousImageLSN, replaced.lsn);
    const { id, partitionKey, timeToLiveExpired } = deleted;
    assert.deepEqual([id, partitionKey, timeToLiveExpired], ["a", { pk: "p" }, false]);
  });

  it("divides the changes among the feed ranges", async () => {
    const container = await containerWith(server, ITEMS);
    const changes = [];
    for (const range of await container.getFeedRanges()) {
      changes.push(...(await readFeed(container, Beginning(range))).changes);
    }
    assert.deepEqual(sortedIds(changes), sortedIds(ITEMS));
  });

  it("starts from a time", async () => {
    const container = await containerWith(server, ITEMS);
    const start = (Math.floor(Date.now() / SECOND_MS) + 1) * SECOND_MS;
    await eventually("the next second", () => Date.now() >= start);
    assert.deepEqual((await readFeed(container, Time(new Date(start)))).changes, []);
    const later = [ITEMS[9], ITEMS[2], item("new")];
    for (const body of later) {
      await container.items.upsert(body);
    }

    const { changes } = await readFeed(container, Time(new Date(start)), { maxItemCount: 1 });
    assert.deepEqual(sortedIds(changes), sortedIds(later));
    const ofKey = await readFeed(container, Time(new Date(start), ITEMS[9].pk));
    assert.deepEqual(idsOf(ofKey.changes), [ITEMS[9].id]);
  });

  for (const [mode, { options, itemOf }] of Object.entries(MODES)) {
    it(`follows a key or the first level of one, in pages (${mode})`, async () => {
      const container = await createContainer(server, { partitionKey: HIERARCHICAL_KEY });
      const ofTenant = await tokenForNow(container, [1], options);
      const ofUser = await tokenForNow(container, [1, 2], options);
      await fill(server, container, ITEMS);

      for (const [token, belongs] of [
        [ofTenant, ({ tenant }) => tenant === 1],
        [ofUser, ({ tenant, user }) => tenant === 1 && user === 2],
      ]) {
        const { pages, changes } = await resumeFeed(container, token, {
          ...options,
          maxItemCount: 2,
        });
        assert.deepEqual(idsOf(changes.map(itemOf)), idsOf(ITEMS.filter(belongs)));
        assert.ok(pages.every((page) => page.length <= 2));
      }
    });

    it(`starts from now, and resumes after a restart (${mode})`, async () => {
      const container = await containerWith(server, [item("old")]);
      const now = await tokenForNow(container, undefined, options);
      const [early, late] = [ITEMS.slice(0, 10), ITEMS.slice(10)];
      await fill(server, container, early);
      const first = await resumeFeed(container, now, options);
      assert.deepEqual(sortedIds(first.changes.map(itemOf)), sortedIds(early));
      await fill(server, container, late);

      await server.restart();

      const second = await resumeFeed(container, first.token, options);
      assert.deepEqual(sortedIds(second.changes.map(itemOf)), sortedIds(late));
      assert.deepEqual((await resumeFeed(container, second.token, options)).changes, []);
    });

    it(`keeps a transaction on one page, under one number (${mode})`, async () => {
      const container = await createContainer(server);
      const token = await tokenForNow(container, "p", options);
      await container.items.create(item("before"));
      await container.items.batch([item("a"), item("b"), item("c")].map(creation), "p");
      await container.items.create(item("after"));

      const { pages } = await resumeFeed(container, token, { ...options, maxItemCount: 1 });
      const ids = pages.map((page) => idsOf(page.map(itemOf)));
      assert.deepEqual(ids, [["before"], ["a", "b", "c"], ["after"]]);
      const numbers = pages.flat().map((change) => change._lsn ?? change.metadata.lsn);
      assert.equal(new Set(numbers).size, pages.length);
    });
  }

  it("gives a partition's changes in order from far behind, whatever its size", async () => {
    const small = times(12, (n) => ({ id: `small ${11 - n}`, pk: "small" }));
    const large = times(2000, (n) => ({ id: `large ${n}`, pk: "large" }));
    const container = await containerWith(server, small);
    const token = await tokenForNow(container, "small");
    const [replaced, deleted, ...untouched] = small;
    await container.items.upsert(replaced);
    await container.item(deleted.id, "small").delete();
    const pair = ["b", "a"].map((id) => creation({ id, pk: "small" }));
    await container.items.batch(pair, "small");
    await fill(server, container, large);

    const { pages } = await readFeed(container, Beginning("small"), { maxItemCount: 4 });
    assert.deepEqual(idsOf(pages.flat()), [...idsOf(untouched), replaced.id, "b", "a"]);
    assert.deepEqual(idsOf(pages.at(-1)).slice(-2), ["b", "a"]);
    assert.deepEqual(idsOf((await resumeFeed(container, token)).changes), [replaced.id, "b", "a"]);
    assert.deepEqual(idsOf((await readFeed(container, Beginning("large"))).changes), idsOf(large));
  });

  it("refuses a start that it cannot honour", async () => {
    const container = await containerWith(server, [item("a")]);
    const read = (headers) =>
      cosmosRequest(server, "GET", itemsPath(container), {
        partitionKey: "p",
        headers: { ...FEED_HEADERS, ...headers },
      });
    const { etag } = (await read()).headers;
    const allVersions = { "a-im": "Full-Fidelity Feed" };
    for (const headers of [
      { "if-none-match": '"nonsense"' },
      { "if-none-match": etag.replace(/\d+"$/, '999"') },
      { "if-modified-since": "yesterday" },
      allVersions,
      { ...allVersions, "if-modified-since": new Date().toUTCString() },
    ]) {
      assert.equal((await read(headers)).status, 400, JSON.stringify(headers));
    }
  });
});
