// AMQP over WebSockets: through real clients, and byte by byte.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { describe, it } from "node:test";
import rhea from "rhea";
import {
  amqpConnection,
  attachSender,
  detach,
  logIn,
  nextEvent,
  openSender,
  performative,
  sendBytes,
} from "./support/amqp.js";
import { describeWithServer, startServer } from "./support/server.js";
import {
  createQueue,
  createReceiver,
  messageCounts,
  receive,
  serviceBusClient,
} from "./support/servicebus.js";
import { KIB, MIB } from "./support/sizes.js";
import { exchange, RawConnection } from "./support/socket.js";
import { startServerWithSyncs } from "./support/syncs.js";
import { eventually, plateau } from "./support/waiting.js";
import {
  clientFrame,
  framesOf,
  handshake,
  OPCODES,
  rawWebSocket,
  rheaOverWebSocket,
  sdkOverWebSocket,
  streamOf,
  WEBSOCKET_PATH,
} from "./support/websocket.js";

const NORMAL_CLOSURE = 1000;
const GOING_AWAY = 1001;
const PROTOCOL_ERROR = 1002;
const UNSUPPORTED_DATA = 1003;
const RESERVED_BIT = 0x40;
const RESERVED_OPCODE = 3;
const MAX_CONTROL_PAYLOAD = 125;
const ACCEPTED = "\x00\x53\x24";

const binary = (payload, options) => clientFrame(OPCODES.binary, payload, options);

function closing(code) {
  const payload = Buffer.alloc(2);
  payload.writeUInt16BE(code);
  return clientFrame(OPCODES.close, payload);
}

/** Resolves to the status in the last frame, which must be the only closing one. */
async function closeCodeOf(connection) {
  await connection.untilClosed();
  const frames = framesOf(connection);
  assert.equal(frames.findIndex(({ opcode }) => opcode === OPCODES.close), frames.length - 1);
  const { payload } = frames.at(-1);
  return payload.length > 0 ? payload.readUInt16BE() : undefined;
}

function transfer(body) {
  const zero = rhea.types.wrap_uint(0);
  const fields = [zero, zero, Buffer.from("tag"), zero];
  return performative("transfer", fields, rhea.message.encode({ body }));
}

/** A raw connection with a link that may send to the queue. */
async function rawSender(server, queue) {
  const frames = [logIn(server), attachSender(0, queue)].map((bytes) => binary(bytes));
  const connection = await rawWebSocket(server, ...frames);
  await eventually("the link", () => streamOf(connection).includes("link-0"));
  return connection;
}

describeWithServer("clients over WebSockets", (server) => {
  it("the SDK sends, receives, renews and settles", async () => {
    const queue = await createQueue(server);
    const client = serviceBusClient(server, undefined, sdkOverWebSocket(server));
    const bodies = [10, 200 * KIB, 70 * KIB].map((size) => randomBytes(size));
    const sender = client.createSender(queue);
    for (const body of bodies) {
      await sender.sendMessages({ body });
    }
    const receiver = createReceiver(client, queue);
    const messages = await receive(receiver, bodies.length);
    assert.deepEqual(messages.map(({ body }) => body), bodies);

    await receiver.renewMessageLock(messages[0]);
    await receiver.completeMessage(messages[0]);
    await receiver.deadLetterMessage(messages[1]);
    assert.deepEqual(await messageCounts(server, queue), { active: 1, deadLetters: 1 });
  });

  it("the SDK is refused with a wrong key", async () => {
    const target = server.env.SERVICEBUS_CONNECTION_STRING.replace("SharedAccessKey=", "$&wrong");
    const client = serviceBusClient(server, target, sdkOverWebSocket(server));
    const sending = client.createSender(await createQueue(server)).sendMessages({ body: 1 });
    await assert.rejects(sending, { code: "UnauthorizedAccess" });
  });

  for (const scheme of ["ws", "wss"]) {
    for (const port of ["amqp", "amqpTls", "administration"]) {
      it(`${scheme} on the ${port} port carries more than congests a connection`, async () => {
        const queue = await createQueue(server, { maxMessageSizeInKilobytes: 4 * KIB });
        const connection = await amqpConnection(server, rheaOverWebSocket(server, scheme, port));
        const sender = await openSender(connection, queue);
        const bodies = [3 * MIB, 3 * MIB, 1].map((size) => randomBytes(size));
        for (const body of bodies) {
          assert.equal(await sendBytes(sender, rhea.message.encode({ body })), undefined);
        }
        const received = [];
        connection.open_receiver(queue).on("message", ({ message }) => received.push(message.body));
        await eventually("the messages", () => received.length === bodies.length);
        assert.deepEqual(received, bodies);

        connection.close();
        await nextEvent(connection, "connection_close");
      });
    }
  }
});

