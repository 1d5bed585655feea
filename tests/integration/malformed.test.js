// Bad input gets its protocol's own error, with the cause, and troubles no other connection.
import assert from "node:assert/strict";
import { Agent } from "node:http";
import { it } from "node:test";
import rhea from "rhea";
import {
  AMQP_HEADER,
  amqpConnection,
  attachSender,
  BATCH_FORMAT,
  BEGIN,
  detach,
  frame,
  OPEN,
  openSender,
  performative,
  SASL_HEADER,
  sendBytes,
} from "./support/amqp.js";
import { cosmosRequest, createContainer, itemsPath } from "./support/cosmos.js";
import { httpRequest } from "./support/http.js";
import { DEFAULT_PORTS, LOOPBACK } from "./support/ports.js";
import { SeededRandom } from "./support/random.js";
import { describeWithServer } from "./support/server.js";
import { createQueue, messageCounts, sasToken } from "./support/servicebus.js";
import { KIB, MIB } from "./support/sizes.js";
import { exchange, RawConnection } from "./support/socket.js";

const MUTATIONS = 300;
const MAX_CHANGED_BYTES = 3;
const GOOD_MESSAGE = rhea.message.encode({ message_id: "id", body: "good" });

const GET = "GET / HTTP/1.1\r\nHost: localhost\r\n";
const POST = "POST /dbs HTTP/1.1\r\nHost: localhost\r\n";
const CHUNKED = "Transfer-Encoding: chunked\r\n";

function chunk(size) {
  return `${size.toString(16)}\r\n${"x".repeat(size)}\r\n`;
}

const BAD_HTTP = [
  ["no request line", "what is this\r\n\r\n", 400, /malformed HTTP/],
  ["a space in a header's name", `${GET}A B: c\r\n\r\n`, 400, /malformed HTTP: Invalid header/],
  ["a folded header", `${GET}A: b\r\n c\r\n\r\n`, 400, /folded/],
  ["a negative length", `${POST}Content-Length: -1\r\n\r\n`, 400, /Content-Length/],
  ["two lengths", `${POST}Content-Length: 1\r\nContent-Length: 2\r\n\r\n`, 400, /Duplicate/],
  ["a length and chunks", `${POST}Content-Length: 1\r\n${CHUNKED}\r\n`, 400, /Content-Length/],
  ["a bad chunk size", `${POST}${CHUNKED}\r\nzz\r\n`, 400, /chunk size/],
  ["a huge header", `${GET}A: ${"x".repeat(MIB)}\r\n\r\n`, 431, /longer than \d+ bytes/],
  ["too many headers", `${GET}${"A: b\r\n".repeat(KIB)}\r\n`, 431, /more than \d+ headers/],
  ["a huge length", `${POST}Content-Length: ${KIB * MIB}\r\n\r\n`, 413, /limit of \d+ bytes/],
  ["endless chunks", `${POST}${CHUNKED}\r\n${chunk(MIB).repeat(3)}`, 413, /limit of \d+ bytes/],
  ["HTTP/2", "GET / HTTP/2.0\r\n\r\n", 505, /HTTP\/2/],
];

const BAD_ITEMS = [
  ["nothing", "", 400, /JSON/],
  ["cut-off JSON", '{"id":"a","pk":"p"', 400, /JSON/],
  ["text after the JSON", '{"id":"a","pk":"p"} x', 400, /JSON/],
  ["a malformed number", '{"id":"a","pk":"p","n":01}', 400, /JSON/],
  ["invalid UTF-8", Buffer.from('{"id":"a","pk":"p","t":"\xff"}', "latin1"), 400, /UTF-8/],
  ["deep nesting", `{"id":"a","pk":"p","n":${"[".repeat(KIB)}${"]".repeat(KIB)}}`, 400, /nest/],
  ["an array", [], 400, /must be a JSON object/],
  ["a numeric id", { id: 1, pk: "p" }, 400, /id is a string/],
  ["a slash in its id", { id: "a/b", pk: "p" }, 400, /id must have/],
  ["another partition key", { id: "a", pk: "q" }, 400, /does not match/],
  ["just over 2 MB", { id: "a", pk: "p", text: "x".repeat(2 * MIB) }, 413, /limit/],
  ["far over 2 MB", { id: "a", pk: "p", text: "x".repeat(4 * MIB) }, 413, /limit/],
];

