// How a server finds PostgreSQL's primary and follows it. The drill does the same with Patroni.
import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { describe, it } from "node:test";
import { cosmosRequest, createContainer, itemsPath } from "./support/cosmos.js";
import { LOOPBACK } from "./support/ports.js";
import { Postgres, sql } from "./support/postgres.js";
import { newServer, startServer } from "./support/server.js";
import { SECOND_MS } from "./support/times.js";
import { eventually, sleep } from "./support/waiting.js";

const PASSWORD = "first-half";
const NO_STANDBY = /shows no synchronous standby/;

/** Holdfast's role in it has no privileges. */
async function startPrimary(t) {
  const primary = await Postgres.create();
  t.after(() => primary.destroy());
  await sql(primary.url, `CREATE ROLE holdfast LOGIN PASSWORD '${PASSWORD}'`);
  await sql(primary.url, "CREATE DATABASE holdfast OWNER holdfast");
  return primary;
}

async function startStandby(t, primary) {
  const standby = await primary.createStandby();
  t.after(() => standby.destroy());
  return standby;
}

async function requireStandby(primary, names = "*") {
  await sql(primary.url, `ALTER SYSTEM SET synchronous_standby_names = '${names}'`);
  await sql(primary.url, "SELECT pg_reload_conf()");
  const setting = () => sql(primary.url, "SHOW synchronous_standby_names");
  await eventually("the setting to apply", async () => (await setting()) === names);
}

function urlOf(hosts, name = LOOPBACK) {
  const list = hosts.map(({ port }) => `${name}:${port}`).join(",");
  return `postgresql://holdfast:${PASSWORD}@${list}/holdfast`;
}

/** A port whose connections go to `target`, or are closed while there is none. */
async function startRelay(t, target) {
  const relay = { target, connections: 0 };
  const listener = createServer((near) => {
    relay.connections++;
    near.on("error", () => {});
    if (!relay.target) {
      near.destroy();
      return;
    }
    const far = connect(relay.target.port, LOOPBACK).on("error", () => near.destroy());
    near.pipe(far).pipe(near).on("close", () => far.destroy());
  });
  await once(listener.listen(0, LOOPBACK).unref(), "listening");
  t.after(() => listener.close());
  relay.port = listener.address().port;
  return relay;
}

async function openItems(t, storeUrl) {
  const server = await startServer(t, { storeUrl });
  const path = itemsPath(await createContainer(server));
  const headers = { "x-ms-documentdb-is-upsert": "true" };
  const write = (id) =>
    cosmosRequest(server, "POST", path, { body: { id, pk: "p" }, partitionKey: "p", headers });
  return {
    server,
    write,
    read: (id) => cosmosRequest(server, "GET", `${path}/${id}`, { partitionKey: "p" }),
    store: (id) => eventually(`${id} to be stored`, async () => (await write(id)).status < 300),
  };
}

async function warningsOf(server) {
  const { json } = await server.api("GET", "health");
  const warnings = json.reasons.filter(({ check }) => check === "store");
  return warnings.map(({ text }) => text).join("\n");
}

describe("a URL with several hosts", () => {
  it("leads to the primary, past a silent host and a standby", async (t) => {
    const primary = await startPrimary(t);
    const [silent, standby] = [await startStandby(t, primary), await startStandby(t, primary)];
    silent.freeze();
    // Trying the hosts in turn would take longer than the test may.
    const url = `${urlOf([silent, standby, primary], "localhost")}?connect_timeout=600`;
    const { write, server } = await openItems(t, url);
    assert.equal((await write("anchor")).status, 201);
    await server.stop();
  });

  it("leaves a primary that freezes, and ends the commit that was waiting on it", async (t) => {
    const primary = await startPrimary(t);
    const standby = await startStandby(t, primary);
    await requireStandby(primary);
    const { server, write, read, store } = await openItems(t, urlOf([primary, standby]));
    await store("before");

    primary.freeze();
    const waiting = write("during");
    await standby.promote();
    await waiting;
    await store("after");
    assert.equal((await read("before")).status, 200);
    assert.equal((await read("during")).status, (await waiting).status === 201 ? 200 : 404);
    assert.match(server.stderr, new RegExp(`primary is now ${LOOPBACK}:${standby.port}`));
    await server.stop();
  });

  it("prefers the higher timeline of two primaries, and never goes back", async (t) => {
    const former = await startPrimary(t);
    const successor = await startStandby(t, former);
    await requireStandby(former);
    const { server, write, store } = await openItems(t, urlOf([former, successor]));
    await requireStandby(former, "");

    // Both take writes now, so nothing fails or is slow that would make the server look.
    await successor.promote();
    await eventually("the server to move", () => /primary is now/.test(server.stderr));
    await store("anchor");

    await server.stop();
    await server.start();
    assert.equal((await write("anchor")).status, 200, "a new start chose the former primary");

    await successor.crash();
    const refusal = async () => /is a former primary/.test((await write("x")).text + server.stderr);
    await eventually("the former primary to be refused", refusal);
    assert.equal((await write("x")).status, 503);
    await server.stop();
  });

  it("refuses a standby that was promoted beside the primary, and never followed it", async (t) => {
    const origin = await startPrimary(t);
    const [primary, rival] = [await startStandby(t, origin), await startStandby(t, origin)];
    await origin.crash();
    await primary.promote();
    const { server, write } = await openItems(t, urlOf([primary, rival]));
    await primary.crash();
    await rival.promote();
    const refusal = async () => /is a rival/.test((await write("x")).text + server.stderr);
    await eventually("the rival to be refused", refusal);
    await server.stop();
  });

  it("does not take an unrelated PostgreSQL for the primary's successor", async (t) => {
    const [primary, stranger] = [await startPrimary(t), await startPrimary(t)];
    const relay = await startRelay(t);
    const { server, write } = await openItems(t, urlOf([primary, relay]));
    await primary.crash();
    relay.target = stranger;
    const refusal = async () => /is no copy of/.test((await write("x")).text + server.stderr);
    await eventually("the stranger to be refused", refusal);
    await server.stop();
  });

  it("says what is wrong with each host when none is a primary", async (t) => {
    const primary = await startPrimary(t);
    const standby = await startStandby(t, primary);
    await primary.crash();
    const server = newServer(t, { storeUrl: urlOf([primary, standby]) });
    await assert.rejects(server.start(), /Connection refused; PostgreSQL at \S+ is read-only/);
  });
});

