// Several namespaces in one server: their isolation, keys, rights and throttling.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { amqpConnection, openSender } from "../support/amqp.js";
import { EXIT } from "../support/commands.js";
import { httpRequest } from "../support/http.js";
import { LOOPBACK } from "../support/ports.js";
import { ENGINES } from "../support/server.js";
import {
  administrationClient,
  connectionStringWithToken,
  KEY_NAME,
  sasToken,
} from "../support/servicebus.js";
import { bodiesIn, connectionStringOf, send, startWithSettings } from "../support/settings.js";
import { eventually } from "../support/waiting.js";

const UNAUTHORIZED = { code: "UnauthorizedAccess" };
const Queues = [{ Name: "q" }];

function keyIn(connectionString) {
  return connectionString.match(/SharedAccessKey=([^;]+)/)[1];
}

function rootRule(PrimaryKey) {
  return [{ Name: KEY_NAME, Rights: ["Manage"], PrimaryKey }];
}

async function listNamespaces(server) {
  const { status, stdout, stderr } = await server.command("namespaces", "--json");
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

for (const engine of ENGINES) {
  describe(`namespaces (${engine})`, () => {
    it("are told apart by their keys, and keep them and their data in any order", async (t) => {
      const [orders, audit] = ["orders", "audit"].map((Name) => ({ Name, Queues }));
      const settings = { Queues, Namespaces: [orders, audit] };
      const { server, apply } = await startWithSettings(t, settings, { engine });
      const names = ["default", "orders", "audit"];
      const strings = {};
      for (const name of names) {
        strings[name] = await connectionStringOf(server, "--namespace", name);
        await send(server, "q", { body: name }, strings[name]);
      }
      assert.equal(strings.default, server.env.SERVICEBUS_CONNECTION_STRING);
      await administrationClient(server, strings.orders).createQueue("private");
      const [, { createdAt }] = await listNamespaces(server);

      await server.kill();
      await server.start();
      await apply({ Namespaces: [{ Name: "newcomer", Queues }, audit, orders] });
      for (const name of names) {
        assert.deepEqual(await bodiesIn(server, "q", strings[name]), [name]);
        const administration = administrationClient(server, strings[name]);
        assert.equal(await administration.queueExists("private"), name === "orders");
      }
      const newcomer = await connectionStringOf(server, "--namespace", "newcomer");
      assert.deepEqual(await bodiesIn(server, "q", newcomer), []);
      assert.equal((await listNamespaces(server)).at(-1).createdAt, createdAt);
    });

    it("one that is no longer listed is not served, and loses nothing", async (t) => {
      const settings = { Queues, Namespaces: [{ Name: "orders", Queues }] };
      const { server, apply } = await startWithSettings(t, settings, { engine });
      const orders = await connectionStringOf(server, "--namespace", "orders");
      await send(server, "q", { body: "kept" }, orders);

      await apply({ Namespaces: [{ Name: "other", Queues }] });
      assert.match(server.stderr, /"warning".*no settings file lists the namespace 'orders'/);
      await assert.rejects(send(server, "q", { body: "lost" }, orders), UNAUTHORIZED);
      const { status, stderr } = await server.command("env", "--namespace", "orders");
      assert.equal(status, EXIT.notFound);
      assert.match(stderr, /there is no namespace 'orders'/);

      await apply({ Namespaces: [{ Name: "Orders" }] });
      assert.deepEqual(await bodiesIn(server, "q", orders), ["kept"]);
    });

    it("a rule that is removed stops working, and its key never comes back", async (t) => {
      const settings = { Queues, AuthorizationRules: [{ Name: "app", Rights: ["Send"] }] };
      const { server, apply } = await startWithSettings(t, settings, { engine });
      const old = await connectionStringOf(server, "--rule", "app");
      await apply(settings);
      await send(server, "q", { body: "before" }, old);

      await apply({ Queues });
      await assert.rejects(send(server, "q", { body: "removed" }, old), UNAUTHORIZED);
      await apply(settings);
      await assert.rejects(send(server, "q", { body: "revived" }, old), UNAUTHORIZED);
      await send(server, "q", { body: "after" }, await connectionStringOf(server, "--rule", "app"));
      assert.deepEqual(await bodiesIn(server, "q"), ["before", "after"]);
    });
  });
}

describe("a namespace", () => {
  it("is chosen by its host name where keys are alike", async (t) => {
    const AuthorizationRules = rootRule("SAS_KEY_VALUE");
    const Namespaces = [
      { Name: "orders", HostNames: ["shop.localhost"], AuthorizationRules, Queues },
      { Name: "audit", Queues },
    ];
    const { server } = await startWithSettings(t, { Queues, Namespaces }, { args: ["--emulator"] });
    const at = (host) => connectionStringWithToken(server, sasToken(server, { host }));
    for (const host of ["orders.localhost", "SHOP.localhost", "localhost"]) {
      await send(server, "q", { body: host }, at(host));
    }
    await assert.rejects(send(server, "q", { body: "no" }, at("audit.localhost")), UNAUTHORIZED);

    assert.deepEqual(await bodiesIn(server, "q"), ["localhost"]);
    const inOrders = await bodiesIn(server, "q", at("orders.localhost"));
    assert.deepEqual(inOrders, ["orders.localhost", "SHOP.localhost"]);
    const given = await connectionStringOf(server, "--namespace", "orders");
    assert.ok(given.startsWith(`Endpoint=sb://shop.localhost:${server.port("amqp")};`), given);

    const url = `https://${LOOPBACK}:${server.port("operations")}/health/live`;
    const answer = await httpRequest(url, { ca: server.ca, servername: "shop.localhost" });
    assert.equal(answer.status, 200);
  });

  it("gives each rule its rights, in that namespace alone, and shows no key", async (t) => {
    const AuthorizationRules = [
      { Name: "sender", Rights: ["Send"], PrimaryKey: "first-key", SecondaryKey: "second-key" },
      { Name: "listener", Rights: ["listen"] },
      { Name: "manager", Rights: ["Manage"] },
    ];
    const settings = { Queues, Namespaces: [{ Name: "orders", AuthorizationRules, Queues }] };
    const { server } = await startWithSettings(t, settings);
    const stringOf = (rule) => connectionStringOf(server, "--namespace", "orders", "--rule", rule);
    const [sender, listener, manager] = await Promise.all(
      AuthorizationRules.map(({ Name }) => stringOf(Name)),
    );

    await send(server, "q", { body: 1 }, sender);
    await send(server, "q", { body: 2 }, sender.replace("first-key", "second-key"));
    await send(server, "q", { body: 3 }, manager);
    await assert.rejects(send(server, "q", { body: 4 }, listener), UNAUTHORIZED);
    await assert.rejects(bodiesIn(server, "q", sender), UNAUTHORIZED);
    assert.deepEqual(await bodiesIn(server, "q", listener), [1, 2, 3]);
    assert.deepEqual(await bodiesIn(server, "q"), []);
    for (const lesser of [sender, listener]) {
      const creation = administrationClient(server, lesser).createQueue("new");
      await assert.rejects(creation, { statusCode: 401 });
    }
    await administrationClient(server, manager).createQueue("new");

    const { stdout: table } = await server.command("namespaces");
    assert.match(table, /^orders .*"sender","listener","manager"/m);
    const shown = server.stdout + server.stderr + table;
    for (const key of [sender, listener, manager].map(keyIn)) {
      assert.ok(!shown.includes(key));
    }
    const unknown = await server.command("env", "--rule", "sender");
    assert.match(unknown.stderr, /'default' has no authorization rule 'sender'/);
  });
});

describe("throttling", () => {
  const MESSAGE = { body: Buffer.alloc(250 * 1024) };
  const settings = { Queues, Namespaces: [{ Name: "small", MessagingUnits: 1, Queues }] };

  /** Opens links, and sends on each as fast as its credit allows. Resolves to the refusals. */
  async function flood(server, connectionString, { links, each }) {
    const connection = await amqpConnection(server, { password: keyIn(connectionString) });
    const senders = [];
    while (senders.length < links) {
      senders.push(await openSender(connection, "q"));
    }
    const outcomes = [];
    connection.on("settled", ({ delivery }) => outcomes.push(delivery.remote_state.error));
    for (const sender of senders) {
      for (let i = 0; i < each; i++) {
        await eventually("credit", () => sender.sendable());
        sender.send(MESSAGE);
      }
    }
    await eventually("every outcome", () => outcomes.length === links * each);
    return outcomes.filter(Boolean).map(({ condition }) => condition);
  }

  it("withholds credit first, refuses after, and counts both", async (t) => {
    const { server } = await startWithSettings(t, settings);
    const small = await connectionStringOf(server, "--namespace", "small");
    const counts = async () => (await listNamespaces(server))[1];
    let sent = 0;
    const refusals = [];
    const floodUntil = (description, probe, load) =>
      eventually(description, async () => {
        refusals.push(...(await flood(server, small, load)));
        sent += load.links * load.each;
        return probe();
      });

    await floodUntil("a delay", async () => (await counts()).delays > 0, { links: 1, each: 24 });
    assert.deepEqual(refusals, []);
    // Credit cannot be taken back, and many links together hold more than the units allow.
    await floodUntil("a refusal", () => refusals.length > 0, { links: 12, each: 8 });
    assert.deepEqual([...new Set(refusals)], ["com.microsoft:server-busy"]);

    const { messagingUnits, refusals: counted } = await counts();
    assert.deepEqual([messagingUnits, counted], [1, refusals.length]);
    const stored = await administrationClient(server, small).getQueueRuntimeProperties("q");
    assert.equal(stored.activeMessageCount, sent - refusals.length);
    await send(server, "q", { body: "another namespace is not held back" });
  });

  it("does nothing unless units are configured", async (t) => {
    const { server } = await startWithSettings(t, settings);
    const load = { links: 12, each: 16 };
    assert.deepEqual(await flood(server, server.env.SERVICEBUS_CONNECTION_STRING, load), []);
    const [{ name, messagingUnits, delays, refusals }] = await listNamespaces(server);
    assert.deepEqual([name, messagingUnits, delays, refusals], ["default", null, 0, 0]);
  });
});
