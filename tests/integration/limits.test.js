// Clients that ask faster than the store commits, or than they read, cannot exhaust the memory.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, it } from "node:test";
import rhea from "rhea";
import {
  amqpConnection,
  attachSender,
  detach,
  logIn,
  openSender,
  sendBytes,
} from "./support/amqp.js";
import { cosmosRequest, createContainer, itemsPath, signedRequestHead } from "./support/cosmos.js";
import { requestHead } from "./support/http.js";
import { startServer } from "./support/server.js";
import { createQueue, openQueue } from "./support/servicebus.js";
import { KIB, MIB } from "./support/sizes.js";
import { RawConnection } from "./support/socket.js";
import { startServerWithSyncs } from "./support/syncs.js";
import { eventually, plateau, sleep } from "./support/waiting.js";

const LARGE_TEXT = "x".repeat(200 * KIB);
const SERVER_ALLOWANCE = 512 * MIB;
const UUID_SIZE = 16;
const SETTLING_MS = 300;

/** Leaves the broker waiting for a sync until `syncs.restore()`. */
async function stallBroker(server, syncs) {
  const sender = await openSender(await amqpConnection(server), await createQueue(server));
  const before = syncs.count;
  syncs.hold();
  sender.send({ body: "stalls" });
  await eventually("the sync to begin", () => syncs.count > before);
}

describe("while the broker is stalled, the server stops reading", () => {
  it("attaches, even if each is detached at once", async (t) => {
    const links = 40_000;
    const { server, syncs } = await startServerWithSyncs(t, "embedded");
    const pair = Buffer.concat([attachSender(0, await createQueue(server)), detach(0)]);
    const connection = await RawConnection.open(server.port("amqp"));
    const answered = () => connection.received.split("link-0").length - 1;
    await stallBroker(server, syncs);

    connection.write(Buffer.concat([logIn(server), ...Array(links).fill(pair)]));
    assert.ok((await plateau("the answers to stop", answered)) < links / 2);
    syncs.restore();
    await eventually("the other answers", () => answered() === links);
  });

  it("management requests with long ids", async (t) => {
    const requests = 200;
    const { server, syncs } = await startServerWithSyncs(t, "embedded");
    const node = `${await createQueue(server)}/$management`;
    const sender = await openSender(await amqpConnection(server), node);
    let accepted = 0;
    sender.on("accepted", () => (accepted += 1));
    await stallBroker(server, syncs);

    for (let i = 0; i < requests; i++) {
      sender.send({
        message_id: LARGE_TEXT,
        application_properties: { operation: "com.microsoft:renew-lock" },
        body: { "lock-tokens": [rhea.types.wrap_uuid(Buffer.alloc(UUID_SIZE))] },
      });
    }
    assert.ok((await plateau("the answers to stop", () => accepted)) < requests / 2);
    syncs.restore();
    await eventually("the other answers", () => accepted === requests);
  });
});

describe("a client that does not read its answers", () => {
  it("is served no further until it does", async (t) => {
    const reads = 40;
    const server = await startServer(t);
    const container = await createContainer(server);
    await container.items.create({ id: "a", pk: "p", text: "x".repeat(MIB) });
    const path = `${itemsPath(container)}/a`;
    const read = signedRequestHead(server, "GET", path);
    const remove = signedRequestHead(server, "DELETE", path, { connection: "close" });
    const connection = await RawConnection.open(server.port("documents"));
    connection.socket.pause();

    await connection.write(read.repeat(reads) + remove);
    await sleep(SETTLING_MS);
    assert.equal((await container.item("a", "p").read()).statusCode, 200);

    connection.socket.resume();
    assert.ok((await connection.untilClosed()).length > reads * MIB);
    assert.equal((await container.item("a", "p").read()).statusCode, 404);
  });
});

function bytesReadBy(server) {
  return Number(readFileSync(`/proc/${server.pid}/io`, "utf8").match(/rchar: (\d+)/)[1]);
}

/** Sends unfinished requests, in ever smaller sizes, until the server has no room for more.
 * Resolves to a function that drops them. */
async function spendAllowance(server) {
  const connections = [];
  let bytesSent = 0;
  const release = () => connections.forEach((connection) => connection.close());
  server.beforeClose(release);
  const refusals = () => connections.filter(({ received }) => received.includes(" 503 ")).length;
  for (const size of [2 * MIB, 256 * KIB, 32 * KIB]) {
    const head = requestHead("POST", "/dbs", { "content-length": size + 1 });
    const request = Buffer.concat([Buffer.from(head), Buffer.alloc(size)]);
    const earlierRefusals = refusals();
    while (refusals() === earlierRefusals) {
      assert.ok(bytesSent < 2 * SERVER_ALLOWANCE, "the server takes too much");
      const connection = await RawConnection.open(server.port("documents"));
      connections.push(connection);
      const target = bytesReadBy(server) + request.length;
      await connection.write(request);
      bytesSent += size;
      await eventually("the read", () => connection.ended || bytesReadBy(server) >= target);
    }
    // A request that is still to be refused will give its share back.
    await plateau("the refusals to stop", refusals);
  }
  return release;
}

describe("when unfinished requests have spent the server's allowance of memory", () => {
  it("large work is refused, small work goes on, and the allowance comes back", async (t) => {
    const links = 60;
    // The messages must all come in one burst, which they need not from another node.
    const server = await startServer(t, { engine: "embedded" });
    const path = itemsPath(await createContainer(server));
    const create = async (id, text) => {
      const options = { body: { id, pk: "p", text }, partitionKey: "p" };
      return (await cosmosRequest(server, "POST", path, options)).status;
    };
    const queue = await openQueue(server);
    for (let i = 0; i < links; i++) {
      await queue.sender.sendMessages({ body: LARGE_TEXT });
    }
    const greedy = await amqpConnection(server);
    const options = { source: queue.name, credit_window: 0, autoaccept: false };
    const receivers = Array.from({ length: links }, () => greedy.open_receiver(options));
    await eventually("the links", () => receivers.every((receiver) => receiver.is_open()));
    const release = await spendAllowance(server);

    assert.equal(await create("small", ""), 201);
    assert.equal(await create("large", LARGE_TEXT), 503);
    const sender = await openSender(await amqpConnection(server), await createQueue(server));
    assert.equal(await sendBytes(sender, rhea.message.encode({ body: "small" })), undefined);

    // Each link is owed a message at once, however slowly the connection is read.
    greedy.socket.cork();
    receivers.forEach((receiver) => receiver.add_credit(1));
    setImmediate(() => greedy.socket.uncork());
    await eventually("the refusal", () => greedy.error);
    assert.equal(greedy.error.condition, "com.microsoft:server-busy");

    release();
    await eventually("room", async () => (await create("large", LARGE_TEXT)) === 201);
  });
});
