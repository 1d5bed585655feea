// What a client sees when it goes from one region to another.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { ChangeFeedStartFrom } from "@azure/cosmos";
import { plainItems } from "../support/commands.js";
import { cosmosRequest, itemsPath } from "../support/cosmos.js";
import { ALL_VERSIONS, readFeed, resumeFeed, tokenForNow } from "../support/feeds.js";
import { creation, idsOf, rowsOf, sortedIds, stored, times } from "../support/items.js";
import {
  always,
  describeWithAccount,
  item,
  MIXED_REGIONS,
  roaming,
  startAccount,
  THREE_REGIONS,
  untilAllHold,
} from "../support/regions.js";
import { eventually } from "../support/waiting.js";

const SESSION = { consistencyLevel: "Session" };
const DELAY_MS = 150;

/** Resolves to the options that continue the write's session. */
async function write(container, body) {
  const { headers } = await container.items.upsert(body);
  return { ...SESSION, sessionToken: headers["x-ms-session-token"] };
}

async function read(container, id, options) {
  return (await container.item(id, "p").read(options)).resource;
}

describeWithAccount("sessions", MIXED_REGIONS, (account) => {
  it("reads, queries and writes in a region that is behind see the session's writes", async () => {
    const { north, south } = await account.createContainer();
    await account.south.drill("delay", { ms: DELAY_MS });

    assert.equal((await read(south, "a", await write(north, item("a", { n: 1 })))).n, 1);
    assert.equal((await read(north, "a", await write(south, item("a", { n: 2 })))).n, 2);
    const session = await write(north, item("a", { n: 3 }));
    assert.deepEqual(await rowsOf(south, "SELECT VALUE c.n FROM c", session), [3]);

    const increment = [{ op: "incr", path: "/n", value: 1 }];
    await south.item("a", "p").patch(increment, await write(north, item("a", { n: 4 })));
    await untilAllHold({ north, south }, [item("a", { n: 5 })]);
    assert.deepEqual(await account.north.conflicts(north), []);
  });

  it("what a session has read, it does not lose sight of", async () => {
    const { north, south } = await account.createContainer();
    await account.south.drill("delay", { ms: DELAY_MS });
    await north.items.create(item("a"));
    const { headers } = await north.item("a", "p").read();
    const session = { ...SESSION, sessionToken: headers["x-ms-session-token"] };
    assert.equal((await read(south, "a", session)).id, "a");
  });

  it("nor does an item come back that it has found to be gone", async () => {
    const copies = await account.createContainer();
    await copies.north.items.create(item("a"));
    await untilAllHold(copies, [item("a")]);
    await account.south.drill("delay", { ms: DELAY_MS });
    await copies.north.item("a", "p").delete();
    const { headers } = await copies.north.item("a", "p").read();
    const session = { ...SESSION, sessionToken: headers["x-ms-session-token"] };
    assert.equal(await read(copies.south, "a", session), undefined);
  });

  it("one SDK client keeps its session when it is turned away to another region", async () => {
    const { north } = await account.createContainer();
    const container = roaming(account.north, north, ["south", "north"], SESSION);
    await account.south.drill("delay", { ms: DELAY_MS });
    await container.items.create(item("a"));
    await account.south.drill("inject", always("503"));

    assert.deepEqual(await stored(container, "a"), item("a"));
    await container.items.create(item("b"));
    await account.south.drill("heal");
    assert.deepEqual(await stored(container, "b"), item("b"));
  });

  for (const consistencyLevel of ["Eventual", "ConsistentPrefix"]) {
    it(`${consistencyLevel} does not wait for a token`, async () => {
      const { north, south } = await account.createContainer();
      await account.south.drill("isolate");
      const session = await write(north, item("a"));
      assert.equal(await read(south, "a", { ...session, consistencyLevel }), undefined);
    });
  }

  for (const consistencyLevel of ["Strong", "BoundedStaleness"]) {
    it(`${consistencyLevel} is refused by name`, async () => {
      const { north } = await account.createContainer();
      const refusal = { code: 501, message: new RegExp(consistencyLevel) };
      await assert.rejects(read(north, "a", { consistencyLevel }), refusal);
      await assert.rejects(rowsOf(north, "SELECT * FROM c", { consistencyLevel }), refusal);
    });
  }

  it("a query goes on in another region from its continuation", async () => {
    const copies = await account.createContainer();
    await account.apart(
      () => copies.south.items.batch([item("a"), item("b")].map(creation), "p"),
      () => copies.north.items.batch([item("c"), item("d")].map(creation), "p"),
    );
    const ids = ["a", "b", "c", "d"];
    await untilAllHold(
      copies,
      ids.map((id) => item(id)),
    );

    const query = "SELECT VALUE c.id FROM c";
    const page = await copies.north.items.query(query, { maxItemCount: 1 }).fetchNext();
    const rest = await rowsOf(copies.south, query, { continuationToken: page.continuationToken });
    assert.deepEqual([...page.resources, ...rest].sort(), ids);
  });

  it("a malformed token is refused", async () => {
    const { north } = await account.createContainer();
    for (const token of ["junk", "0:", "0:1#2#x=y", "0:1#2#99=1", "0:1#2#0=-1"]) {
      const options = { partitionKey: "p", headers: { "x-ms-session-token": token } };
      const { status } = await cosmosRequest(
        account.north,
        "GET",
        `${itemsPath(north)}/a`,
        options,
      );
      assert.equal(status, 400, token);
    }
  });

  it("a change feed reader that moves to another region misses nothing", async () => {
    const copies = await account.createContainer();
    const { north, south } = copies;
    await north.items.create(item("old"));
    await untilAllHold(copies, [item("old")]);

    // South's log has its own write where north's has the one that the reader has seen.
    let first;
    await account.apart(
      () => south.items.create(item("unseen")),
      () => north.items.create(item("seen")),
      async () => (first = await readFeed(north, ChangeFeedStartFrom.Beginning())),
      () => north.items.create(item("later")),
    );
    assert.deepEqual(idsOf(first.changes), ["old", "seen"]);
    await untilAllHold(
      copies,
      ["later", "old", "seen", "unseen"].map((id) => item(id)),
    );

    const second = await resumeFeed(south, first.token);
    const news = sortedIds(second.changes).filter((id) => !idsOf(first.changes).includes(id));
    assert.deepEqual(news, ["later", "unseen"]);

    await south.items.create(item("last"));
    await eventually("the last item", () => stored(north, "last"));
    assert.ok(idsOf((await resumeFeed(north, second.token)).changes).includes("last"));
  });

  it("so does a reader of all versions and deletes", async () => {
    const copies = await account.createContainer();
    const token = await tokenForNow(copies.north, undefined, ALL_VERSIONS);
    await copies.north.items.create(item("a"));
    await copies.north.item("a", "p").delete();
    await copies.north.items.create(item("b"));
    await untilAllHold(copies, [item("b")]);
    const { changes } = await resumeFeed(copies.south, token, ALL_VERSIONS);
    const operations = changes.map(({ metadata }) => metadata.operationType);
    assert.deepEqual(operations, ["create", "delete", "create"]);
  });

  it("so does one that moves before it has caught up", async () => {
    const copies = await account.createContainer();
    const itemsOf = (name) => times(6, (n) => item(`${name}-${n}`));
    const writes = (name) => itemsOf(name).map((each) => () => copies[name].items.create(each));
    await account.apart(...writes("north"), ...writes("south"));
    const items = plainItems([...itemsOf("north"), ...itemsOf("south")]);
    await untilAllHold(copies, items);

    const changeFeedStartFrom = ChangeFeedStartFrom.Beginning();
    const iterator = copies.north.items.getChangeFeedIterator({
      changeFeedStartFrom,
      maxItemCount: 4,
    });
    const page = await iterator.readNext();
    const { changes } = await resumeFeed(copies.south, page.continuationToken, { maxItemCount: 4 });
    assert.deepEqual([...new Set(sortedIds([...page.result, ...changes]))], idsOf(items));
  });
});

