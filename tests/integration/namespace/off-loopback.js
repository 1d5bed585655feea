// Started by off-loopback.test.js, inside a new network namespace.
import assert from "node:assert/strict";
import { networkInterfaces } from "node:os";
import { it } from "node:test";
import { amqpConnection, openSender, SASL_HEADER } from "../support/amqp.js";
import { cosmosRequest } from "../support/cosmos.js";
import { httpRequest } from "../support/http.js";
import { DEFAULT_PORTS } from "../support/ports.js";
import { output } from "../support/process.js";
import { startServer } from "../support/server.js";
import { createQueue } from "../support/servicebus.js";
import { exchange } from "../support/socket.js";
import { handshake } from "../support/websocket.js";

// Reserved for documentation. A connection to it also comes from it, so not from loopback.
const ADDRESS = "192.0.2.1";
const TLS_HEADER = "AMQP\x02\x01\x00\x00";

assert.deepEqual(networkInterfaces(), {}, "this is not a new network namespace");
await output("ip", ["link", "set", "lo", "up"]);
await output("ip", ["address", "add", ADDRESS, "dev", "lo"]);

it("a server listens on loopback alone unless told otherwise", async (t) => {
  const server = await startServer(t);
  for (const name of Object.keys(DEFAULT_PORTS)) {
    const request = httpRequest(`http://${ADDRESS}:${server.port(name)}/`);
    await assert.rejects(request, { code: "ECONNREFUSED" });
  }
});

it("off loopback, every port refuses plain connections", async (t) => {
  const server = await startServer(t, { args: ["--listen", ADDRESS] });
  for (const name of Object.keys(DEFAULT_PORTS)) {
    const { status, text } = await httpRequest(`http://${ADDRESS}:${server.port(name)}/`);
    assert.equal(status, 403, name);
    assert.match(text, /must use TLS/);
  }
  assert.equal(await exchange(server.port("amqp"), SASL_HEADER, ADDRESS), TLS_HEADER);
  assert.match(await exchange(server.port("amqp"), handshake(), ADDRESS), / 403 .*must use TLS/s);
});

it("off loopback, env gives TLS endpoints that work", async (t) => {
  const server = await startServer(t, { args: ["--listen", ADDRESS] });
  assert.match(server.env.COSMOS_ENDPOINT, /^https:/);
  assert.doesNotMatch(server.env.SERVICEBUS_CONNECTION_STRING, /UseDevelopmentEmulator/);

  assert.equal((await cosmosRequest(server, "GET", "", { ca: server.ca })).status, 200);
  const tls = { transport: "tls", host: ADDRESS, servername: "localhost", ca: server.ca };
  await openSender(await amqpConnection(server, tls), await createQueue(server));
});

for (const flag of ["--allow-plain", "--emulator"]) {
  it(`${flag} allows plain connections off loopback`, async (t) => {
    const server = await startServer(t, { args: ["--listen", ADDRESS, flag] });
    assert.ok(server.env.COSMOS_ENDPOINT.startsWith(`http://${ADDRESS}:`));
    assert.equal((await cosmosRequest(server, "GET", "")).status, 200);
    await openSender(await amqpConnection(server, { host: ADDRESS }), await createQueue(server));
  });
}
