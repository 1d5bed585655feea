// Regions that come back: from an old copy of their data, or on another of their nodes.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { itemsIn, plainItems } from "../support/commands.js";
import { cosmosRequest, itemsPath } from "../support/cosmos.js";
import { rowsOf } from "../support/items.js";
import { untilSpread } from "../support/nodes.js";
import { backUp, item, newAccount, startAccount, untilAllHold } from "../support/regions.js";
import { Relay } from "../support/relay.js";
import { eventuallyEqual } from "../support/waiting.js";

describe("a region that is restored from an old copy", () => {
  for (const [restored, other] of [
    ["south", "north"],
    ["north", "south"],
  ]) {
    it(`gets back what it wrote since, and reuses no version (${restored})`, async (t) => {
      const account = await startAccount(t);
      const copies = await account.createContainer();
      const container = copies[restored];
      await container.items.create(item("deleted"));
      const restore = await backUp(account[restored]);
      await container.items.create(item("forgotten"));
      await container.item("deleted", "p").delete();
      const later = await account.createContainer();
      await later[restored].items.create(item("later"));
      await untilAllHold(copies, [item("forgotten")]);
      await untilAllHold(later, [item("later")]);

      await account[other].drill("isolate");
      await restore();
      await account[restored].open(container).items.create(item("new"));
      await account.heal();

      await untilAllHold(copies, [item("forgotten"), item("new")]);
      const versions = await rowsOf(copies[other], "SELECT c._etag, c._rid FROM c");
      assert.equal(new Set(versions.flatMap(Object.values)).size, 4);
      await untilAllHold([await account[restored].untilHas(later[other])], [item("later")]);
    });
  }

  it("lets a session that saw a lost write go on in other regions", async (t) => {
    const account = await startAccount(t);
    const copies = await account.createContainer();
    await copies.south.items.create(item("kept"));
    await untilAllHold(copies, [item("kept")]);
    const restore = await backUp(account.south);
    await account.north.drill("isolate");
    const { headers } = await copies.south.items.create(item("lost"));
    await restore();
    await account.heal();

    const path = `${itemsPath(copies.north)}/kept`;
    const session = { "x-ms-session-token": headers["x-ms-session-token"] };
    const read = () =>
      cosmosRequest(account.north, "GET", path, { partitionKey: "p", headers: session });
    await eventuallyEqual(async () => (await read()).status, 200);
    await untilAllHold(copies, [item("kept")]);
  });
});

describe("a region of two nodes", () => {
  it("goes on sending and receiving whichever node is killed", async (t) => {
    const account = newAccount(t);
    await account.add("north");
    const relays = [await Relay.open(t), await Relay.open(t)];
    const args = ["--region-address", relays.map(({ address }) => address).join()];
    const first = await account.add("south", { engine: "postgresql", args });
    const second = await account.prepare("south", { storeUrl: first.storeUrl, args }).start();
    [relays[0].target, relays[1].target] = [first, second];
    const { north } = await account.createContainer();
    const items = [];

    // One of the two is the node that follows north.
    for (const [victim, survivor] of [
      [first, second],
      [second, first],
    ]) {
      await untilSpread(survivor, [first, second]);
      await victim.kill();
      const south = survivor.open(north);
      const [inbound, outbound] = [item(`in-${items.length}`), item(`out-${items.length}`)];
      items.push(inbound, outbound);
      await north.items.create(inbound);
      await survivor.untilHealthy();
      // While the victim's shards have no owner, a request may time out.
      await eventuallyEqual(
        () => south.items.upsert(outbound).then(() => "stored", String),
        "stored",
      );
      await untilAllHold({ north, south }, plainItems(items));
      await victim.start();
    }

    await first.drill("fail");
    await eventuallyEqual(() => itemsIn(second.open(north)).catch(({ code }) => code), 403);
    await account.north.json("region", "heal", "south");
    await Promise.all([first.untilHealthy(), second.untilHealthy()]);
  });
});
