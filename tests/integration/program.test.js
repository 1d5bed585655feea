// `holdfast serve`, `env` and `bench`, as someone at a shell meets them.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { amqpConnection, nextEvent } from "./support/amqp.js";
import { assertFailed, EXIT } from "./support/commands.js";
import { cosmosRequest } from "./support/cosmos.js";
import { DEFAULT_PORTS, LOOPBACK, withFreePortOffset } from "./support/ports.js";
import { Postgres, sql } from "./support/postgres.js";
import { Child, output, temporaryDirectory } from "./support/process.js";
import {
  BINARY,
  describeOnEachEngine,
  ENGINES,
  holdfast,
  newServer,
  startServer,
} from "./support/server.js";
import { messagingKey } from "./support/servicebus.js";
import { RawConnection } from "./support/socket.js";
import { eventually } from "./support/waiting.js";

const GROUP_AND_OTHERS = 0o077;
const FUTURE_FORMAT = 999;

const VARIABLES = [
  "BLOB_CONNECTION_STRING",
  "COSMOS_ENDPOINT",
  "COSMOS_KEY",
  "EVENTHUBS_CONNECTION_STRING",
  "HOLDFAST_CA_FILE",
  "HOLDFAST_KEY",
  "HOLDFAST_URL",
  "SERVICEBUS_CONNECTION_STRING",
];

// Microsoft publishes these for its emulators.
const PUBLIC_COSMOS_KEY =
  "C2y6yDjf5/R+ob0N8A7Cgv30VRDJIWEHLM+4QDU5DE2nQ9nDuVTqobD4b8mGGyPMbIZnqyMsEcaGQy67XIw/Jw==";
const PUBLIC_MESSAGING_KEY = "SAS_KEY_VALUE";

async function readEnv(server) {
  return JSON.parse((await server.command("env", "--json")).stdout);
}

async function statusWithKey(server, key) {
  return (await cosmosRequest(server, "GET", "", { signing: { key } })).status;
}

