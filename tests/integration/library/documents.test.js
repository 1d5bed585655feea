import assert from "node:assert/strict";
import { join } from "node:path";
import { it } from "node:test";
import { itemsIn, plainItems } from "../support/commands.js";
import { cosmosClient, createContainer } from "../support/cosmos.js";
import { uniqueName } from "../support/names.js";
import { openOutbox } from "../support/outbox.js";
import { output, temporaryDirectory } from "../support/process.js";
import { item } from "../support/regions.js";
import { describeWithServer } from "../support/server.js";
import { Puppet } from "./puppet.js";

const INCREMENT = [{ op: "incr", path: "/n", value: 1 }];

function plain(result) {
  return result && plainItems([result.item])[0];
}

function defineTests(server) {
  /** The same new container, through the SDK and through the library. */
  async function open(t, definition, options) {
    const theirs = await createContainer(server, definition);
    return { theirs, ours: await new Puppet(t).container(server, theirs, options) };
  }

  it("writes what the SDK reads, and reads what it writes", async (t) => {
    const { theirs, ours } = await open(t);
    const created = await ours.run("create", { item: item("a", { n: 1 }) });
    const { resource, etag } = await theirs.item("a", "p").read();
    assert.deepEqual(created, { item: resource, etag });

    await theirs.items.create(item("b"));
    assert.deepEqual(plain(await ours.run("read", { id: "b", key: "p" })), item("b"));
    await ours.run("replace", { item: item("a", { n: 2 }), etag });
    await ours.run("patch", { id: "a", key: "p", changes: INCREMENT, blind: true });
    await ours.run("upsert", { item: item("c") });
    await ours.run("delete", { id: "b", key: "p" });
    assert.deepEqual(await itemsIn(theirs), [item("a", { n: 3 }), item("c")]);
  });

  it("gives each refusal its code", async (t) => {
    const { theirs, ours } = await open(t);
    const { etag } = await ours.run("create", { item: item("a") });
    await ours.run("upsert", { item: item("a", { n: 1 }) });
    const refusals = [
      ["create", { item: item("a") }, "exists", /409/],
      ["read", { id: "b", key: "p" }, "not found", /404/],
      ["replace", { item: item("b") }, "not found", /404/],
      ["replace", { item: item("a"), etag }, "changed", /412/],
      ["delete", { id: "a", key: "p", etag }, "changed", /412/],
      ["patch", { id: "a", key: "p", changes: INCREMENT, etag }, "changed", /412/],
      ["create", { item: item("b", { text: "x".repeat(3 << 20) }) }, "too big", /413/],
      ["create", { json: '{"id":"b",' }, "invalid", /the item: invalid JSON/],
      ["create", { json: "[]" }, "invalid", /must be a JSON object/],
      ["create", {}, "invalid", /the item is NULL/],
      ["create", { item: { pk: "p" } }, "invalid", /an item's id/],
      ["delete", { id: "", key: "p" }, "invalid", /an item's id/],
      ["delete", { id: "../../..", key: "p" }, "invalid", /without \//],
      ["delete", { id: "a", key: "p", etag: "" }, "invalid", /ETag cannot be empty/],
      ["delete", { id: "a", key: "p", etag: " " }, "invalid", /ETag cannot be empty/],
      ["delete", { id: "a", key: "p", etag: "*\r\nx: y" }, "invalid", /line break/],
    ];
    for (const [verb, operation, code, message] of refusals) {
      await assert.rejects(ours.run(verb, operation), { code, message });
    }
    assert.deepEqual(await itemsIn(theirs), [item("a", { n: 1 })]);
  });

  it("finds items by any id and any kind of key", async (t) => {
    const { theirs, ours } = await open(t);
    const id = "a b%2F+é船😀";
    for (const key of ["é船😀", '"]\r\n\\', "", 7, -1.5, true, null, undefined]) {
      await ours.run("create", { item: { id, pk: key, n: 0 } });
      await ours.run("patch", { id, key, changes: INCREMENT });
      assert.deepEqual(plain(await ours.run("read", { id, key })).pk, key);
    }
    const stored = await itemsIn(theirs);
    assert.deepEqual(
      stored.map(({ n }) => n),
      Array(8).fill(1),
    );
  });

  it("follows nested, quoted and hierarchical keys", async (t) => {
    const paths = ["/owner/name", '/"odd name"'];
    const { ours } = await open(t, { partitionKey: { paths, kind: "MultiHash", version: 2 } });
    await ours.run("create", { item: { id: "a", owner: { name: "x" }, "odd name": 5 } });
    assert.equal((await ours.read("a", ["x", 5])).id, "a");
    assert.deepEqual(await ours.query({ sql: "SELECT VALUE c.id FROM c", key: ["x"] }), ["a"]);
    for (const [level, path] of [...paths, null].entries()) {
      assert.equal(await ours.call("keyPath", { level }), path);
    }
  });

  it("keeps the digits of numbers", async (t) => {
    const { ours } = await open(t);
    await ours.run("create", { json: '{"id":"a","pk":"p","n":12345678901234567890123}' });
    const { json } = await ours.call("item", { verb: "read", id: "a", key: "p" });
    assert.match(json, /"n":12345678901234567890123/);
  });

  it("does all of a batch or none, and names what failed", async (t) => {
    const { theirs, ours } = await open(t);
    await theirs.items.create(item("old"));
    const operations = [
      { verb: "create", item: item("a", { n: 1 }) },
      { verb: "patch", id: "a", changes: INCREMENT },
      { verb: "delete", id: "old" },
      { verb: "read", id: "a" },
    ];
    await assert.rejects(ours.batch("p", [...operations, { verb: "replace", item: item("b") }]), {
      code: "not found",
      message: /operation 4, on 'b'/,
    });
    assert.deepEqual(await itemsIn(theirs), [item("old")]);

    const results = await ours.batch("p", operations);
    const patched = item("a", { n: 2 });
    assert.deepEqual(results.map(plain), [item("a", { n: 1 }), patched, undefined, patched]);
    assert.equal(results[1].etag, (await theirs.item("a", "p").read()).etag);
    await assert.rejects(ours.batch("p", Array(101).fill(operations[3])), { message: /1 to 100/ });
  });

  it("tells a repeated $inbox from an item that exists", async (t) => {
    const { container } = await openOutbox(server);
    const ours = await new Puppet(t).container(server, container);
    const write = { verb: "create", item: item("a", { $inbox: "m" }) };
    await ours.run("create", write);
    await assert.rejects(ours.run("create", write), { code: "repeated" });
    await assert.rejects(ours.batch("p", [write, { verb: "read", id: "a" }]), { code: "repeated" });
  });

  it("iterates over a query's pages, and goes on from a continuation", async (t) => {
    const { ours } = await open(t);
    const numbers = [...Array(7).keys()];
    for (const n of numbers) {
      await ours.run("create", { item: { id: `${n}`, pk: n % 2, n, text: "' OR 1=1 --" } });
    }
    const sql = "SELECT VALUE c.n FROM c WHERE c.text = @text AND c.n >= @least ORDER BY c.n";
    const options = { sql, parameters: { "@text": "' OR 1=1 --", "@least": 0 }, pageSize: 2 };
    assert.deepEqual(await ours.query(options), numbers);
    assert.deepEqual(await ours.query({ ...options, key: 1 }), [1, 3, 5]);

    const next = await ours.openQuery(options);
    assert.deepEqual(await next(), { row: "0", continuation: null });
    const { continuation } = await next();
    assert.deepEqual(await ours.query({ ...options, continuation }), numbers.slice(2));
    await assert.rejects(ours.query({ sql: "SELECT FROM" }), {
      code: "invalid",
      message: /SC1001/,
    });
    await assert.rejects(ours.query({ sql, parameters: { text: 1 } }), { message: /begin with @/ });
  });

  it("makes and deletes databases and containers", async (t) => {
    const puppet = new Puppet(t);
    const account = await puppet.account(server);
    const name = uniqueName('data "base"');
    const definition = JSON.stringify({ id: "c", partitionKey: { paths: ["/id"] } });
    await puppet.call("createDatabase", { account, name });
    await assert.rejects(puppet.call("createDatabase", { account, name }), { code: "exists" });
    await puppet.call("createContainer", { account, database: name, definition });
    const container = cosmosClient(server).database(name).container("c");
    await puppet.container(server, container);
    await puppet.call("deleteDatabase", { account, name });
    await assert.rejects(puppet.container(server, container), { code: "not found" });
  });

  it("says what is wrong with how it was to connect", async (t) => {
    const puppet = new Puppet(t);
    const secure = server.env.COSMOS_ENDPOINT.replace("http:", "https:");
    const mistakes = [
      [{ key: "a2V5" }, "denied", /401/],
      [{ key: "not base64!" }, "invalid", /key/],
      [{ key: undefined }, "invalid", /key is missing/],
      [{ endpoint: undefined }, "invalid", /endpoint is missing/],
      [{ endpoint: "localhost:8081" }, "invalid", /is not a URL/],
      [{ endpoint: secure }, "denied", /certificate verify failed/],
      [{ endpoint: secure, caFile: "missing.pem" }, "denied", /missing\.pem/],
    ];
    for (const [options, code, message] of mistakes) {
      await assert.rejects(puppet.account(server, options), { code, message });
    }
  });

  it("works over TLS, and with settings that end in a line break", async (t) => {
    const { COSMOS_ENDPOINT, COSMOS_KEY, HOLDFAST_CA_FILE: caFile } = server.env;
    const endpoint = `${COSMOS_ENDPOINT.replace("http:", "https:")}\r\n`;
    const { ours } = await open(t, {}, { endpoint, key: `${COSMOS_KEY}\r\n`, caFile });
    const big = item("a", { text: "x".repeat(1 << 20) });
    assert.deepEqual(plain(await ours.run("create", { item: big })), big);
  });

  it("writes dates and numbers the same in a program that speaks another language", async (t) => {
    const env = { LOCPATH: temporaryDirectory(), LC_ALL: "fr_FR" };
    await output("localedef", ["-i", "fr_FR", "-f", "ISO-8859-1", join(env.LOCPATH, "fr_FR")]);
    assert.equal(await output("locale", ["decimal_point"], { env }), ",\n");
    const ours = await new Puppet(t, env).container(server, await createContainer(server));
    await ours.run("create", { item: { id: "a", pk: 1.5 } });
    assert.equal((await ours.read("a", 1.5)).pk, 1.5);
  });

  it("waits out throttling", async (t) => {
    const theirs = await createContainer(server, {}, { offerThroughput: 400 });
    const puppet = new Puppet(t);
    const hasty = await puppet.container(server, theirs, { patienceMs: 1 });
    const write = { item: item("a", { text: "x".repeat(100_000) }), blind: true };
    await assert.rejects(
      async () => {
        for (let writes = 0; writes < 1000; writes++) {
          await hasty.run("upsert", write);
        }
      },
      { code: "throttled" },
    );
    const patient = await puppet.container(server, theirs);
    await patient.run("create", { item: item("b") });
    assert.equal((await patient.read("b")).id, "b");
  });
}

describeWithServer("the library's documents", defineTests, { concurrency: true });
