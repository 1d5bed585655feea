// AMQP below the SDK: a general client, and frames put together by hand.
import { once } from "node:events";
import rhea from "rhea";
import { LOOPBACK } from "./ports.js";
import { KEY_NAME, messagingKey } from "./servicebus.js";
import { PATIENCE_MS } from "./waiting.js";

export const AMQP_HEADER = Buffer.from("AMQP\x00\x01\x00\x00", "latin1");
export const SASL_HEADER = Buffer.from("AMQP\x03\x01\x00\x00", "latin1");
export const BATCH_FORMAT = 0x80013700;

export const FRAME_HEADER_SIZE = 8;
const FRAME_WORD = 4;
const FRAME_TYPE_OFFSET = 5;
const SASL_FRAME = 1;
export const DESCRIPTORS = {
  open: 0x10,
  begin: 0x11,
  attach: 0x12,
  flow: 0x13,
  transfer: 0x14,
  disposition: 0x15,
  detach: 0x16,
  close: 0x18,
  error: 0x1d,
  accepted: 0x24,
  rejected: 0x25,
  released: 0x26,
  modified: 0x27,
  source: 0x28,
  target: 0x29,
  coordinator: 0x30,
  declare: 0x31,
  discharge: 0x32,
  declared: 0x33,
  transactional: 0x34,
  saslInit: 0x41,
};
export const WINDOW = 1_000_000;

const { types } = rhea;

/** A frame on channel 0. `size` overrides its true size. */
export function frame(body, size = FRAME_HEADER_SIZE + body.length) {
  const header = Buffer.alloc(FRAME_HEADER_SIZE);
  header.writeUInt32BE(size);
  header.writeUInt8(FRAME_HEADER_SIZE / FRAME_WORD, FRAME_WORD);
  return Buffer.concat([header, body]);
}

export function composite(name, fields = []) {
  return types.described(types.wrap_ulong(DESCRIPTORS[name]), types.wrap_list(fields));
}

export function encode(typed) {
  const writer = new types.Writer();
  writer.write(typed);
  return writer.toBuffer();
}

export function performative(name, fields, payload = Buffer.alloc(0)) {
  return frame(Buffer.concat([encode(composite(name, fields)), payload]));
}

export const OPEN = performative("open", ["test"]);
export const BEGIN = performative("begin", [null, ...[0, WINDOW, WINDOW].map(types.wrap_uint)]);

/** All that a client sends to log in with a key and begin a session. */
export function logIn(server, { keyName = KEY_NAME, primaryKey = messagingKey(server) } = {}) {
  const credentials = Buffer.from(`\0${keyName}\0${primaryKey}`);
  const init = performative("saslInit", [types.wrap_symbol("PLAIN"), credentials]);
  init[FRAME_TYPE_OFFSET] = SASL_FRAME;
  return Buffer.concat([SASL_HEADER, init, AMQP_HEADER, OPEN, BEGIN]);
}

export function attachSender(handle, address) {
  const ends = [composite("source"), composite("target", [address])];
  const identity = [`link-${handle}`, types.wrap_uint(handle), false];
  return performative("attach", [...identity, null, null, ...ends]);
}

export function detach(handle) {
  return performative("detach", [types.wrap_uint(handle), true]);
}

/** Resolves to the event's context. */
export async function nextEvent(emitter, name) {
  const [context] = await once(emitter, name, { signal: AbortSignal.timeout(PATIENCE_MS) });
  return context;
}

/** A rhea connection that is dropped with the server. By default it logs in with the key. */
export async function amqpConnection(server, options = {}) {
  const connection = rhea.create_container().connect({
    host: LOOPBACK,
    port: server.port("amqp"),
    username: KEY_NAME,
    password: messagingKey(server),
    reconnect: false,
    ...options,
  });
  // Without listeners rhea throws these, or prints them.
  for (const event of ["disconnected", "connection_error", "sender_error", "receiver_error"]) {
    connection.on(event, () => {});
  }
  // rhea stops its heartbeats only for a socket that ends with an error.
  server.beforeClose(() => connection.socket.destroy(new Error("the test is over")));
  await nextEvent(connection, "connection_open");
  return connection;
}

export async function openSender(connection, address) {
  const sender = connection.open_sender(address);
  await nextEvent(sender, "sendable");
  return sender;
}

/** Sends bytes as a message. Resolves to the error it was rejected with, if any. */
export async function sendBytes(sender, bytes, format = 0) {
  sender.send(bytes, undefined, format);
  const { delivery } = await nextEvent(sender, "settled");
  return delivery.remote_state.error;
}