const GOOD_HANDSHAKES = {
  "a trailing slash and a query": [{ path: `${WEBSOCKET_PATH}/?a=b` }, "AMQPWSB10"],
  "an encoded path in another case": [{ path: "/%24ServiceBus/WebSocket" }, "AMQPWSB10"],
  "several subprotocols": [{ "sec-websocket-protocol": "chat, amqp, AMQPWSB10" }, "amqp"],
  "a browser's headers": [
    { connection: "keep-alive, Upgrade", "sec-websocket-extensions": "permessage-deflate" },
    "AMQPWSB10",
  ],
};

const BAD_HANDSHAKES = {
  "a plain GET": [{ connection: "close", upgrade: undefined }, /upgrades to a WebSocket/],
  "a POST": [{ method: "POST" }, /only a GET/],
  "no Connection: Upgrade": [{ connection: "close" }, /upgrades to a WebSocket/],
  "another protocol": [{ upgrade: "h2c" }, /upgrades to a WebSocket/],
  "an old version": [{ "sec-websocket-version": 8 }, /Sec-WebSocket-Version: 13\r\n.*must be 13/s],
  "no key": [{ "sec-websocket-key": undefined }, /Sec-WebSocket-Key/],
  "a short key": [{ "sec-websocket-key": "c2hvcnQ=" }, /Sec-WebSocket-Key/],
  "no subprotocol": [{ "sec-websocket-protocol": undefined }, /must offer AMQPWSB10/],
  "an unknown subprotocol": [{ "sec-websocket-protocol": "mqtt" }, /must offer AMQPWSB10/],
};

describeWithServer("a WebSocket's handshake", (server) => {
  for (const [title, [changes, subprotocol]] of Object.entries(GOOD_HANDSHAKES)) {
    it(`is accepted with ${title}`, async () => {
      const bytes = Buffer.concat([handshake(changes), closing(NORMAL_CLOSURE)]);
      const answer = await exchange(server.port("amqp"), bytes);
      assert.match(answer, /^HTTP\/1.1 101 /);
      assert.ok(answer.includes("\r\nSec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"));
      assert.ok(answer.includes(`\r\nSec-WebSocket-Protocol: ${subprotocol}\r\n`));
      assert.doesNotMatch(answer, /extensions/i);
    });
  }

  for (const [title, [changes, cause]] of Object.entries(BAD_HANDSHAKES)) {
    it(`is refused with ${title}`, async () => {
      const answer = await exchange(server.port("amqp"), handshake(changes));
      assert.match(answer, /^HTTP\/1.1 400 /);
      assert.match(answer, cause);
    });
  }

  it("is refused in HTTP/1.0", async () => {
    const request = handshake().toString().replace("HTTP/1.1", "HTTP/1.0");
    assert.match(await exchange(server.port("amqp"), request), /^HTTP\/1.1 400 /);
  });

  it("opens nothing on another path or port", async () => {
    const refusal = /^HTTP\/1.1 [45]0\d /;
    assert.match(await exchange(server.port("amqp"), handshake({ path: "/queue" })), refusal);
    assert.match(await exchange(server.port("operations"), handshake()), refusal);
  });

  it("may follow an ordinary request", async () => {
    const ordinary = handshake({ path: "/queue", connection: undefined, upgrade: undefined });
    const bytes = Buffer.concat([ordinary, handshake(), closing(NORMAL_CLOSURE)]);
    assert.match(await exchange(server.port("amqp"), bytes), /^HTTP\/1.1 401 .*HTTP\/1.1 101 /s);
  });
});

// With the status that each is closed with. wslay gives none for a malformed header.
const BAD_FRAMES = {
  "a text message": [[clientFrame(OPCODES.text, "AMQP")], UNSUPPORTED_DATA],
  "an unmasked frame": [[binary("AMQP", { masked: false })], PROTOCOL_ERROR],
  "a reserved bit": [[clientFrame(RESERVED_BIT | OPCODES.binary, "AMQP")], PROTOCOL_ERROR],
  "a reserved opcode": [[clientFrame(RESERVED_OPCODE)], PROTOCOL_ERROR],
  "a continuation of nothing": [[clientFrame(OPCODES.continuation, "A")], PROTOCOL_ERROR],
  "a message inside another": [[binary("A", { final: false }), binary("M")], PROTOCOL_ERROR],
  "an unassigned closing status": [[closing(1)], PROTOCOL_ERROR],
  "a fragmented ping": [[clientFrame(OPCODES.ping, "", { final: false })]],
  "an oversized ping": [[clientFrame(OPCODES.ping, "x".repeat(MAX_CONTROL_PAYLOAD + 1))]],
};

