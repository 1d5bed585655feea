import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { uniqueName } from "../support/names.js";
import { outbox, outboxStatus, records, REPEATED_INBOX, untilRelayed } from "../support/outbox.js";
import { item, MIXED_REGIONS, startAccount, untilAllHold } from "../support/regions.js";
import { administrationClient, bodiesIn, updateQueue } from "../support/servicebus.js";
import { eventuallyEqual } from "../support/waiting.js";

const REPEAT = { code: 409, substatus: REPEATED_INBOX };

/** A container whose outbox goes to a queue that each region has. */
async function setUp(account) {
  const copies = await account.createContainer();
  const queue = uniqueName("queue");
  for (const region of account.regions) {
    await administrationClient(region).createQueue(queue);
  }
  await outbox(account.regions.at(-1), "enable", copies.north, "--to", queue);
  return { copies, queue };
}

async function relayedIn(region, container, queue) {
  await untilRelayed(region, container);
  return bodiesIn(region, queue);
}

describe("the outbox in several regions", { concurrency: 2 }, () => {
  it("is relayed by the region that wrote it, and its marker holds in all", async (t) => {
    const account = await startAccount(t, MIXED_REGIONS);
    const { copies, queue } = await setUp(account);
    await copies.south.items.create(item("1", { $inbox: "in", $outbox: records(queue, "once") }));
    await untilAllHold(copies, [item("1")]);
    await assert.rejects(copies.north.items.create(item("2", { $inbox: "in" })), REPEAT);
    assert.deepEqual(await relayedIn(account.south, copies.south, queue), ["once"]);
    assert.deepEqual(await relayedIn(account.north, copies.north, queue), []);
  });

  it("makes one document of a message that two regions handle apart", async (t) => {
    const account = await startAccount(t);
    const { copies, queue } = await setUp(account);
    const order = item("order", { $inbox: "in", $outbox: records(queue, "ship") });
    await account.apart(...Object.values(copies).map((copy) => () => copy.items.create(order)));
    await untilAllHold(copies, [item("order")]);
    for (const region of account.regions) {
      assert.deepEqual(await relayedIn(region, copies[region.name], queue), ["ship"]);
      await assert.rejects(copies[region.name].items.upsert(order), REPEAT);
    }
  });

  it("is relayed by a survivor once its region is removed, and not before", async (t) => {
    const account = await startAccount(t);
    const { north, south } = account;
    const { copies, queue } = await setUp(account);
    await copies.north.items.create(item("1", { $outbox: records(queue, "relayed") }));
    await untilRelayed(north, copies.north);
    await updateQueue(north, queue, { status: "SendDisabled" });
    await copies.north.items.create(item("2", { $outbox: records(queue, "left", "behind") }));
    await untilAllHold(copies, [item("1"), item("2")]);
    await north.kill();

    await copies.south.items.create(item("3", { $outbox: records(queue, "own") }));
    await eventuallyEqual(async () => (await outboxStatus(south, copies.south)).waiting, 2);
    assert.deepEqual(await bodiesIn(south, queue), ["own"]);
    await south.json("region", "remove", "north", "--force", "--yes");
    assert.deepEqual(await relayedIn(south, copies.south, queue), ["own", "left", "behind"]);
  });

  it("goes with the copy that a joining region gets", async (t) => {
    const account = await startAccount(t, { north: "embedded" });
    const { copies, queue } = await setUp(account);
    await updateQueue(account.north, queue, { status: "SendDisabled" });
    await copies.north.items.create(item("1", { $inbox: "in", $outbox: records(queue, 1, 2) }));
    await account.add("south");
    const joined = await account.south.untilHas(copies.north);
    await assert.rejects(joined.items.create(item("2", { $inbox: "in" })), REPEAT);
    assert.equal((await outboxStatus(account.south, joined)).waiting, 2);
  });
});
