// `holdfast region remove`.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { holdfastOnTerminal, itemsIn, nameOf } from "../support/commands.js";
import { cosmosRequest, itemsPath } from "../support/cosmos.js";
import { healthOf } from "../support/nodes.js";
import {
  advertisedBy,
  always,
  assertRefused,
  item,
  MIXED_REGIONS,
  roaming,
  startAccount,
  THREE_REGIONS,
  untilAllHold,
} from "../support/regions.js";
import { eventually, eventuallyEqual } from "../support/waiting.js";

function remove(asked, name, ...args) {
  return asked.command("region", "remove", name, "--yes", ...args);
}

async function assertRemoves(asked, name, ...args) {
  const members = await asked.json("region", "remove", name, "--yes", ...args);
  assert.ok(members.length > 0 && members.every(({ region }) => region !== name));
}

describe("a planned removal", { concurrency: 3 }, () => {
  for (const [leaving, staying] of [
    ["south", "north"],
    ["north", "south"],
  ]) {
    it(`of ${leaving} keeps every write that it acknowledged`, async (t) => {
      const account = await startAccount(t, MIXED_REGIONS);
      const copies = await account.createContainer();
      await account[leaving].drill("delay", { ms: 100 });
      const written = [item("-")];
      await copies[leaving].items.create(written[0]);
      const writeUntilRefused = async () => {
        for (let n = 0; ; n++) {
          const next = item(String(n).padStart(6, "0"));
          await copies[leaving].items.create(next);
          written.push(next);
        }
      };
      await Promise.all([
        // A write that had just been let in gets 503, which SDKs also take elsewhere.
        assert.rejects(writeUntilRefused(), ({ code }) => [403, 503].includes(code)),
        assertRemoves(account[staying], leaving),
      ]);

      await assert.rejects(copies[leaving].items.create(item("late")), { code: 403, substatus: 3 });
      assert.deepEqual(await itemsIn(copies[staying]), written);
      assert.deepEqual(await advertisedBy(account[staying]), [staying]);
      assert.equal((await healthOf(account[leaving])).status, 503);
      assert.equal((await copies[staying].delete()).statusCode, 204);
    });
  }

  it("turns away a write that was held back until after it", async (t) => {
    const account = await startAccount(t);
    const { north, south } = await account.createContainer();
    await account.south.drill("inject", { ...always("latency"), ms: 30_000 });
    const options = { body: item("a"), partitionKey: "p" };
    const held = cosmosRequest(account.south, "POST", itemsPath(south), options);
    await assertRemoves(account.north, "south");

    await account.south.restart();
    assert.equal((await held).headers["x-ms-substatus"], "3");
    assert.deepEqual(await itemsIn(north), []);
  });

  it("that is interrupted by a stop can be asked for again", async (t) => {
    const account = await startAccount(t);
    const { north, south } = await account.createContainer();
    await account.south.drill("delay", { ms: 10_000 });
    await south.items.create(item("a"));
    const removal = remove(account.north, "south");
    await eventuallyEqual(async () => (await account.north.status("south")).state, "leaving");
    await account.north.restart();
    assertRefused(await removal, /ask again/);

    await account.south.drill("heal");
    await eventually("the link", async () => (await account.north.status()).links[0].connected);
    await assertRemoves(account.north, "south");
    assert.deepEqual(await itemsIn(north), [item("a")]);
  });

  it("leaves its operator no say in the account", async (t) => {
    const account = await startAccount(t);
    const copies = await account.createContainer();
    await account.apart(...Object.values(copies).map((copy) => () => copy.items.create(item("a"))));
    const listed = async () => (await account.south.conflicts(copies.south))[0];
    const { conflict } = await eventually("the conflict", listed);
    await account.untilLinked();
    await assertRemoves(account.north, "south");
    await eventuallyEqual(async () => (await account.south.status()).state, "removed");

    for (const args of [
      ["keys", "rotate", "primary", "--yes"],
      ["conflicts", nameOf(copies.south), "restore", conflict, "--yes"],
      ["region", "fail", "north"],
      ["region", "invite"],
      ["env", "--region", "north"],
    ]) {
      assertRefused(await account.south.command(...args), /been removed/);
    }
    assert.match((await account.south.command("status")).stdout, /^south +removed, here/m);
  });

  it("moves the SDK on, lasts over a restart, and frees the name", async (t) => {
    const account = await startAccount(t);
    const { north, south } = await account.createContainer();
    await south.items.create(item("0"));
    const container = roaming(account.north, north, ["south", "north"]);
    await container.items.create(item("a"));
    await assertRemoves(account.north, "south");
    await container.items.create(item("b"));
    await eventuallyEqual(async () => (await account.south.status()).state, "removed");
    await account.south.restart();
    await eventually("a warning", () => /clients away: .*been removed/.test(account.south.stderr));
    await assert.rejects(south.items.create(item("refused")), { code: 403, substatus: 3 });

    const successor = await (await account.add("south")).untilHas(north);
    await successor.items.create(item("c"));
    await untilAllHold({ north, successor }, [item("0"), item("a"), item("b"), item("c")]);
    await assert.rejects(south.items.create(item("refused")), { code: 403, substatus: 3 });
  });

  it("needs consent, another region to ask, and a region that answers", async (t) => {
    const { north, south } = await startAccount(t);
    const args = ["region", "remove", "south", "--data", north.data];
    assertRefused(await north.command(...args.slice(0, 3)), /give --yes/);
    const declined = await holdfastOnTerminal(args, { input: "n\n" });
    assert.match(declined.stdout, /remove the region 'south' for good.*nothing was changed/s);
    assertRefused(await remove(south, "south"), /itself|another/);
    assertRefused(await remove(north, "east"), /no region 'east'/);
    await south.kill();
    assertRefused(await remove(north, "south"), /force/);
    assert.deepEqual(await advertisedBy(north), ["north", "south"]);

    const agreed = await holdfastOnTerminal([...args, "--force"], { input: "y\n" });
    assert.match(agreed.stdout, /lose what it has not sent/);
    assert.deepEqual(await advertisedBy(north), ["north"]);
    assertRefused(await remove(north, "north", "--force"), /itself|another|last/);
  });
});

describe("a forced removal", () => {
  it("loses only what no other region had, and the region stays out", async (t) => {
    const account = await startAccount(t, THREE_REGIONS);
    const { north, south, west } = await account.createContainer();
    await account.north.drill("isolate");
    await south.items.create(item("passed on"));
    await untilAllHold({ west }, [item("passed on")]);
    await account.west.drill("isolate");
    await south.items.create(item("unsent"));
    await account.south.kill();
    await account.north.drill("heal");
    await assertRemoves(account.north, "south", "--force");
    await account.west.drill("heal");
    await eventuallyEqual(() => advertisedBy(account.west), ["north", "west"]);

    await account.south.start();
    await eventuallyEqual(async () => (await healthOf(account.south)).status, 503);
    await assert.rejects(south.items.create(item("late")), { code: 403, substatus: 3 });
    await west.items.create(item("then"));
    await untilAllHold({ north, west }, [item("passed on"), item("then")]);
  });
});