describe("the command line", () => {
  it("every command that --help lists has --help", async () => {
    const { stdout } = await holdfast(["--help"]);
    const commands = [...stdout.matchAll(/^ {2}([a-z]+) /gm)].map(([, name]) => name);
    assert.ok(["serve", "env", "bench"].every((name) => commands.includes(name)));
    for (const command of commands) {
      const help = await holdfast([command, "--help"]);
      assert.equal(help.status, 0);
      assert.match(help.stdout, new RegExp(`Usage: holdfast ${command}`));
    }
  });

  it("--version prints the version", async () => {
    assert.match((await holdfast(["--version"])).stdout, /^holdfast \d+\.\d+\.\d+\n$/);
  });

  for (const [args, status, cause] of [
    [["frobnicate"], EXIT.usage, /no command 'frobnicate'/],
    [["serve", "--frobnicate"], EXIT.usage, /--frobnicate/],
    [["serve", "--data"], EXIT.usage, /--data/],
    [["serve"], EXIT.usage, /give --data DIR/],
    [["serve", "--emulator", "--port-offset", "70000"], EXIT.usage, /--port-offset/],
    [["serve", "--emulator", "--store", "mysql://a"], EXIT.usage, /postgresql:\/\//],
    [["serve", "--emulator", "--listen", "here"], EXIT.failed, /'here' is not an IP address/],
  ]) {
    it(`refuses: ${args.join(" ")}`, async () => {
      assertFailed(await holdfast(args), cause, status);
    });
  }
});

describe("serve", () => {
  it("prints its endpoints, and none of its keys", async (t) => {
    const server = await startServer(t);
    for (const name of ["documents", "amqp", "operations"]) {
      assert.ok(server.stdout.includes(`//${LOOPBACK}:${server.port(name)}`), name);
    }
    for (const key of [server.env.COSMOS_KEY, server.env.HOLDFAST_KEY, messagingKey(server)]) {
      assert.ok(!(server.stdout + server.stderr).includes(key));
    }
  });

  it("makes files that only their owner can read", async (t) => {
    const server = await startServer(t);
    const names = readdirSync(server.data, { recursive: true });
    assert.ok(names.includes("ca-key.pem"));
    for (const name of [".", ...names]) {
      assert.equal(statSync(join(server.data, name)).mode & GROUP_AND_OTHERS, 0, name);
    }
  });

  it("makes keys and an authority of its own, once", async (t) => {
    const [server, other] = [await startServer(t), await startServer(t)];
    const { env, ca } = server;
    await server.restart();

    assert.deepEqual([await readEnv(server), server.ca], [env, ca]);
    assert.notDeepEqual(other.ca, ca);
    assert.equal(await statusWithKey(server, other.env.COSMOS_KEY), 401);
  });

  it("names a port that is in use", async (t) => {
    const first = await startServer(t);
    const second = newServer(t);
    second.portOffset = first.portOffset;
    await assert.rejects(second.start(), /ended with 1: .* port \d+: Address already in use/);
  });

  it("tells AMQP clients that it is stopping, and waits for no idle one", async (t) => {
    const server = await startServer(t);
    const silent = await RawConnection.open(server.port("documents"));
    const connection = await amqpConnection(server);
    const closed = nextEvent(connection, "connection_close");
    await server.stop();

    await closed;
    assert.equal(connection.error.condition, "amqp:connection:forced");
    assert.equal(await silent.untilClosed(), "");
  });

  for (const engine of ENGINES) {
    it(`refuses a second process on its directory (${engine})`, async (t) => {
      const first = await startServer(t, { engine });
      const second = newServer(t, { storeUrl: first.storeUrl });
      second.data = first.data;
      await assert.rejects(second.start(), /ended with 1: .*in use by another process/);
      assert.deepEqual(await readEnv(first), first.env);
    });

    it(`refuses a newer format by name (${engine})`, async (t) => {
      const server = await startServer(t, { engine });
      await server.stop();
      if (server.storeUrl) {
        await sql(server.storeUrl, `UPDATE holdfast.format SET version = ${FUTURE_FORMAT}`);
      } else {
        writeFileSync(join(server.data, "store", "FORMAT"), `${FUTURE_FORMAT}\n`);
      }
      await assert.rejects(server.start(), new RegExp(`format version ${FUTURE_FORMAT}`));
    });
  }
});

describe("serve --store", () => {
  it("refuses to open its directory on the other engine", async (t) => {
    const first = await startServer(t, { engine: "postgresql" });
    await first.stop();
    const second = newServer(t);
    second.data = first.data;
    await assert.rejects(second.start(), /belongs to a server on the postgresql engine/);
  });

  it("refuses a PostgreSQL with fsync off, and never prints the password", async (t) => {
    const postgres = await Postgres.create({ settings: { fsync: "off" } });
    t.after(() => postgres.destroy());
    const server = newServer(t, { storeUrl: postgres.url });
    const refusal = (cause) => (error) =>
      cause.test(error.message) && !error.message.includes(new URL(postgres.url).password);

    await assert.rejects(server.start(), refusal(/fsync off, so commits would not be durable/));
    await postgres.crash();
    await assert.rejects(server.start(), refusal(/Connection refused/));
  });
});

describe("the public development keys", () => {
  it("work with --emulator, and stop working without it", async (t) => {
    const emulator = await startServer(t, { args: ["--emulator"] });
    assert.equal(await statusWithKey(emulator, PUBLIC_COSMOS_KEY), 200);
    assert.equal(messagingKey(emulator), PUBLIC_MESSAGING_KEY);
    await emulator.stop();

    const server = newServer(t);
    server.data = emulator.data;
    await server.start();
    assert.equal(await statusWithKey(server, PUBLIC_COSMOS_KEY), 401);
    assert.notEqual(messagingKey(server), PUBLIC_MESSAGING_KEY);
  });

  it("are refused as a server's own", async (t) => {
    const server = await startServer(t);
    await server.stop();
    const path = join(server.data, "node.json");
    const original = JSON.parse(readFileSync(path));
    for (const key of [{ cosmosKey: PUBLIC_COSMOS_KEY }, { messagingKey: PUBLIC_MESSAGING_KEY }]) {
      writeFileSync(path, JSON.stringify({ ...original, ...key }));
      await assert.rejects(server.start(), /public development keys/);
    }
  });

  it("--emulator without --data leaves nothing behind", async (t) => {
    const TMPDIR = temporaryDirectory();
    const child = await withFreePortOffset(async (offset) => {
      const args = ["serve", "--emulator", "--port-offset", String(offset)];
      const started = new Child(BINARY, args, { env: { TMPDIR } });
      t.after(() => started.stop("SIGKILL"));
      await eventually("a banner", () => !started.running || started.stdout);
      assert.ok(started.stdout.includes(`:${DEFAULT_PORTS.documents + offset}`), started.stderr);
      return started;
    });
    assert.equal(readdirSync(TMPDIR).length, 1);
    assert.equal((await child.stop("SIGINT")).status, 0);
    assert.deepEqual(readdirSync(TMPDIR), []);
  });
});

describe("env", () => {
  it("gives a shell the same values as --json, whatever the directory is called", async (t) => {
    const server = newServer(t);
    server.data = join(temporaryDirectory(), `it's "$odd" \\ é`);
    await server.start();
    assert.deepEqual(Object.keys(server.env).sort(), VARIABLES);
    assert.ok(existsSync(server.env.HOLDFAST_CA_FILE));

    const script = `eval "$("$0" env --data "$1")" && printenv ${VARIABLES.join(" ")}`;
    const printed = await output("sh", ["-c", script, BINARY, server.data]);
    assert.equal(printed, VARIABLES.map((name) => `${server.env[name]}\n`).join(""));
  });

  it("finds a server through HOLDFAST_URL and HOLDFAST_KEY", async (t) => {
    const server = await startServer(t);
    const { HOLDFAST_URL, HOLDFAST_KEY } = server.env;
    const ask = (key) => holdfast(["env", "--json"], { env: { HOLDFAST_URL, HOLDFAST_KEY: key } });
    assert.deepEqual(JSON.parse((await ask(HOLDFAST_KEY)).stdout), server.env);
    assertFailed(await ask("wrong"), /key is missing or wrong/, EXIT.refused);
  });

  it("fails before a server has started, and after it has died", async (t) => {
    const server = newServer(t);
    assertFailed(await server.command("env"), /no server is running/, EXIT.unreachable);
    await server.start();
    await server.kill();
    assertFailed(await server.command("env"), /no server is running/, EXIT.unreachable);
  });
});

describeOnEachEngine("bench", (server) => {
  it("reports on each workload, and removes what it made", async () => {
    const workloads = ["read", "insert", "send", "queue"];
    const light = ["--seconds", "1", "--clients", "2", "--window", "4", "--items", "50"];
    const args = ["bench", ...workloads, ...light, "--json"];
    const { status, stdout, stderr } = await server.command(...args);
    assert.equal(status, 0, stderr);

    const rows = JSON.parse(stdout);
    assert.deepEqual(
      rows.map(({ workload }) => workload),
      workloads,
    );
    for (const row of rows) {
      assert.ok(row.count > 0 && row.perSecond > 0 && row.p50Ms <= row.p99Ms, stdout);
    }
    assert.deepEqual((await cosmosRequest(server, "GET", "dbs")).json.Databases, []);
  });
});
