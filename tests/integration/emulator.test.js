// What Testcontainers and Aspire give to Microsoft's emulators, and wait for.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { describe, it } from "node:test";
import { httpRequest } from "./support/http.js";
import { DEFAULT_PORTS, LOOPBACK, withFreePortOffset } from "./support/ports.js";
import { Child, run, temporaryDirectory } from "./support/process.js";
import { BINARY, holdfast, newServer, startServer } from "./support/server.js";
import { administrationClient, KEY_NAME, sasToken } from "./support/servicebus.js";
import { emulatorSettings, settingsFile } from "./support/settings.js";
import { eventually } from "./support/waiting.js";

const PROBE_PORT = 8080;
const MESSAGING_IS_UP = /^Emulator Service is Successfully Up!$/m;
const COSMOS_IS_UP = /\nStarted\r\n$/;
const args = ["--emulator"];

function get(server, port, path, { scheme = "http", ...options } = {}) {
  return httpRequest(`${scheme}://${LOOPBACK}:${port + server.portOffset}${path}`, options);
}

describe("--emulator", () => {
  it("says that it is up once its entities are there, whatever variables it gets", async (t) => {
    const config = settingsFile(emulatorSettings({ Queues: [{ Name: "q" }] }));
    const env = {
      ACCEPT_EULA: "Y",
      SQL_SERVER: "localhost",
      MSSQL_SA_PASSWORD: "a password",
      SQL_WAIT_INTERVAL: "15",
      BLOB_SERVER: "localhost",
      METADATA_SERVER: "localhost",
      ENABLE_EXPLORER: "true",
      ENABLE_TELEMETRY: "false",
      CERT_PATH: "certificate.pfx",
      CERT_SECRET: "a password",
    };
    const server = await startServer(t, { args: [...args, "--config", config], env });
    assert.match(server.stdout, MESSAGING_IS_UP);
    assert.match(server.stdout, COSMOS_IS_UP);
    assert.equal(await administrationClient(server).queueExists("q"), true);
    assert.match(server.stderr, /CERT_PATH is not used/);
    assert.ok(!server.stderr.includes("a password"));
  });

  it("says nothing of the kind if its settings are refused", async () => {
    const config = settingsFile({ Queues: [{ Name: "q", Properties: { ForwardTo: "missing" } }] });
    const { status, stdout, stderr } = await withFreePortOffset(async (offset) => {
      const place = ["--port-offset", String(offset)];
      const result = await holdfast(["serve", ...args, ...place, "--config", config]);
      assert.match(result.stderr, /no queue or topic/, result.stderr);
      return result;
    });
    assert.deepEqual({ status, stdout }, { status: 1, stdout: "" });
    assert.doesNotMatch(stderr, /Started|Successfully/);
  });

  it("hands out a certificate with which its TLS can be trusted", async (t) => {
    const server = await startServer(t, { args });
    const fetch = (options) =>
      get(server, DEFAULT_PORTS.documents, "/_explorer/emulator.pem", options);
    const { status, bytes, text } = await fetch();
    assert.equal(status, 200);
    assert.doesNotMatch(text, /PRIVATE/);
    assert.equal((await fetch({ scheme: "https", ca: bytes })).text, text);
  });

  it("answers the probe, and starts without it if its port is taken", async (t) => {
    const server = await startServer(t, { args });
    const { status, json } = await get(server, PROBE_PORT, "/ready");
    assert.deepEqual([status, json.ready], [200, true]);
    assert.equal((await get(server, PROBE_PORT, "/other")).status, 404);
    await server.stop();

    const squatter = createServer().listen(PROBE_PORT + server.portOffset, LOOPBACK);
    t.after(() => squatter.close());
    await once(squatter, "listening");
    await server.start();
    assert.match(server.stderr, /"warning".*going on without the \/ready probe: .* already in use/);
    assert.match(server.stdout, COSMOS_IS_UP);
  });

  it("moves the administration port to EMULATOR_HTTP_PORT", async (t) => {
    const MOVED = 5310;
    const server = await startServer(t, { args, env: { EMULATOR_HTTP_PORT: String(MOVED) } });
    const headers = { authorization: sasToken(server) };
    assert.equal((await get(server, MOVED, "/$Resources/queues", { headers })).status, 200);
    await assert.rejects(get(server, DEFAULT_PORTS.administration, "/"), { code: "ECONNREFUSED" });

    const wrong = newServer(t, { args, env: { EMULATOR_HTTP_PORT: "http" } });
    await assert.rejects(wrong.start(), /EMULATOR_HTTP_PORT.* must be from 1 to 65535/);
  });

  it("reads Config.json where harnesses mount it", async (t) => {
    // A root directory of its own, which shows this machine's and has the file besides.
    const script = `
      set -e
      root=$1 config=$2
      shift 2
      mount -t tmpfs none "$root"
      for entry in /*; do
        if [ -L "$entry" ]; then
          cp -P "$entry" "$root"
        elif [ -d "$entry" ]; then
          mkdir "$root$entry"
          mount --rbind "$entry" "$root$entry"
        fi
      done
      mkdir -p "$root/ServiceBus_Emulator/ConfigFiles"
      cp "$config" "$root/ServiceBus_Emulator/ConfigFiles/Config.json"
      exec unshare --root "$root" "$@"`;
    const config = settingsFile(emulatorSettings({ Queues: [{ Name: "mounted" }] }));
    const shell = ["sh", "-c", script, "sh", temporaryDirectory(), config];
    const inContainer = ["--mount", "--map-root-user", ...shell];
    const probe = await run("unshare", [...inContainer, "true"]);
    if (probe.status !== 0) {
      t.skip(`no mount namespace can be made here: ${probe.stderr}`);
      return;
    }
    const portOffset = await withFreePortOffset(async (offset) => {
      const serve = [BINARY, "serve", ...args, "--port-offset", String(offset)];
      const child = new Child("unshare", [...inContainer, ...serve]);
      t.after(() => child.stop("SIGTERM"));
      await eventually("a banner", () => !child.running || child.stdout);
      assert.match(child.stdout, MESSAGING_IS_UP, child.stderr);
      return offset;
    });
    const authorization = sasToken(null, { key: "SAS_KEY_VALUE", keyName: KEY_NAME });
    const options = { headers: { authorization } };
    const { text } = await get({ portOffset }, DEFAULT_PORTS.administration, "/mounted", options);
    assert.match(text, /<QueueDescription/);
  });
});

it("none of that happens without --emulator", async (t) => {
  const server = await startServer(t, { env: { EMULATOR_HTTP_PORT: "nonsense" } });
  assert.doesNotMatch(server.stdout, /Started|Successfully/);
  const { text } = await get(server, DEFAULT_PORTS.documents, "/_explorer/emulator.pem");
  assert.doesNotMatch(text, /CERTIFICATE/);
  await assert.rejects(get(server, PROBE_PORT, "/ready"), { code: "ECONNREFUSED" });
});
