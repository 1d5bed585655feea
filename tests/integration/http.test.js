// HTTP/1.1 as clients other than the SDKs speak it.
import assert from "node:assert/strict";
import { it } from "node:test";
import { createContainer, itemsPath, signedRequestHead } from "./support/cosmos.js";
import { httpRequest } from "./support/http.js";
import { DEFAULT_PORTS, LOOPBACK } from "./support/ports.js";
import { describeWithServer } from "./support/server.js";
import { exchange, RawConnection } from "./support/socket.js";
import { sleep } from "./support/waiting.js";

const CLOSE = { connection: "close" };

function statusesIn(answers) {
  return [...answers.matchAll(/HTTP\/1\.1 (\d{3}) /g)].map(([, status]) => Number(status));
}

describeWithServer("HTTP", (server) => {
  const head = (...parts) => signedRequestHead(server, ...parts);

  it("every port answers both plain and TLS", async () => {
    for (const name of Object.keys(DEFAULT_PORTS)) {
      const address = `${LOOPBACK}:${server.port(name)}`;
      const plain = await httpRequest(`http://${address}/`);
      const secure = await httpRequest(`https://${address}/`, { ca: server.ca });
      assert.deepEqual([secure.status, secure.text], [plain.status, plain.text], name);
    }
  });

  it("answers pipelined requests in order", async () => {
    const path = itemsPath(await createContainer(server));
    const body = '{"id":"a","pk":"p"}';
    const create = head("POST", path, { "content-length": body.length }) + body;
    const read = (headers) => head("GET", `${path}/a`, headers);
    const requests = [read(), create, read(), create, head("DELETE", `${path}/a`), read(CLOSE)];

    const answers = await exchange(server.port("documents"), requests.join(""));
    assert.deepEqual(statusesIn(answers), [404, 201, 200, 409, 204, 404]);
  });

  it("takes a chunked body after 100 Continue, a byte at a time", async () => {
    const path = itemsPath(await createContainer(server));
    const connection = await RawConnection.open(server.port("documents"));
    const headers = { ...CLOSE, expect: "100-continue", "transfer-encoding": "chunked" };
    await connection.write(head("POST", path, headers));
    await connection.waitFor(/100 Continue/);

    for (const byte of 'a\r\n{"id":"a",\r\n9\r\n"pk":"p"}\r\n0\r\n\r\n') {
      await connection.write(byte);
      await sleep(1);
    }
    assert.deepEqual(statusesIn(await connection.untilClosed()), [100, 201]);
  });

  it("answers a client that has closed its own side", async () => {
    const body = '{"id":"half-closed"}';
    const connection = await RawConnection.open(server.port("documents"));
    connection.socket.end(head("POST", "/dbs", { "content-length": body.length }) + body);
    assert.deepEqual(statusesIn(await connection.untilClosed()), [201]);
  });
});