const BAD_XML = [
  ["nothing", "", 400, /malformed XML/],
  ["mismatched tags", "<entry><content></entry>", 400, /line 1, column \d+: mismatched tag/],
  ["entities", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', 400, /document type/],
  ["deep nesting", "<a>".repeat(KIB), 400, /nested too deeply/],
  ["no description", "<entry><content/></entry>", 400, /QueueDescription/],
  ["a megabyte", `<a>${"x".repeat(MIB)}</a>`, 413, /limit of \d+ bytes/],
];

const BAD_FRAMES = [
  ["a frame that is too short", [OPEN, frame(Buffer.alloc(0), 1)], /framing-error.*size/s],
  ["a frame that is too long", [OPEN, frame(Buffer.alloc(0), MIB)], /framing-error.*size/s],
  ["no performative", [OPEN, frame(Buffer.from("text"))], /decode-error.*performative/s],
  ["begin before open", [BEGIN], /illegal-state.*open must come first/s],
  ["missing fields", [OPEN, performative("begin", [])], /invalid-field.*mandatory/s],
  ["a link without a session", [OPEN, attachSender(0, "$cbs")], /not-allowed.*no session/s],
  ["an unknown handle", [OPEN, BEGIN, detach(1)], /unattached-handle/],
  [
    "a handle used twice",
    [OPEN, BEGIN, attachSender(0, "$cbs"), attachSender(0, "$cbs")],
    /handle-in-use/,
  ],
];

function batchOf(...messages) {
  return rhea.message.encode({ body: rhea.message.data_sections(messages) });
}

const CUT_OFF_MESSAGE = GOOD_MESSAGE.subarray(0, -1);
const HUGE_MESSAGE = rhea.message.encode({ body: "x".repeat(MIB) });

const BAD_MESSAGES = [
  ["a cut-off message", CUT_OFF_MESSAGE, 0, /argument-error: malformed AMQP message/],
  ["a bad message in a batch", batchOf(GOOD_MESSAGE, CUT_OFF_MESSAGE), BATCH_FORMAT, /message 2/],
  ["a batch without data sections", GOOD_MESSAGE, BATCH_FORMAT, /in a data section/],
  ["an unknown format", GOOD_MESSAGE, 1, /not-implemented: .*format 0x00000001/],
  ["an oversize message", HUGE_MESSAGE, 0, /message-size-exceeded: .*limit is 262144/],
];

function mutate(random, original) {
  const bytes = Buffer.from(original);
  for (let left = 1 + random.below(MAX_CHANGED_BYTES); left > 0; left--) {
    random.bytes(1).copy(bytes, random.below(bytes.length));
  }
  return bytes;
}

describeWithServer("bad input", (server) => {
  /** A test during which an HTTP connection and an AMQP link must stay open and go on working. */
  function itTroublesNoOther(title, test) {
    it(title, async () => {
      const agent = new Agent({ keepAlive: true });
      const readAccount = async () => (await cosmosRequest(server, "GET", "", { agent })).status;
      const idleSockets = () => Object.values(agent.freeSockets).flat();
      const sender = await openSender(await amqpConnection(server), await createQueue(server));
      assert.equal(await readAccount(), 200);
      const [socket] = idleSockets();

      await test();

      assert.equal(await readAccount(), 200);
      assert.equal(socket.destroyed, false);
      assert.equal(await sendBytes(sender, GOOD_MESSAGE), undefined);
      agent.destroy();
    });
  }

  for (const [fault, request, status, cause] of BAD_HTTP) {
    itTroublesNoOther(`HTTP with ${fault}`, async () => {
      const [head, body] = (await exchange(server.port("documents"), request)).split("\r\n\r\n");
      assert.match(head, new RegExp(`^HTTP/1.1 ${status} `));
      assert.match(JSON.parse(body).message, cause);
    });
  }

  for (const [fault, body, status, cause] of BAD_ITEMS) {
    itTroublesNoOther(`an item with ${fault}`, async () => {
      const path = itemsPath(await createContainer(server));
      const answer = await cosmosRequest(server, "POST", path, { body, partitionKey: "p" });
      assert.equal(answer.status, status);
      assert.match(answer.json.message, cause);
      assert.deepEqual((await cosmosRequest(server, "GET", path)).json.Documents, []);
    });
  }

  for (const [fault, body, status, cause] of BAD_XML) {
    itTroublesNoOther(`XML with ${fault}`, async () => {
      const url = `http://${LOOPBACK}:${server.port("administration")}/new`;
      const headers = { authorization: sasToken(server) };
      const answer = await httpRequest(url, { method: "PUT", headers, body });
      assert.equal(answer.status, status);
      assert.match(answer.text, new RegExp(`^<Error><Code>${status}</Code><Detail>`));
      assert.match(answer.text, cause);
    });
  }

  for (const [fault, frames, cause] of BAD_FRAMES) {
    itTroublesNoOther(`AMQP with ${fault}`, async () => {
      const bytes = Buffer.concat([AMQP_HEADER, ...frames]);
      assert.match(await exchange(server.port("amqp"), bytes), cause);
    });
  }

  itTroublesNoOther("another version of AMQP is told the one to use", async () => {
    const answer = await exchange(server.port("amqp"), "AMQP\x00\x00\x09\x01");
    assert.equal(answer, SASL_HEADER.toString("latin1"));
  });

  itTroublesNoOther("a broken TLS handshake gets an alert", async () => {
    const alertRecord = "\x15";
    const answer = await exchange(server.port("amqpTls"), "\x16\x03\x01\x00\x04junk");
    assert.equal(answer[0], alertRecord);
  });

  for (const [fault, bytes, format, cause] of BAD_MESSAGES) {
    itTroublesNoOther(`${fault} is rejected, and its link carries on`, async () => {
      const queue = await createQueue(server);
      const sender = await openSender(await amqpConnection(server), queue);
      const { condition, description } = await sendBytes(sender, bytes, format);
      assert.match(`${condition}: ${description}`, cause);

      assert.equal(await sendBytes(sender, GOOD_MESSAGE), undefined);
      assert.equal((await messageCounts(server, queue)).active, 1);
    });
  }

  itTroublesNoOther("randomly damaged conversations, on every port", async () => {
    const random = new SeededRandom("mutations");
    const ports = Object.keys(DEFAULT_PORTS);
    const http = Buffer.from(`${POST}${CHUNKED}\r\n${chunk(2)}${chunk(0)}${GET}\r\n`);
    const transfer = performative("transfer", [0, 0].map(rhea.types.wrap_uint), GOOD_MESSAGE);
    const link = [attachSender(0, "$cbs"), transfer, detach(0)];
    const amqp = Buffer.concat([AMQP_HEADER, OPEN, BEGIN, ...link]);
    const sendDamaged = async (port, conversation) => {
      const connection = await RawConnection.open(server.port(port));
      connection.socket.end(mutate(random, conversation));
      await new Promise((resolve) => connection.socket.on("close", resolve));
    };
    for (let i = 0; i < MUTATIONS; i++) {
      await sendDamaged(ports[i % ports.length], http);
      await sendDamaged("amqp", amqp);
    }
  });
});
