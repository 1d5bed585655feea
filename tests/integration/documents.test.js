import assert from "node:assert/strict";
import https from "node:https";
import { it } from "node:test";
import { cosmosClient, cosmosRequest, createContainer, itemsPath } from "./support/cosmos.js";
import { ifMatch, pagesOf, sortedIds, withoutSystemProperties } from "./support/items.js";
import { uniqueName } from "./support/names.js";
import { describeOnEachEngine } from "./support/server.js";
import { KIB, MIB } from "./support/sizes.js";

describeOnEachEngine("the account, databases and containers", (server) => {
  it("advertises the address by which the client came", async () => {
    const { resource: account } = await cosmosClient(server).getDatabaseAccount();
    for (const locations of [account.writableLocations, account.readableLocations]) {
      const endpoints = locations.map((location) => location.databaseAccountEndpoint);
      assert.deepEqual(endpoints, [server.env.COSMOS_ENDPOINT]);
    }
    assert.equal(account.consistencyPolicy, "Session");
  });

  it("serves TLS on the same port, under the server's own authority", async () => {
    const endpoint = `https://localhost:${server.port("documents")}/`;
    const client = cosmosClient(server, { endpoint, agent: new https.Agent({ ca: server.ca }) });
    const { statusCode } = await client.databases.create({ id: uniqueName("secure") });
    assert.equal(statusCode, 201);
    assert.equal(await client.getWriteEndpoint(), endpoint);
  });

  it("creates, reads, lists and deletes databases", async () => {
    const { databases } = cosmosClient(server);
    const id = uniqueName("a database é");
    const listedIds = async () => sortedIds((await databases.readAll().fetchAll()).resources);
    const { database, resource } = await databases.create({ id });

    await assert.rejects(databases.create({ id }), { code: 409 });
    assert.deepEqual((await database.read()).resource, resource);
    assert.ok((await listedIds()).includes(id));

    await database.delete();
    await assert.rejects(database.read(), { code: 404 });
    assert.ok(!(await listedIds()).includes(id));
  });

  it("creates containers, and lists them in pages", async () => {
    const { database } = await createContainer(server, { id: "a" });
    for (const id of ["b", "c"]) {
      await database.containers.create({ id, partitionKey: "/pk" });
    }
    await assert.rejects(database.containers.create({ id: "a" }), { code: 409 });

    const pages = await pagesOf(database.containers.readAll({ maxItemCount: 2 }));
    assert.equal(pages.length, 2);
    assert.deepEqual(sortedIds(pages.flat()), ["a", "b", "c"]);
  });

  it("replaces a container's settings, but not its partition key", async () => {
    const container = await createContainer(server);
    const { resource } = await container.read();
    const indexingPolicy = { includedPaths: [{ path: "/*" }], excludedPaths: [{ path: "/a/*" }] };

    await container.replace({ ...resource, indexingPolicy });
    const { resource: replaced } = await container.read();
    assert.ok(replaced.indexingPolicy.excludedPaths.some(({ path }) => path === "/a/*"));
    assert.notEqual(replaced._etag, resource._etag);

    const moved = container.replace({ ...replaced, partitionKey: { paths: ["/other"] } });
    await assert.rejects(moved, { code: 400 });
  });

  it("gives a container none of the items of a deleted one with its name", async () => {
    const old = await createContainer(server);
    await old.items.create({ id: "a", pk: "p" });
    await old.delete();
    await assert.rejects(old.read(), { code: 404 });

    const { container } = await old.database.containers.create({ id: old.id, partitionKey: "/pk" });
    assert.equal((await container.item("a", "p").read()).statusCode, 404);
    assert.deepEqual((await container.items.readAll().fetchAll()).resources, []);
  });

  it("deletes containers with their database", async () => {
    const container = await createContainer(server);
    await container.database.delete();
    await cosmosClient(server).databases.create({ id: container.database.id });
    await assert.rejects(container.read(), { code: 404 });
  });

  it("lists key ranges that cover all keys, and then answers 304", async () => {
    const path = `${(await createContainer(server)).url}/pkranges`;
    const feed = { "a-im": "Incremental Feed" };
    const { json, headers } = await cosmosRequest(server, "GET", path, { headers: feed });

    const starts = json.PartitionKeyRanges.map((range) => range.minInclusive).sort();
    const ends = json.PartitionKeyRanges.map((range) => range.maxExclusive).sort();
    assert.deepEqual([...starts, "FF"], ["", ...ends]);
    const unchanged = { headers: { ...feed, "if-none-match": headers.etag } };
    assert.equal((await cosmosRequest(server, "GET", path, unchanged)).status, 304);
  });

  it("refuses scripts and direct mode by name", async () => {
    const { scripts, items } = await createContainer(server);
    const script = { id: "script", body: "function () {}" };
    const trigger = { ...script, triggerType: "pre", triggerOperation: "all" };
    const refusal = (message) => ({ code: 501, message });

    await assert.rejects(scripts.storedProcedures.create(script), refusal(/stored procedures/));
    await assert.rejects(scripts.userDefinedFunctions.create(script), refusal(/user-defined/));
    await assert.rejects(scripts.triggers.create(trigger), refusal(/triggers/));
    const triggered = items.create({ id: "a", pk: "p" }, { preTriggerInclude: "script" });
    await assert.rejects(triggered, refusal(/triggers/));
    const { status, json } = await cosmosRequest(server, "GET", "addresses");
    assert.equal(status, 501);
    assert.match(json.message, /direct mode/);
  });
});

