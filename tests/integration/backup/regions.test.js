// Backups of one region among several, and restored regions that others join.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { assertFailed, EXIT, itemsIn, jsonOf, nameOf } from "../support/commands.js";
import { containerWith } from "../support/items.js";
import { item, newAccount, startAccount, untilAllHold } from "../support/regions.js";
import { holdfast } from "../support/server.js";
import { eventually } from "../support/waiting.js";
import { backUp, moment, newPath, restored, twinOn } from "./support.js";

describe("backups among regions", { concurrency: 3 }, () => {
  it("covers each moment in a region that joined, and restores a container there", async (t) => {
    const account = newAccount(t);
    const north = await account.add("north");
    const container = await containerWith(north, [item("copied")]);
    const south = await account.add("south");
    const copy = await south.untilHas(container);
    const destination = newPath();
    await backUp(south, destination);
    await copy.items.create(item("later"));
    const time = await moment();
    await copy.item("copied", "p").delete();
    await backUp(south, destination);

    await jsonOf(
      south,
      "restore",
      destination,
      "--container",
      nameOf(copy),
      "--as",
      "new/again",
      "--at",
      time,
    );
    const again = await north.untilHas(north.client().database("new").container("again"));
    await untilAllHold({ again }, [item("copied"), item("later")]);
  });

  it("brings back no conflict that has been dismissed", async (t) => {
    const account = await startAccount(t);
    const { north, south } = account;
    const copies = await account.createContainer();
    const destination = newPath();
    await backUp(north, destination);
    await account.apart(...Object.values(copies).map((copy) => () => copy.items.create(item("a"))));
    const [{ conflict }] = await eventually("the conflict", async () => {
      const found = await north.conflicts(copies.north);
      return found.length > 0 && found;
    });
    // Alone, it keeps no tombstone that would hide a second record of the same conflict.
    await north.json("region", "remove", south.name, "--yes");
    await north.json("conflicts", nameOf(copies.north), "dismiss", conflict, "--yes");
    await backUp(north, destination);
    assert.deepEqual(
      await jsonOf(await restored(t, destination), "conflicts", nameOf(copies.north)),
      [],
    );
  });

  it("makes one of several regions the only one of a new account", async (t) => {
    const account = await startAccount(t);
    const { north, south } = account;
    const destination = newPath();
    const copies = await account.createContainer();
    await copies.north.items.create(item("deleted"));
    await untilAllHold(copies, [item("deleted")]);
    await backUp(south, destination);
    await account.apart(
      () => copies.north.items.create(item("both", { by: "north" })),
      () => copies.south.item("deleted", "p").delete(),
      () => copies.north.items.upsert(item("deleted", { late: true })),
      () => copies.south.items.create(item("both", { by: "south" })),
    );
    const agreed = [item("both", { by: "south" })];
    await untilAllHold(copies, agreed);
    await eventually(
      "the conflicts",
      async () => (await south.conflicts(copies.south)).length === 2,
    );
    await backUp(south, destination);
    assertFailed(await north.command("backup", destination), /another region/, EXIT.conflict);

    const copy = await restored(t, destination);
    const twin = twinOn(copy, copies.south);
    assert.deepEqual(await itemsIn(twin), agreed);
    assert.deepEqual(await jsonOf(copy, "conflicts", nameOf(twin)), await south.conflicts(twin));
    const active = (await jsonOf(copy, "status")).filter(({ state }) => state !== "removed");
    assert.deepEqual(
      active.map(({ region }) => region),
      ["south"],
    );
    assert.notEqual(copy.env.COSMOS_KEY, south.env.COSMOS_KEY);
    assert.notEqual(
      (await copy.api("GET", "invitation")).json.secret,
      (await south.invitation()).secret,
    );
    assertFailed(await copy.command("backup", destination), /another region/, EXIT.conflict);

    await twin.items.create(item("only here"));
    const next = newPath();
    await backUp(copy, next);
    await twin.item("both", "p").delete();
    await backUp(copy, next);
    const heirs = newAccount(t);
    const heir = heirs.prepare("south");
    const restore = await holdfast([
      "restore",
      next,
      "--data",
      heir.data,
      "--keys-from",
      copy.data,
    ]);
    assert.equal(restore.status, 0, restore.stderr);
    await heir.start();
    assert.deepEqual(await itemsIn(twinOn(heir, twin)), [item("only here")]);
    assert.equal(heir.env.COSMOS_KEY, copy.env.COSMOS_KEY);
    assert.deepEqual(heir.ca, copy.ca);

    const newcomer = await (await heirs.add("north", { via: heir })).untilHas(twin);
    await newcomer.items.create(item("joined"));
    await untilAllHold({ newcomer, heir: heir.open(twin) }, [item("joined"), item("only here")]);
    await untilAllHold(copies, agreed);
  });
});