describe("a URL with one host", () => {
  it("follows a proxy to a new primary while the old one is frozen", async (t) => {
    const primary = await startPrimary(t);
    const standby = await startStandby(t, primary);
    await requireStandby(primary);
    const relay = await startRelay(t, primary);
    const { server, read, store } = await openItems(t, urlOf([relay]));
    await store("before");

    primary.freeze();
    relay.target = standby;
    await standby.promote();
    await store("after");
    assert.equal((await read("before")).status, 200);
    await server.stop();
  });

  it("is called a few times a second while it is down, however many requests wait", async (t) => {
    const MAX_CALLS_PER_SECOND = 15;
    const primary = await startPrimary(t);
    const relay = await startRelay(t, primary);
    const { server, write, store } = await openItems(t, urlOf([relay]));
    relay.target = undefined;
    await primary.crash();
    assert.equal((await write("first")).status, 503);

    const [callsBefore, beganMs] = [relay.connections, performance.now()];
    const requests = Array.from({ length: 50 }, (_, i) => write(`item-${i}`));
    await Promise.all([...requests, sleep(2 * SECOND_MS)]);
    const seconds = (performance.now() - beganMs) / SECOND_MS;
    const calls = relay.connections - callsBefore;
    assert.ok(calls > 0 && calls < MAX_CALLS_PER_SECOND * seconds, `${calls} in ${seconds} s`);

    await primary.start();
    relay.target = primary;
    await store("anchor");
    await server.stop();
  });
});

describe("a malformed URL", () => {
  for (const password of ["first@secret", "secret/rest", "123/secret", "secret%zz"]) {
    it(`is refused without a part of the password ${password}`, async (t) => {
      const storeUrl = `postgresql://localhost:${password}@${LOOPBACK}/db`;
      const server = newServer(t, { storeUrl });
      const isDiscreet = ({ message }) => /is malformed/.test(message) && !/secret/.test(message);
      await assert.rejects(server.start(), isDiscreet);
    });
  }

  it("is refused if its ports do not match its hosts", async (t) => {
    const storeUrl = `postgresql:///db?host=${LOOPBACK},${LOOPBACK},${LOOPBACK}&port=1,2`;
    await assert.rejects(newServer(t, { storeUrl }).start(), /different numbers of hosts/);
  });
});

it("warns of each store that has no synchronous standby", async (t) => {
  const stores = [await startPrimary(t), await startPrimary(t)];
  const args = ["--store", urlOf([stores[1]])];
  const server = await startServer(t, { storeUrl: urlOf([stores[0]]), args });
  for (const { port } of stores) {
    assert.match(server.stderr, new RegExp(`:${port} ${NO_STANDBY.source}`));
    assert.match(await warningsOf(server), new RegExp(`:${port} ${NO_STANDBY.source}`));
  }
  await server.stop();
});

it("warns at start and in health for as long as there is no synchronous standby", async (t) => {
  const primary = await startPrimary(t);
  const server = await startServer(t, { storeUrl: urlOf([primary]) });
  assert.match(server.stderr, NO_STANDBY);
  assert.match(await warningsOf(server), /no synchronous standby: unless its storage/);

  const standby = await startStandby(t, primary);
  await requireStandby(primary);
  await eventually("the warning to go", async () => (await warningsOf(server)) === "");
  await server.restart();
  assert.doesNotMatch(server.stderr, NO_STANDBY);

  await standby.crash();
  await eventually("a new warning", async () => /commits wait/.test(await warningsOf(server)));
  await standby.start();
  await server.stop();
});