describeOnEachEngine("items", (server) => {
  it("creates, reads, replaces and deletes", async () => {
    const container = await createContainer(server);
    const item = container.item("a", "p");
    const body = { id: "a", pk: "p", nested: { list: [1, "é😀\u0000", null, true, {}] } };

    const created = await container.items.create(body);
    assert.equal(created.statusCode, 201);
    assert.deepEqual(withoutSystemProperties(created.resource), body);
    assert.deepEqual((await item.read()).resource, created.resource);
    await assert.rejects(container.items.create(body), { code: 409 });

    await item.replace({ id: "a", pk: "p", other: 1 });
    const { resource: replaced } = await item.read();
    assert.deepEqual(withoutSystemProperties(replaced), { id: "a", pk: "p", other: 1 });
    assert.equal(replaced._rid, created.resource._rid);

    assert.equal((await item.delete()).statusCode, 204);
    assert.equal((await item.read()).statusCode, 404);
    await assert.rejects(item.delete(), { code: 404 });
    await assert.rejects(item.replace(body), { code: 404 });
  });

  it("upserts with 201 and then 200", async () => {
    const container = await createContainer(server);
    assert.equal((await container.items.upsert({ id: "a", pk: "p", n: 1 })).statusCode, 201);
    assert.equal((await container.items.upsert({ id: "a", pk: "p", n: 2 })).statusCode, 200);
    assert.equal((await container.item("a", "p").read()).resource.n, 2);
  });

  it("honours ETags on writes and reads", async () => {
    const container = await createContainer(server);
    const item = container.item("a", "p");
    const { resource: first, etag: stale } = await container.items.create({ id: "a", pk: "p" });
    assert.equal(stale, first._etag);
    const { etag: current } = await item.replace(first, ifMatch(stale));

    await assert.rejects(item.replace(first, ifMatch(stale)), { code: 412 });
    await assert.rejects(container.items.upsert(first, ifMatch(stale)), { code: 412 });
    await assert.rejects(item.delete(ifMatch(stale)), { code: 412 });
    const unless = (condition) => ({ accessCondition: { type: "IfNoneMatch", condition } });
    assert.equal((await item.read(unless(current))).statusCode, 304);
    assert.equal((await item.read(unless(stale))).statusCode, 200);

    await item.delete(ifMatch(current));
    const { etag: reborn } = await container.items.create({ id: "a", pk: "p" });
    assert.ok(![stale, current].includes(reborn));
  });

  it("lets exactly one of many racing writers win", async () => {
    const racers = 20;
    const container = await createContainer(server);
    const race = async (write) => {
      const attempts = Array.from({ length: racers }, (_, n) => write({ id: "a", pk: "p", n }));
      const results = await Promise.allSettled(attempts);
      return results.map(({ value, reason }) => value?.statusCode ?? reason.code).sort();
    };
    const losers = (status) => Array(racers - 1).fill(status);

    assert.deepEqual(await race((body) => container.items.create(body)), [201, ...losers(409)]);
    const item = container.item("a", "p");
    const { etag } = await item.read();
    const replace = (body) => item.replace(body, ifMatch(etag));
    assert.deepEqual(await race(replace), [200, ...losers(412)]);
  });

  it("lists every item once, in pages no longer than asked", async () => {
    const maxItemCount = 7;
    const container = await createContainer(server);
    const items = Array.from({ length: 50 }, (_, n) => ({ id: `item-${n}`, pk: n % 5 }));
    await Promise.all(items.map((item) => container.items.create(item)));

    const pages = await pagesOf(container.items.readAll({ maxItemCount }));
    assert.ok(pages.every((page) => page.length <= maxItemCount));
    assert.deepEqual(sortedIds(pages.flat()), sortedIds(items));
    const { resources } = await container.items.readAll({ partitionKey: 3 }).fetchAll();
    assert.deepEqual(sortedIds(resources), sortedIds(items.filter(({ pk }) => pk === 3)));
  });

  it("keeps items, ETags and continuations over a restart", async () => {
    const container = await createContainer(server);
    const created = [];
    for (const id of ["a", "b", "c"]) {
      created.push((await container.items.create({ id, pk: "p" })).resource);
    }
    const list = (headers) =>
      cosmosRequest(server, "GET", itemsPath(container), { partitionKey: "p", headers });
    const first = await list({ "x-ms-max-item-count": 1 });

    await server.restart();

    const rest = await list({ "x-ms-continuation": first.headers["x-ms-continuation"] });
    const listed = [...first.json.Documents, ...rest.json.Documents];
    assert.deepEqual(listed.sort((a, b) => a.id.localeCompare(b.id)), created);
  });

  it("stores items of nearly 2 MB, and keeps pages of them under 4 MB", async () => {
    const container = await createContainer(server);
    const text = "x".repeat(2 * MIB - KIB);
    for (const id of ["a", "b", "c"]) {
      await container.items.create({ id, pk: "p", text });
    }
    const pages = await pagesOf(container.items.readAll());
    assert.ok(pages.every((page) => page.length <= 2));
    assert.equal(pages.flat().filter((item) => item.text === text).length, 3);
  });

  it("takes odd ids", async () => {
    const container = await createContainer(server);
    const ids = ["a b", "A B", "é😀", "a+b", "a&b=c", `"'<>`, "a.b", "docs", "x".repeat(1023)];
    for (const id of ids) {
      await container.items.create({ id, pk: "p" });
    }
    for (const id of ids) {
      assert.equal((await container.item(id, "p").read()).resource?.id, id);
    }
  });

  it("keeps apart items with one id under keys of every type", async () => {
    const container = await createContainer(server);
    const keys = ["1", 1, 1.5, -1, "", "null", null, true, false, "é😀", undefined];
    for (const [index, pk] of keys.entries()) {
      await container.items.create({ id: "same", pk, index });
    }
    for (const [index, pk] of keys.entries()) {
      assert.equal((await container.item("same", pk).read()).resource?.index, index);
    }
  });

  it("takes nested and hierarchical partition keys", async () => {
    const partitionKey = { paths: ["/tenant", "/user/id"], kind: "MultiHash", version: 2 };
    const container = await createContainer(server, { partitionKey });
    await container.items.create({ id: "a", tenant: "t", user: { id: 1 } });
    assert.equal((await container.item("a", ["t", 1]).read()).statusCode, 200);
    assert.equal((await container.item("a", ["t", 2]).read()).statusCode, 404);
  });

  it("refuses a hierarchical partition key that repeats a path", async () => {
    const partitionKey = { paths: ["/a", "/a"], kind: "MultiHash", version: 2 };
    const refusal = { code: 400, message: /repeats a path/ };
    await assert.rejects(createContainer(server, { partitionKey }), refusal);
  });

  it("keeps numbers as they were written", async () => {
    const path = itemsPath(await createContainer(server));
    const numbers = "[9007199254740993,123456789012345678901234567890,0.1,1.10,-0,1e+300]";
    const body = `{"id":"a","pk":"p","numbers":${numbers}}`;
    await cosmosRequest(server, "POST", path, { body, partitionKey: "p" });

    const { text } = await cosmosRequest(server, "GET", `${path}/a`, { partitionKey: "p" });
    assert.ok(text.includes(numbers), text);
  });

  it("finds an item by its _self link", async () => {
    const container = await createContainer(server);
    const { resource } = await container.items.create({ id: "a", pk: "p" });
    const options = { partitionKey: "p", signing: { link: resource._rid.toLowerCase() } };

    assert.deepEqual((await cosmosRequest(server, "GET", resource._self, options)).json, resource);
    assert.equal((await cosmosRequest(server, "DELETE", resource._self, options)).status, 204);
    assert.equal((await container.item("a", "p").read()).statusCode, 404);
  });

  it("leaves the item out of an answer when asked to", async () => {
    const path = itemsPath(await createContainer(server));
    const { status, text, headers } = await cosmosRequest(server, "POST", path, {
      body: { id: "a", pk: "p" },
      partitionKey: "p",
      headers: { prefer: "return=minimal" },
    });
    assert.deepEqual([status, text], [201, ""]);
    assert.match(headers.etag, /^".+"$/);
  });
});