// These wait out the server's patience, so they run side by side.
describe("a session whose write cannot arrive", { concurrency: true }, () => {
  async function strandedSession(t) {
    const account = await startAccount(t);
    const copies = await account.createContainer();
    await account.south.drill("isolate");
    return { account, copies, session: await write(copies.south, item("a", { by: "south" })) };
  }

  it("gets 503 for a read, and its write once the region is healed", async (t) => {
    const { account, copies, session } = await strandedSession(t);
    await Promise.all([
      assert.rejects(read(copies.north, "a", session), { code: 503 }),
      assert.rejects(rowsOf(copies.north, "SELECT * FROM c", session), { code: 503 }),
    ]);
    await account.heal();
    assert.equal((await read(copies.north, "a", session)).by, "south");
  });

  it("can still write, concurrently with its own earlier write", async (t) => {
    const { account, copies, session } = await strandedSession(t);
    await copies.north.items.upsert(item("a", { by: "north" }), session);
    await account.heal();
    await untilAllHold(copies, [item("a", { by: "north" })]);
    const kept = async () => (await account.north.conflicts(copies.north))[0];
    assert.equal((await eventually("the conflict", kept)).item.by, "south");
  });

  it("gets 503 while the region is dead, until that is removed", async (t) => {
    const { account, copies, session } = await strandedSession(t);
    await account.south.kill();
    await assert.rejects(read(copies.north, "a", session), { code: 503 });
    await account.north.json("region", "remove", "south", "--force", "--yes");
    assert.equal(await read(copies.north, "a", session), undefined);
  });

  it("gets it from a third region, if that had it before the writer died", async (t) => {
    const account = await startAccount(t, THREE_REGIONS);
    const { north, south, west } = await account.createContainer();
    await account.north.drill("isolate");
    const session = await write(south, item("a"));
    await untilAllHold({ west }, [item("a")]);
    await account.south.kill();
    await account.north.drill("heal");
    assert.equal((await read(north, "a", session)).id, "a");
  });
});

describe("a session that began with one region", () => {
  it("has every consistency level there, and goes on as regions come and go", async (t) => {
    const account = await startAccount(t, { north: "embedded" });
    const north = account.north.open((await account.createContainer()).north, SESSION);
    const session = await write(north, item("a"));
    for (const consistencyLevel of ["Strong", "BoundedStaleness"]) {
      assert.equal((await read(north, "a", { consistencyLevel })).id, "a");
    }

    await account.add("south");
    const south = await account.south.untilHas(north);
    assert.equal((await read(south, "a", session)).id, "a");
    assert.equal((await read(north, "b", await write(south, item("b")))).id, "b");
    await account.north.restart();
    await north.items.create(item("c"));
    await account.north.json("region", "remove", "south", "--yes");
    await north.items.create(item("d"));
    assert.equal((await read(north, "b", { consistencyLevel: "Strong" })).id, "b");
    assert.equal((await read(north, "d")).id, "d");
  });
});
