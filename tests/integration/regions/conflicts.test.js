// Writes that regions make without having seen each other's.
import assert from "node:assert/strict";
import { it } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { holdfastOnTerminal, itemsIn, nameOf, plainItems } from "../support/commands.js";
import {
  creation,
  fill,
  rowsOf,
  stored,
  times,
  withoutSystemProperties,
} from "../support/items.js";
import {
  assertRefused,
  describeWithAccount,
  item,
  MIXED_REGIONS,
  untilAllHold,
} from "../support/regions.js";
import { eventually, eventuallyEqual } from "../support/waiting.js";

const BY_RANK = {
  conflictResolutionPolicy: { mode: "LastWriterWins", conflictResolutionPath: "/rank" },
};
const CUSTOM = { conflictResolutionPolicy: { mode: "Custom" } };
const UNIQUE_EMAIL = { uniqueKeyPolicy: { uniqueKeys: [{ paths: ["/email"] }] } };

const NORTHS = item("a", { by: "north" });
const SOUTHS = item("a", { by: "south" });
const NORTH_LOST = { cause: "write", region: "north", item: NORTHS };

function gistOf(conflict) {
  const { cause, region } = conflict;
  return { cause, region, item: withoutSystemProperties(conflict.item) };
}

describeWithAccount("conflicts", MIXED_REGIONS, (account) => {
  /** Waits until each region lists just these losers. */
  async function untilLosers(copies, expected) {
    for (const region of account.regions) {
      await eventuallyEqual(async () => {
        const conflicts = await region.conflicts(copies.north);
        return conflicts.map(gistOf);
      }, expected);
    }
  }

  function listConflicts(container, ...args) {
    return account.north.json("conflicts", nameOf(container), ...args);
  }

  /** A container in which north has written an item, and south then the same one. */
  async function clash(definition, norths = NORTHS, souths = SOUTHS) {
    const copies = await account.createContainer(definition);
    await account.apart(
      () => copies.north.items.upsert(norths),
      () => copies.south.items.upsert(souths),
    );
    return copies;
  }

  async function containerWithShared(shared, definition) {
    const copies = await account.createContainer(definition);
    await copies.north.items.create(shared);
    await untilAllHold(copies, [shared]);
    return copies;
  }

  it("the later write wins, in reads and indexes, and the other is kept", async () => {
    const copies = await clash();
    await untilAllHold(copies, [SOUTHS]);
    await untilLosers(copies, [NORTH_LOST]);

    const read = async (container) => (await container.item("a", "p").read()).resource;
    assert.deepEqual(await read(copies.north), await read(copies.south));
    for (const container of Object.values(copies)) {
      assert.deepEqual(await rowsOf(container, "SELECT * FROM c WHERE c['by'] = 'north'"), []);
      assert.deepEqual((await container.conflicts.readAll().fetchAll()).resources, []);
    }
  });

  it("a write that has seen the other is no conflict, whatever its rank", async () => {
    const copies = await containerWithShared(item("a", { rank: 9 }), BY_RANK);
    await copies.south.items.upsert(item("a", { rank: 1 }));
    await untilAllHold(copies, [item("a", { rank: 1 })]);
    await untilLosers(copies, []);
  });

  for (const [earlier, later, winner] of [
    [{ rank: 2.5 }, { rank: 2 }, "north"],
    [{ rank: 1 }, {}, "north"],
    [{}, { rank: -1 }, "north"],
    [{ rank: 3 }, { rank: 3 }, "south"],
  ]) {
    it(`by a path, ${JSON.stringify([earlier, later])} goes to ${winner}`, async () => {
      const written = { north: { ...NORTHS, ...earlier }, south: { ...SOUTHS, ...later } };
      const loser = winner === "north" ? "south" : "north";
      const copies = await clash(BY_RANK, written.north, written.south);
      await untilAllHold(copies, [written[winner]]);
      await untilLosers(copies, [{ cause: "write", region: loser, item: written[loser] }]);
    });
  }

  it("a delete beats a later write of any rank, and the id can be used again", async () => {
    const copies = await containerWithShared(item("a"), BY_RANK);
    const update = item("a", { rank: 99 });
    await account.apart(
      () => copies.north.item("a", "p").delete(),
      () => copies.south.items.upsert(update),
    );
    await untilAllHold(copies, []);
    await untilLosers(copies, [{ cause: "delete", region: "south", item: update }]);

    await copies.south.items.create(SOUTHS);
    await untilAllHold(copies, [SOUTHS]);
  });

  it("patches of different paths are not merged", async () => {
    const copies = await containerWithShared(item("a"));
    const set = (container, path) =>
      container.item("a", "p").patch([{ op: "set", path, value: 1 }]);
    await account.apart(
      () => set(copies.north, "/x"),
      () => set(copies.south, "/y"),
    );
    await untilAllHold(copies, [item("a", { y: 1 })]);
    await untilLosers(copies, [{ ...NORTH_LOST, item: item("a", { x: 1 }) }]);
  });

  it("a unique key stays with the item that was created first", async () => {
    const [first, second] = [item("z", { email: "e" }), item("b", { email: "e" })];
    const copies = await clash(UNIQUE_EMAIL, first, second);
    await untilAllHold(copies, [first]);
    await untilLosers(copies, [{ cause: "uniqueKey", region: "south", item: second }]);
    for (const container of Object.values(copies)) {
      assert.equal(await stored(container, second.id), undefined);
      await assert.rejects(container.items.create({ ...second, id: "c" }), { code: 409 });
    }

    // The loser comes back unless it has been collected by now, and either way in every region.
    await copies.north.item(first.id, "p").delete();
    await eventually("every region to hold the same", async () => {
      const held = await Promise.all(Object.values(copies).map(itemsIn));
      return [[], [second]].some((end) => held.every((items) => isDeepStrictEqual(items, end)));
    });
  });

  it("a winner that expires takes the item with it everywhere", async () => {
    const copies = await clash({ defaultTtl: -1 }, NORTHS, { ...SOUTHS, ttl: 1 });
    await untilLosers(copies, [NORTH_LOST]);
    await untilAllHold(copies, []);
  });

  it("expiry in one region does not delete what another has renewed", async () => {
    const copies = await account.createContainer({ defaultTtl: -1 });
    await account.apart(
      () => copies.north.items.create({ ...NORTHS, ttl: 1 }),
      () => copies.south.items.create(SOUTHS),
      () => untilAllHold([copies.north], []),
    );
    await untilAllHold(copies, [SOUTHS]);
  });

  it("a batch arrives whole, and conflicts item by item", async () => {
    const copies = await account.createContainer();
    await account.apart(
      () => copies.north.items.batch([NORTHS, item("b")].map(creation), "p"),
      () => copies.south.items.create(SOUTHS),
    );
    await untilAllHold(copies, [SOUTHS, item("b")]);
    await untilLosers(copies, [NORTH_LOST]);
  });

  it("no reader in another region sees part of a batch", async () => {
    const [ROUNDS, SIZE] = [40, 20];
    const { north, south } = await account.createContainer();
    const writing = async () => {
      for (let round = 1; round <= ROUNDS; round++) {
        const upsert = (n) => ({ operationType: "Upsert", resourceBody: item(`${n}`, { round }) });
        await north.items.batch(times(SIZE, upsert), "p");
      }
    };
    const reading = eventually("the last batch", async () => {
      const rounds = await rowsOf(south, "SELECT VALUE c.round FROM c");
      assert.deepEqual(rounds, Array(rounds.length && SIZE).fill(rounds[0]));
      return rounds[0] === ROUNDS;
    });
    await Promise.all([writing(), reading]);
  });

  it("under Custom, the conflict feed has the loser until it is deleted", async () => {
    const copies = await clash(CUSTOM);
    await untilAllHold(copies, [SOUTHS]);
    await untilLosers(copies, [NORTH_LOST]);

    const { south } = copies;
    const [conflict, ...others] = (await south.conflicts.readAll().fetchAll()).resources;
    assert.deepEqual(others, []);
    assert.deepEqual([conflict.resourceType, conflict.operationType], ["document", "create"]);
    assert.deepEqual(withoutSystemProperties(JSON.parse(conflict.content)), NORTHS);
    const query = (type) => `SELECT VALUE c.id FROM c WHERE c.operationType = '${type}'`;
    const idsOfType = async (type) =>
      (await south.conflicts.query(query(type)).fetchAll()).resources;
    assert.deepEqual([await idsOfType("create"), await idsOfType("delete")], [[conflict.id], []]);

    await south.conflict(conflict.id, "p").delete();
    await assert.rejects(south.conflict(conflict.id, "p").delete(), { code: 404 });
    await untilLosers(copies, []);
    await untilAllHold(copies, [SOUTHS]);
  });

  it("a policy cannot have a procedure or be changed", async () => {
    const conflictResolutionProcedure = "dbs/a/colls/b/sprocs/c";
    const policy = { conflictResolutionPolicy: { mode: "Custom", conflictResolutionProcedure } };
    await assert.rejects(account.createContainer(policy), { code: 501, message: /rocedure/ });

    const { south } = await account.createContainer(BY_RANK);
    const { resource } = await south.read();
    assert.equal(resource.conflictResolutionPolicy.conflictResolutionPath, "/rank");
    await assert.rejects(south.replace({ ...resource, ...CUSTOM }), { code: 400 });
  });

  for (const [action, outcome] of [
    ["restore", NORTHS],
    ["dismiss", SOUTHS],
  ]) {
    it(`conflicts ${action} settles it in every region`, async () => {
      const copies = await clash();
      await untilLosers(copies, [NORTH_LOST]);
      const [{ conflict }] = await account.north.conflicts(copies.north);

      const args = ["conflicts", nameOf(copies.north), action, conflict];
      const settle = () => account.south.command(...args, "--yes");
      assertRefused(await account.south.command(...args), /give --yes/);
      assert.match((await settle()).stdout, new RegExp(`was ${action}`));
      await untilLosers(copies, []);
      await untilAllHold(copies, [outcome]);
      assertRefused(await settle(), /404/);
    });
  }

  it("conflicts restore undoes a delete, but does not break a unique key", async () => {
    const copies = await containerWithShared(item("a", { email: "a" }), UNIQUE_EMAIL);
    const [updated, first] = [item("a", { email: "b" }), item("c", { email: "c" })];
    await account.apart(
      () => copies.north.item("a", "p").delete(),
      () => copies.north.items.create(first),
      () => copies.south.items.upsert(updated),
      () => copies.south.items.create({ ...first, id: "d" }),
    );
    const restore = async (id) => {
      const listed = async () => (await listConflicts(copies.north, "--item", id))[0];
      const { conflict } = await eventually("the conflict", listed);
      return account.north.command("conflicts", nameOf(copies.north), "restore", conflict, "--yes");
    };
    assertRefused(await restore("d"), /409/);
    assert.equal((await restore("a")).status, 0);
    await untilAllHold(copies, [updated, first]);
  });

  it("conflicts lists more than a page, or those of one item", async () => {
    const [COUNT, PADDING] = [300, "x".repeat(5000)];
    const copies = await account.createContainer();
    const itemsBy = (by) => times(COUNT, (n) => ({ id: `é &=${n}`, pk: `p${n % 5}`, by, PADDING }));
    await account.apart(
      () => fill(account.north, copies.north, itemsBy("north")),
      () => fill(account.south, copies.south, itemsBy("south")),
    );
    const losers = async (...args) => {
      const conflicts = await listConflicts(copies.north, ...args);
      return plainItems(conflicts.map((conflict) => conflict.item));
    };
    await eventuallyEqual(losers, plainItems(itemsBy("north")));
    assert.deepEqual(await losers("--item", "é &=299"), [itemsBy("north")[299]]);
    assert.deepEqual(await losers("--item", "none"), []);
    assert.ok((await account.north.conflicts(copies.north)).length < COUNT);
    assert.deepEqual(await itemsIn(copies.north), plainItems(itemsBy("south")));
  });

  it("conflicts shows a terminal the whole id of each, and items as text", async () => {
    const id = "\u001b[2J\u202e";
    const copies = await clash({}, item(id, { by: "north" }), item(id));
    const listed = async () => (await account.north.conflicts(copies.north))[0];
    const { conflict, written, found } = await eventually("the conflict", listed);
    assert.ok(Date.parse(written) <= Date.parse(found));

    for (const format of [[], ["--json"]]) {
      const args = ["conflicts", nameOf(copies.north), "--data", account.north.data, ...format];
      const { stdout } = await holdfastOnTerminal(args);
      assert.ok(stdout.includes(conflict) && stdout.includes("\\u001b[2J\\u202e"), stdout);
      assert.ok(!stdout.includes("\u001b") && !stdout.includes("\u202e"));
    }
  });

  it("conflicts says what it does not understand or find", async () => {
    const name = nameOf((await account.createContainer()).north);
    for (const [args, cause] of [
      [["items"], /DB\/CONTAINER/],
      [["no/such"], /404/],
      [[name, "revive", "1"], /no action 'revive'/],
      [[name, "restore"], /usage/],
      [[name, "restore", "1", "--item", "a"], /usage/],
      [[name, "dismiss", "not an id", "--yes"], /40[04]/],
      [[name, "restore", "", "--yes"], /40[04]/],
    ]) {
      assertRefused(await account.south.command("conflicts", ...args), cause);
    }
  });
});