describeWithServer("a WebSocket's frames", (server) => {
  it("may be cut anywhere, with pings in between", async () => {
    const queue = await createQueue(server);
    const stream = Buffer.concat([logIn(server), attachSender(0, queue)]);
    const fragments = [...stream].map((byte) =>
      clientFrame(OPCODES.continuation, [byte], { final: false }),
    );
    fragments.splice(stream.length / 2, 0, clientFrame(OPCODES.ping, "there?"));
    const connection = await RawConnection.open(server.port("amqp"));
    for (const byte of Buffer.concat([handshake(), binary("", { final: false }), ...fragments])) {
      await connection.write(Buffer.from([byte]));
    }

    // The message has no end yet, and is acted on all the same.
    await eventually("the link", () => streamOf(connection).includes("link-0"));
    const pongs = framesOf(connection).filter(({ opcode }) => opcode === OPCODES.pong);
    assert.deepEqual(pongs.map(({ payload }) => payload.toString()), ["there?"]);
    connection.close();
  });

  it("are acted on before they have all arrived", async () => {
    const start = Buffer.concat([logIn(server), attachSender(0, await createQueue(server))]);
    const whole = binary(Buffer.concat([start, Buffer.alloc(MIB)]));
    const connection = await rawWebSocket(server, whole.subarray(0, whole.length - MIB));
    await eventually("the link", () => streamOf(connection).includes("link-0"));
    assert.equal(connection.ended, false);
  });

  it("before a close are answered before it is", async () => {
    const connection = await rawWebSocket(server, binary(logIn(server)), closing(GOING_AWAY));
    assert.equal(await closeCodeOf(connection), GOING_AWAY);
    assert.match(streamOf(connection), /^AMQP.*AMQP/s);
  });

  it("after a close are ignored", async () => {
    const connection = await rawWebSocket(server, closing(NORMAL_CLOSURE), binary(logIn(server)));
    assert.equal(await closeCodeOf(connection), NORMAL_CLOSURE);
    assert.equal(streamOf(connection), "");
  });

  it("that do not carry AMQP get its header and a close", async () => {
    const connection = await rawWebSocket(server, binary("GET / HTTP/1.1\r\n\r\n"));
    assert.equal(await closeCodeOf(connection), NORMAL_CLOSURE);
    assert.match(streamOf(connection), /^AMQP/);
  });

  for (const [title, [frames, code]] of Object.entries(BAD_FRAMES)) {
    it(`end at ${title}`, async () => {
      const connection = await rawWebSocket(server, ...frames, binary(logIn(server)));
      assert.equal(await closeCodeOf(connection), code);
      assert.equal(streamOf(connection), "");
    });
  }
});

describe("a WebSocket under pressure", () => {
  it("is read no further while its pongs are not", async (t) => {
    const chunks = 64;
    const ping = clientFrame(OPCODES.ping, "x".repeat(MAX_CONTROL_PAYLOAD));
    const pingsPerChunk = Math.floor(MIB / ping.length);
    const chunk = Buffer.concat(Array(pingsPerChunk).fill(ping));
    const server = await startServer(t);
    const connection = await rawWebSocket(server);
    await connection.waitFor(/\r\n\r\n/);
    const headSize = connection.received.length;
    connection.socket.pause();

    let written = 0;
    const writing = (async () => {
      for (; written < chunks; written++) {
        await connection.write(chunk);
      }
    })();
    assert.ok((await plateau("the writes to stop", () => written)) < chunks);
    connection.socket.resume();
    await writing;
    const pongsSize = chunks * pingsPerChunk * (2 + MAX_CONTROL_PAYLOAD);
    await eventually("every pong", () => connection.received.length === headSize + pongsSize);
  });

  it("is read no further while the broker is stalled", async (t) => {
    const links = 40_000;
    const { server, syncs } = await startServerWithSyncs(t, "embedded");
    const queue = await createQueue(server);
    const stalling = await rawSender(server, queue);
    const before = syncs.count;
    syncs.hold();
    stalling.write(binary(transfer("stalls")));
    await eventually("the sync to begin", () => syncs.count > before);

    const pairs = Array(links).fill(Buffer.concat([attachSender(0, queue), detach(0)]));
    const connection = await rawWebSocket(server, binary(Buffer.concat([logIn(server), ...pairs])));
    const answered = () => streamOf(connection).split("link-0").length - 1;
    assert.ok((await plateau("the answers to stop", answered)) < links / 2);
    syncs.restore();
    await eventually("the other answers", () => answered() === links);
  });

  it("gets the answer to its last send when the server stops", async (t) => {
    const { server, syncs } = await startServerWithSyncs(t, "embedded");
    const queue = await createQueue(server);
    const connection = await rawSender(server, queue);
    const idle = await rawWebSocket(server);
    await idle.waitFor(/ 101 /);
    const before = syncs.count;
    syncs.hold();
    connection.write(binary(transfer("last")));
    await eventually("the sync to begin", () => syncs.count > before);

    const stopped = server.stop();
    assert.equal(await closeCodeOf(idle), GOING_AWAY);
    assert.ok(!streamOf(connection).includes(ACCEPTED));
    syncs.restore();
    assert.equal(await closeCodeOf(connection), GOING_AWAY);
    assert.match(streamOf(connection).split(ACCEPTED)[1], /the server is stopping/);
    await stopped;
    await server.start();
    assert.equal((await messageCounts(server, queue)).active, 1);
  });
});
