// The audit log, and the server's own log.
import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { assertFailed, EXIT, fileWith, jsonOf, nameOf } from "../support/commands.js";
import { cosmosRequest, createContainer, itemsPath } from "../support/cosmos.js";
import { httpRequest } from "../support/http.js";
import { uniqueName } from "../support/names.js";
import { Nodes } from "../support/nodes.js";
import { openOutbox, outboxStatus } from "../support/outbox.js";
import { describeOnEachEngine, newServer, startServer } from "../support/server.js";
import { messagingKey } from "../support/servicebus.js";
import { startServerWithSyncs } from "../support/syncs.js";
import { eventually } from "../support/waiting.js";

const PRIVATE = "words-from-a-body";
const DOCUMENTS = "/api/documents";

function call(server, method, path, { key = server.env.HOLDFAST_KEY, headers, body } = {}) {
  const allHeaders = { authorization: `Bearer ${key}`, ...headers };
  return httpRequest(server.env.HOLDFAST_URL + path, { method, headers: allHeaders, body });
}

async function entriesOf(server) {
  return (await call(server, "GET", "/api/audit?limit=1000")).json;
}

/** Oldest first, as [action, target, outcome, detail]. */
async function deedsOn(server, name) {
  const entries = (await entriesOf(server)).filter(({ target }) => target.includes(name));
  return entries
    .reverse()
    .map(({ action, target, outcome, detail }) => [action, target, outcome, detail]);
}

function secretsOf(server) {
  return [server.env.HOLDFAST_KEY, server.env.COSMOS_KEY, messagingKey(server), PRIVATE];
}

function assertHasNone(text, secrets) {
  assert.deepEqual(
    secrets.filter((secret) => text.includes(secret)),
    [],
  );
}

