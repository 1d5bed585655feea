// WebSockets: the options that clients need, and handshakes and frames put together by hand.
import rhea from "rhea";
import WebSocket from "ws";
import { requestHead } from "./http.js";
import { LOOPBACK } from "./ports.js";
import { RawConnection } from "./socket.js";

export const WEBSOCKET_PATH = "/$servicebus/websocket";
export const OPCODES = { continuation: 0, text: 1, binary: 2, close: 8, ping: 9, pong: 10 };

const FINAL = 0x80;
const MASKED = 0x80;
const OPCODE_BITS = 0x0f;
const MASK = Buffer.from([0x12, 0x34, 0x56, 0x78]);
const SHORT_LENGTH_FOLLOWS = 126;
const LONG_LENGTH_FOLLOWS = 127;
const LENGTH_SIZES = { [SHORT_LENGTH_FOLLOWS]: 2, [LONG_LENGTH_FOLLOWS]: 8 };
const MAX_SHORT_LENGTH = 0xffff;
const END_OF_HEAD = "\r\n\r\n";

/** For the SDK, which always uses TLS here. */
export function sdkOverWebSocket(server) {
  const webSocketConstructorOptions = { ca: server.ca };
  return { webSocketOptions: { webSocket: WebSocket, webSocketConstructorOptions } };
}

/** For `amqpConnection`. */
export function rheaOverWebSocket(server, scheme, port) {
  const url = `${scheme}://${LOOPBACK}:${server.port(port)}${WEBSOCKET_PATH}`;
  const details = rhea.websocket_connect(WebSocket)(url, ["amqp"], { ca: server.ca })();
  // What rhea wraps a WebSocket in lacks the `destroy` by which sockets are cleaned up.
  const connect = (...args) => {
    const socket = details.connect(...args);
    return { ...socket, destroy: socket.end };
  };
  return { connection_details: () => ({ connect }) };
}

/** A header that is set to undefined is left out. The key is the example of RFC 6455. */
export function handshake({ method = "GET", path = WEBSOCKET_PATH, ...changes } = {}) {
  const headers = Object.entries({
    connection: "Upgrade",
    upgrade: "websocket",
    "sec-websocket-version": 13,
    "sec-websocket-key": "dGhlIHNhbXBsZSBub25jZQ==",
    "sec-websocket-protocol": "AMQPWSB10",
    ...changes,
  });
  const present = headers.filter(([, value]) => value !== undefined);
  return Buffer.from(requestHead(method, path, Object.fromEntries(present)));
}

function lengthBytes(length) {
  if (length < SHORT_LENGTH_FOLLOWS) {
    return Buffer.from([length]);
  }
  const marker = length <= MAX_SHORT_LENGTH ? SHORT_LENGTH_FOLLOWS : LONG_LENGTH_FOLLOWS;
  const bytes = Buffer.alloc(LENGTH_SIZES[marker]);
  const width = Math.min(bytes.length, Uint32Array.BYTES_PER_ELEMENT);
  bytes.writeUIntBE(length, bytes.length - width, width);
  return Buffer.concat([Buffer.from([marker]), bytes]);
}

export function clientFrame(opcode, payload = "", { final = true, masked = true } = {}) {
  const bytes = Buffer.from(payload);
  const head = Buffer.from([(final ? FINAL : 0) | opcode, ...lengthBytes(bytes.length)]);
  if (!masked) {
    return Buffer.concat([head, bytes]);
  }
  head[1] |= MASKED;
  return Buffer.concat([head, MASK, bytes.map((byte, i) => byte ^ MASK[i % MASK.length])]);
}

/** A connection that has sent a handshake and, in the same write, these frames. */
export async function rawWebSocket(server, ...frames) {
  const connection = await RawConnection.open(server.port("amqp"));
  server.beforeClose(() => connection.close());
  connection.write(Buffer.concat([handshake(), ...frames]));
  return connection;
}

/** The whole frames that have arrived, each as {opcode, payload}. */
export function framesOf({ received }) {
  const frames = [];
  const headSize = received.indexOf(END_OF_HEAD) + END_OF_HEAD.length;
  let rest = Buffer.from(received.slice(headSize), "latin1");
  while (rest.length >= 2) {
    const lengthSize = LENGTH_SIZES[rest[1]] ?? 0;
    const start = 2 + lengthSize;
    const extended = rest.subarray(2, start).reduce((sum, byte) => (sum << 8) | byte, 0);
    const end = start + (lengthSize > 0 ? extended : rest[1]);
    if (rest.length < end) {
      break;
    }
    frames.push({ opcode: rest[0] & OPCODE_BITS, payload: rest.subarray(start, end) });
    rest = rest.subarray(end);
  }
  return frames;
}

/** What the binary frames carry, a character for each byte. */
export function streamOf(connection) {
  const binary = framesOf(connection).filter(({ opcode }) => opcode === OPCODES.binary);
  return binary.map(({ payload }) => payload.toString("latin1")).join("");
}
