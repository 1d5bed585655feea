// Databases, containers, users, offers and keys, which are the same in every region.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { fileWith } from "../support/commands.js";
import { cosmosRequest } from "../support/cosmos.js";
import { rowsOf, stored } from "../support/items.js";
import { uniqueName } from "../support/names.js";
import {
  describeWithAccount,
  item,
  MIXED_REGIONS,
  startAccount,
  THREE_REGIONS,
  untilAllHold,
} from "../support/regions.js";
import { eventually, eventuallyEqual } from "../support/waiting.js";

const DEFINITION = { id: "items", partitionKey: { paths: ["/pk"] } };

async function statusOf(region, path, key) {
  return (await cosmosRequest(region, "GET", path, { signing: { key } })).status;
}

describeWithAccount("the catalog", { ...MIXED_REGIONS, west: "embedded" }, (account) => {
  async function createThroughSouth(options) {
    const { database } = await account.south.client().databases.create({ id: uniqueName("db") });
    return (await database.containers.create(DEFINITION, options)).container;
  }

  it("what is made through another region is there at once, and soon in all", async () => {
    const south = await createThroughSouth();
    await south.items.create(item("a"));
    await assert.rejects(south.database.containers.create(DEFINITION), { code: 409 });

    const { resource } = await south.read();
    for (const region of account.regions) {
      const container = await region.untilHas(south);
      assert.deepEqual((await container.read()).resource, resource);
      await untilAllHold([container], [item("a")]);
    }
  });

  it("of regions that create the same name at once, one succeeds", async () => {
    const id = uniqueName("db");
    const create = (region) => cosmosRequest(region, "POST", "/dbs", { body: { id } });
    const answers = await Promise.all(account.regions.map(create));
    assert.deepEqual(answers.map(({ status }) => status).sort(), [201, 409, 409]);
  });

  it("a new indexing policy is built in every region", async () => {
    const copies = await account.createContainer();
    await copies.west.items.create(item("a", { x: 1, y: 2 }));
    const { resource } = await copies.south.read();
    const compositeIndexes = [[{ path: "/x" }, { path: "/y" }]];
    const indexingPolicy = { ...resource.indexingPolicy, compositeIndexes };
    await copies.south.replace({ ...resource, indexingPolicy });

    for (const container of Object.values(copies)) {
      const sorted = () => rowsOf(container, "SELECT VALUE c.id FROM c ORDER BY c.x, c.y");
      await eventuallyEqual(() => sorted().catch(({ message }) => message), ["a"]);
    }
  });

  it("a container that is made again does not get the writes of the old one", async () => {
    const copies = await account.createContainer();
    await account.west.drill("isolate");
    await copies.west.items.create(item("old"));
    await copies.south.delete();
    await assert.rejects(copies.south.read(), { code: 404 });
    await copies.south.database.containers.create(DEFINITION);
    await copies.south.items.create(item("new"));
    await account.west.drill("heal");

    await eventuallyEqual(() => stored(copies.west, "new").catch(String), item("new"));
    await copies.west.items.create(item("newer"));
    await untilAllHold(copies, [item("new"), item("newer")]);
  });

  it("throughput can be changed through any region", async () => {
    const south = await createThroughSouth({ offerThroughput: 400 });
    const { resource, offer } = await south.readOffer();
    await offer.replace({ ...resource, content: { offerThroughput: 700 } });
    const west = await account.west.untilHas(south);
    await eventuallyEqual(
      async () => (await west.readOffer()).resource.content.offerThroughput,
      700,
    );
  });

  it("a resource token works in every region, until its permission is deleted", async () => {
    const south = await createThroughSouth();
    const { user } = await south.database.users.create({ id: "reader" });
    const grant = { id: "grant", permissionMode: "Read", resource: south.url };
    const { resource, permission } = await user.permissions.create(grant);
    const headers = { authorization: encodeURIComponent(resource._token) };
    const status = async (region) =>
      (await cosmosRequest(region, "GET", `/${south.url}/docs`, { headers })).status;

    for (const region of account.regions) {
      await eventuallyEqual(() => status(region), 200);
    }
    await permission.delete();
    for (const region of account.regions) {
      await eventually("the token to be refused", async () =>
        [401, 403].includes(await status(region)),
      );
    }
  });

  for (const drill of ["isolate", "fail"]) {
    it(`after \`${drill}\` of the hub, changes get 503 and items are served`, async () => {
      const { south, west } = await account.createContainer();
      await account.north.drill(drill);
      await assert.rejects(createThroughSouth(), { code: 503 });
      await south.items.create(item("a"));
      await untilAllHold({ south, west }, [item("a")]);
    });
  }

  it("a key that is rotated anywhere changes everywhere, even where it was not heard", async () => {
    const before = await account.north.json("keys");
    await account.west.drill("isolate");
    const after = await account.south.json("keys", "rotate", "secondary", "--yes");
    assert.notEqual(after.secondary, before.secondary);
    assert.equal(await statusOf(account.south, "/dbs", before.secondary), 401);
    await account.west.drill("heal");

    for (const region of account.regions) {
      await eventuallyEqual(() => statusOf(region, "/dbs", after.secondary), 200);
      assert.equal(await statusOf(region, "/dbs", before.secondary), 401);
    }
    await account.west.restart();
    assert.deepEqual(await account.west.json("keys"), after);
  });
});

describe("with the hub dead", () => {
  it("a region starts, even if its settings declare a database that is not there", async (t) => {
    const account = await startAccount(t);
    const { south } = await account.createContainer();
    await account.north.kill();
    await account.south.stop();
    const args = ["--config", fileWith('{"Databases": [{"Name": "declared"}]}')];
    const configured = account.prepare("south", { args });
    configured.data = account.south.data;
    await configured.start();
    assert.equal((await configured.open(south).items.create(item("a"))).statusCode, 201);
    assert.equal(await statusOf(configured, "/dbs/declared"), 404);
  });

  it("only items can be changed, until it is removed and the next region is the hub", async (t) => {
    const account = await startAccount(t, THREE_REGIONS);
    const { south, west } = await account.createContainer();
    await account.north.kill();
    const create = () => west.database.containers.create({ ...DEFINITION, id: "more" });
    await assert.rejects(create(), { code: 503 });
    await west.items.create(item("a"));
    await untilAllHold({ south, west }, [item("a")]);

    const members = await account.west.json("region", "remove", "north", "--force", "--yes");
    assert.equal(members.find(({ hub }) => hub).region, "south");
    const { container } = await create();
    await container.items.create(item("b"));
    await untilAllHold([await account.south.untilHas(container)], [item("b")]);
  });
});