function linesOf(log) {
  return log
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

describeOnEachEngine(
  "the audit log",
  (server) => {
    it("has each change to documents with its outcome, and no read or query", async () => {
      const container = await createContainer(server);
      const docs = `dbs/${container.database.id}/colls/${container.id}/docs`;
      const headers = { "x-ms-documentdb-partitionkey": '["p"]' };
      const body = JSON.stringify({ id: "a b", pk: "p", text: PRIVATE });
      const query = {
        headers: { "x-ms-documentdb-isquery": "true" },
        body: '{"query":"SELECT 1"}',
      };
      const answers = [
        await call(server, "POST", `${DOCUMENTS}/${docs}`, { headers, body }),
        await call(server, "POST", `${DOCUMENTS}/${docs}`, { headers, body }),
        await call(server, "POST", `${DOCUMENTS}/${docs}`, query),
        await call(server, "GET", `${DOCUMENTS}/${docs}/a%20b`, { headers }),
        await call(server, "DELETE", `${DOCUMENTS}/${docs}/a%20b`, { headers, key: "wrong" }),
        await call(server, "DELETE", `${DOCUMENTS}/${docs}/a%20b`, { headers }),
      ];
      assert.deepEqual(
        answers.map(({ status }) => status),
        [201, 409, 200, 200, 401, 204],
      );
      assert.deepEqual(await deedsOn(server, docs), [
        ["documents write", docs, "done", "id a b"],
        ["documents write", docs, "failed", "id a b: 409 Conflict"],
        ["documents delete", `${docs}/a b`, "done", ""],
      ]);
    });

    it("has the changes of the hub command", async () => {
      const hub = uniqueName("hub");
      await jsonOf(server, "hub", "create", hub, "--group", "g");
      await jsonOf(server, "hub", "delete", hub, "--yes");
      assert.deepEqual(await deedsOn(server, hub), [
        ["administration write", hub, "done", ""],
        ["administration write", `${hub}/ConsumerGroups/g`, "done", ""],
        ["administration delete", hub, "done", ""],
      ]);
    });

    it("tells a command from the console and from other holders of the key", async () => {
      const region = uniqueName("nowhere");
      const { token } = (await call(server, "POST", "/console/session")).json;
      const began = Date.now();
      await server.command("region", "heal", region);
      await call(server, "POST", `/api/regions/${region}/heal`, { key: token });
      await call(server, "POST", `/api/regions/${region}/heal`);
      const entries = (await entriesOf(server)).filter(({ target }) => target === region);
      const actors = entries.map(({ actor }) => actor);
      assert.deepEqual(actors, ["key 127.0.0.1", "console 127.0.0.1", "command 127.0.0.1"]);
      for (const { time, node, action, outcome } of entries) {
        assert.deepEqual([action, outcome], ["regions heal", "failed"]);
        assert.ok(node.endsWith(`:${server.port("operations")}`), node);
        assert.ok(Date.parse(time) >= began && Date.parse(time) <= Date.now(), time);
      }
    });

    it("has one entry for keys that are fetched again and again", async () => {
      for (const path of ["/api/invitation", "/api/invitation", "/api/invitation"]) {
        await call(server, "GET", path);
      }
      const actions = (await entriesOf(server)).map(({ action }) => action);
      assert.equal(actions.filter((action) => action === "invitation read").length, 1);
    });

    it("keeps a name of any bytes as text", async () => {
      const name = uniqueName("odd");
      await call(server, "POST", `/api/regions/${name}%22%0A%FF/heal`);
      await call(server, "POST", `/api/regions/${name}%00x/heal`);
      const targets = (await deedsOn(server, name)).map(([, target]) => target);
      assert.deepEqual(targets, [`${name}" ?`, `${name}%00x`]);
    });
  },
  { concurrency: true },
);

describe("the audit log of a server of its own", { concurrency: true }, () => {
  it("is listed by pages, the same through each node, and after a crash", async (t) => {
    const nodes = new Nodes(t);
    const [first, second] = [await nodes.add(), await nodes.add("--gateway")];
    await jsonOf(first, "region", "fail", "local");
    await jsonOf(second, "region", "heal", "local");
    await second.kill();
    const [heal, fail, ...older] = await jsonOf(first, "audit");
    assert.deepEqual([heal.action, heal.target, heal.outcome], ["regions heal", "local", "done"]);
    assert.deepEqual([fail.action, fail.number], ["regions fail", heal.number - 1]);
    assert.deepEqual(await jsonOf(first, "audit", "--limit", "1"), [heal]);
    assert.deepEqual(await jsonOf(first, "audit", "--before", `${fail.number}`), older);
    assert.match(
      (await first.command("audit")).stdout,
      /command 127\.0\.0\.1 +regions fail +local +done/,
    );
  });

  it("lets an action go ahead while the store is down, and gets it afterwards", async (t) => {
    const { server, postgres } = await startServerWithSyncs(t, "postgresql");
    const backlog = join(server.data, "audit-backlog");
    await postgres.crash();
    assert.equal((await call(server, "GET", "/api/keys")).status, 200);
    await eventually("a warning", () =>
      /before the audit log has it: keys read/.test(server.stderr),
    );
    await server.kill();

    await postgres.start();
    await server.start();
    await eventually("the backlog to be stored", () => !existsSync(backlog));
    const entries = (await entriesOf(server)).filter(({ action }) => action === "keys read");
    assert.deepEqual(
      entries.map(({ outcome }) => outcome),
      ["done"],
    );
  });

  it("does not pass over a backlog that is damaged", async (t) => {
    const server = await startServer(t);
    await server.stop();
    writeFileSync(join(server.data, "audit-backlog"), '7 begun {"time":\n');
    await assert.rejects(server.start(), /audit-backlog: it is damaged/);
  });

  it("holds no key and no body, and nor does the server's log", async (t) => {
    const server = await startServer(t);
    const { container, queue } = await openOutbox(server, { settings: { requiresSession: true } });
    const path = itemsPath(container).replace(/^\/?/, "/");
    const broken = `{"id":"a","pk":"p","${PRIVATE}":1,"${PRIVATE}":${PRIVATE}}`;
    const key = server.env.COSMOS_KEY;
    const failures = await Promise.all([
      call(server, "POST", DOCUMENTS + path, { body: broken }),
      call(server, "POST", DOCUMENTS + path, { body: `{"${PRIVATE}":1,"${PRIVATE}":2}` }),
      call(server, "PUT", "/api/administration/q", { body: `<${PRIVATE}>${key}` }),
      call(server, "POST", `/api/nothing?search=${PRIVATE}&key=${encodeURIComponent(key)}`),
      call(server, "POST", "/api/keys/primary/rotate", { key, body: PRIVATE }),
      cosmosRequest(server, "POST", itemsPath(container), { body: broken }),
      cosmosRequest(server, "GET", "", { signing: { key: server.env.HOLDFAST_KEY } }),
    ]);
    assert.ok(failures.every(({ status }) => status >= 400));
    assertFailed(
      await server.command(
        "item",
        "write",
        nameOf(container),
        fileWith(`{"id":"/","text":"${PRIVATE}"}`),
      ),
      /400/,
      EXIT.failed,
    );
    await container.items.create({
      id: "a",
      pk: "p",
      $outbox: [{ id: PRIVATE, to: queue, body: PRIVATE }],
    });
    await eventually(
      "a parked record",
      async () => (await outboxStatus(server, container)).parked > 0,
    );
    const rotated = await jsonOf(server, "keys", "rotate", "secondary", "--yes");

    const secrets = [...secretsOf(server), ...Object.values(rotated)];
    const entries = await entriesOf(server);
    assert.equal(entries.filter(({ outcome }) => outcome === "failed").length, 5);
    assertHasNone(JSON.stringify(entries), secrets);
    const log = await server.stop();
    assert.match(log, /being parked/);
    assertHasNone(log, secrets);
  });
});

describe("the server's log", { concurrency: true }, () => {
  it("is JSON that names each line's region", async (t) => {
    const server = await startServer(t, { args: ["--regions", "north,south"] });
    await jsonOf(server, "region", "fail", "south");
    await server.restart();
    const lines = linesOf(await server.stop());
    for (const line of lines) {
      assert.deepEqual(Object.keys(line), ["time", "level", "region", "message"]);
      assert.equal(new Date(line.time).toISOString(), line.time);
    }
    const about = (words) => lines.find(({ message }) => message.includes(words));
    assert.equal(about("turning clients away").level, "warning");
    assert.equal(about("turning clients away").region, "south");
    assert.equal(about("stopping on SIGTERM").region, null);
  });

  it("tells of an action that a stuck disk cannot hold up, with its quotes escaped", async (t) => {
    const { server, syncs } = await startServerWithSyncs(t, "embedded");
    syncs.hold();
    assert.equal((await call(server, "POST", "/api/regions/a%22%5C%0A%1Bb/heal")).status, 404);
    await eventually("a warning", () => /goes ahead.*\n/.test(server.stderr));
    syncs.restore();
    const [{ region, message }] = linesOf(server.stderr);
    assert.deepEqual([region, message.split(" on ")[1]], ["local", "'a\"\\  b'"]);
  });

  it("is text for people if that is asked for", async (t) => {
    const server = await newServer(t, { args: ["--log-format", "text"] }).start();
    assert.match(await server.stop(), /^\S+Z info: stopping on SIGTERM\n$/);
  });
});
