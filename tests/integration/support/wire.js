// An AMQP client that sends just the frames a test asks for. It stands in for the .NET, Java and Go
// SDKs, and like them gives each link a session of its own.
import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import rhea from "rhea";
import {
  AMQP_HEADER,
  BEGIN,
  composite,
  DESCRIPTORS,
  encode,
  FRAME_HEADER_SIZE,
  logIn,
  OPEN,
  performative,
  WINDOW,
} from "./amqp.js";
import { LOOPBACK } from "./ports.js";
import { KIB } from "./sizes.js";
import { PATIENCE_MS } from "./waiting.js";

export const SESSION_FILTER = "com.microsoft:session-filter";

const CHANNEL_OFFSET = 6;
const PAYLOAD_PER_FRAME = 60 * KIB;
const SENDS_UNSETTLED = 0;
const SENDS_SETTLED = 1;
const SETTLES_SECOND = 1;
const VALUE_SECTION = 0x77;
const VALUE_SECTION_START = Buffer.from([0x00, 0x53, VALUE_SECTION]);
const UUID_CODE = 0x98;
const LONG_CODE = 0x81;
const GUID_ORDER = [3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15];
const NAMES = new Map(Object.entries(DESCRIPTORS).map(([name, code]) => [code, name]));

// In order, as far as tests look.
const FIELDS = {
  attach: [
    ...["name", "handle", "role", "senderSettles", "receiverSettles", "source", "target"],
    ...["unsettled", "incomplete", "count", "maxMessageSize", "offered", "desired", "properties"],
  ],
  transfer: ["handle", "id", "tag", "format", "settled", "more"],
  disposition: ["role", "first", "last", "settled", "state"],
  detach: ["handle", "closed", "error"],
  close: ["error"],
  error: ["condition", "description"],
  rejected: ["error"],
  declared: ["transaction"],
  transactional: ["transaction", "outcome"],
  source: ["address", "durable", "expiry", "timeout", "dynamic", "node", "mode", "filter"],
};

const { types } = rhea;
const uint = types.wrap_uint;

/** A composite becomes {kind, ...fields}, and another described value {descriptor, value}. */
function plain(typed) {
  const kind = NAMES.get(typed.descriptor?.value);
  if (kind) {
    const fields = typed.value.map(plain);
    return Object.fromEntries([
      ["kind", kind],
      ...(FIELDS[kind] ?? []).map((name, index) => [name, fields[index] ?? null]),
    ]);
  }
  const value = types.is_map(typed) ? mapEntries(typed, plain) : types.unwrap(typed);
  return typed.descriptor ? { descriptor: typed.descriptor.value, value } : value;
}

/** An AMQP map as an object, with each value put through `convert`. */
export function mapEntries(map, convert) {
  const keys = map.value.filter((_, index) => index % 2 === 0);
  return Object.fromEntries(keys.map((key, i) => [key.value, convert(map.value[2 * i + 1])]));
}

function valueSection(payload) {
  const reader = new types.Reader(payload);
  while (reader.remaining() > 0) {
    const section = reader.read();
    if (section.descriptor.value === VALUE_SECTION) {
      return section;
    }
  }
  return undefined;
}

function failure({ condition, description }) {
  return Object.assign(new Error(description), { condition });
}

/** Throws the error of a rejection. */
function unlessRejected(disposition) {
  if (disposition.state.error) {
    throw failure(disposition.state.error);
  }
  return disposition;
}

export function transactional(transaction, outcome) {
  return composite("transactional", [transaction, ...(outcome ? [outcome] : [])]);
}

class Link {
  /** The server's attach. */
  attach;

  #wire;
  #channel;
  #frames = [];
  #sent = 0;
  #received = 0;

  constructor(wire, channel) {
    this.#wire = wire;
    this.#channel = channel;
    this.name = `link-${channel}`;
  }

  async open({ receives, settled, source, target, properties, credit }) {
    const modes = [settled ? SENDS_SETTLED : SENDS_UNSETTLED, SETTLES_SECOND].map(types.wrap_ubyte);
    const unused = [null, null, uint(0), null, null, null];
    const ending = [source, target, ...unused, properties && types.wrap_symbolic_map(properties)];
    this.#wire.write(this.#channel, BEGIN);
    this.#write("attach", [this.name, uint(0), receives, ...modes, ...ending]);
    if (credit) {
      this.grant(credit);
    }
    this.attach = await this.#next("attach");
    // A refusal leaves the server's end out, and its detach then makes this throw.
    if (!receives || !this.attach.source) {
      await this.#next("flow");
    }
    return this;
  }

  onFrame(frame) {
    this.#frames.push(frame);
  }

  /** Sends a message without waiting, and returns its delivery's id. */
  transfer(message, { transaction, settled = false } = {}) {
    const id = this.#sent++;
    const state = transaction ? transactional(transaction) : null;
    const bytes = Buffer.isBuffer(message) ? message : rhea.message.encode(message);
    for (let start = 0; start < bytes.length; start += PAYLOAD_PER_FRAME) {
      const end = start + PAYLOAD_PER_FRAME;
      const identity = [uint(0), uint(id), Buffer.from(String(id)), uint(0)];
      const fields = [...identity, settled, end < bytes.length, null, state];
      this.#write("transfer", fields, bytes.subarray(start, end));
    }
    return id;
  }

  /** Resolves to the server's disposition, or rejects with its error. */
  send(message, options) {
    return this.dispositionOf(this.transfer(message, options));
  }

  async dispositionOf(id) {
    const covers = ({ first, last }) => first <= id && id <= last;
    return unlessRejected(await this.#next("disposition", covers));
  }

  grant(credit) {
    const session = [this.#received, WINDOW, 0, WINDOW];
    this.#write("flow", [...session, 0, this.#received, credit].map(uint));
  }

  /** Resolves to the next delivery: {id, message, token, payload}. */
  async receive() {
    this.grant(1);
    const parts = [await this.#next("transfer")];
    while (parts.at(-1).more) {
      parts.push(await this.#next("transfer"));
    }
    const [{ id, tag }] = parts;
    const payload = Buffer.concat(parts.map((part) => part.payload));
    this.#received += 1;
    const token = Buffer.from(GUID_ORDER.map((index) => tag[index]));
    return { id, token, payload, message: rhea.message.decode(payload) };
  }

  dispose({ id }, state, { settled = false } = {}) {
    this.#write("disposition", [true, uint(id), null, settled, state]);
  }

  /** Gives a delivery an outcome, and answers like `send`. */
  settle(delivery, state = composite("accepted")) {
    this.dispose(delivery, state);
    return this.dispositionOf(delivery.id);
  }

  async close() {
    this.#write("detach", [uint(0), true]);
    await this.#next("detach");
  }

  #write(name, fields, payload) {
    this.#wire.write(this.#channel, performative(name, fields, payload));
  }

  /** Takes the first such frame, and rejects if the link ends before one comes. */
  async #next(kind, matches = () => true) {
    for (;;) {
      const index = this.#frames.findIndex((frame) => frame.kind === kind && matches(frame));
      if (index >= 0) {
        return this.#frames.splice(index, 1)[0];
      }
      const detach = this.#frames.find((frame) => frame.kind === "detach");
      if (detach) {
        throw failure(detach.error ?? { description: "the link is closed" });
      }
      await this.#wire.untilMore();
    }
  }
}

class Coordinator {
  constructor(link) {
    this.link = link;
  }

  /** Resolves to the id of a new transaction. */
  async declare(globalId) {
    return (await this.#control("declare", globalId ? [globalId] : [])).transaction;
  }

  commit(transaction) {
    return this.#discharge(transaction, false);
  }

  rollBack(transaction) {
    return this.#discharge(transaction, true);
  }

  async #discharge(transaction, fails) {
    assert.equal((await this.#control("discharge", [transaction, fails])).kind, "accepted");
  }

  async #control(name, fields) {
    // rhea cannot put one descriptor around another.
    const message = Buffer.concat([VALUE_SECTION_START, encode(composite(name, fields))]);
    return (await this.link.send(message)).state;
  }
}

/** $cbs or $management. Its requests go one at a time. */
class RequestNode {
  #lastId = 0;

  constructor(sender, receiver) {
    this.sender = sender;
    this.receiver = receiver;
  }

  /** Resolves to the answer's application properties, its `body`, and that as `typed`. */
  async exchange(properties, body, transaction) {
    const id = ++this.#lastId;
    const envelope = { message_id: id, reply_to: this.receiver.name };
    const request = { ...envelope, application_properties: properties, body };
    this.sender.transfer(request, { transaction, settled: true });
    const { message, payload } = await this.receiver.receive();
    assert.equal(message.correlation_id, id);
    return { ...message.application_properties, body: message.body, typed: valueSection(payload) };
  }

  /** A management request. Rejects unless it succeeds. */
  async request(operation, body, { transaction, link } = {}) {
    const properties = { operation: `com.microsoft:${operation}` };
    if (link) {
      properties["associated-link-name"] = link.name;
    }
    const answer = await this.exchange(properties, body, transaction);
    const { statusCode, errorCondition: condition, statusDescription: description } = answer;
    if (condition) {
      throw Object.assign(failure({ condition, description }), { statusCode });
    }
    return answer;
  }
}

export class Wire {
  #socket;
  #unread = Buffer.alloc(0);
  #links = new Map();
  #ending;

  /** Logs in with `key`, which is an authorization rule, or else with the namespace's. */
  static async open(server, { key, anonymous = false } = {}) {
    const wire = new Wire();
    const socket = net.connect({ port: server.port("amqp"), host: LOOPBACK, noDelay: true });
    wire.#socket = socket;
    server.beforeClose(() => wire.drop());
    await once(socket, "connect");
    socket.setMaxListeners(0);
    socket.on("data", (bytes) => wire.#onBytes(bytes));
    socket.on("error", () => {}); // A reset also closes it.
    socket.on("close", () => wire.#end({ condition: "lost", description: "the socket closed" }));
    socket.write(anonymous ? Buffer.concat([AMQP_HEADER, OPEN]) : logIn(server, key));
    return wire;
  }

  sender(address, properties) {
    return this.#open({ receives: false, target: composite("target", [address]), properties });
  }

  /** `filter` and `properties` are objects that become maps with symbols for keys. `settled` asks
   * for receive-and-delete, and `credit` is granted along with the attach. */
  receiver(address, { filter, ...options } = {}) {
    const filters = filter && types.wrap_symbolic_map(filter);
    const source = composite("source", [address, null, null, null, null, null, null, filters]);
    return this.#open({ receives: true, source, ...options });
  }

  /** A null id asks for the next session that is free. */
  sessionReceiver(address, id, options) {
    return this.receiver(address, { filter: { [SESSION_FILTER]: id }, ...options });
  }

  async coordinator() {
    return new Coordinator(await this.#open({ receives: false, target: composite("coordinator") }));
  }

  async node(address) {
    const sender = await this.sender(address);
    return new RequestNode(sender, await this.receiver(address, { settled: true }));
  }

  management(entity) {
    return this.node(`${entity}/$management`);
  }

  /** Sends all that `act` writes in one piece, and returns its result. */
  together(act) {
    this.#socket.cork();
    const result = act();
    this.#socket.uncork();
    return result;
  }

  drop() {
    this.#socket.destroy();
  }

  write(channel, frame) {
    const copy = Buffer.from(frame);
    copy.writeUInt16BE(channel, CHANNEL_OFFSET);
    this.#socket.write(copy);
  }

  async untilMore() {
    if (this.#ending) {
      throw failure(this.#ending);
    }
    await new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error("gave up waiting for a frame")), PATIENCE_MS);
      this.#socket.once("frames", () => resolve(clearTimeout(timer)));
    });
  }

  #open(options) {
    const channel = this.#links.size + 1;
    const link = new Link(this, channel);
    this.#links.set(channel, link);
    const ends = {
      source: composite("source", [link.name]),
      target: composite("target", [link.name]),
    };
    return link.open({ ...ends, ...options });
  }

  #end(error) {
    this.#ending ??= error;
    this.#socket.emit("frames");
  }

  #onBytes(bytes) {
    this.#unread = Buffer.concat([this.#unread, bytes]);
    while (this.#unread.length >= FRAME_HEADER_SIZE) {
      const isHeader = this.#unread.toString("latin1", 0, "AMQP".length) === "AMQP";
      const size = isHeader ? AMQP_HEADER.length : this.#unread.readUInt32BE();
      if (this.#unread.length < size) {
        break;
      }
      if (size > FRAME_HEADER_SIZE) {
        this.#onFrame(this.#unread.subarray(0, size));
      }
      this.#unread = this.#unread.subarray(size);
    }
    this.#socket.emit("frames");
  }

  #onFrame(bytes) {
    const reader = new types.Reader(bytes.subarray(FRAME_HEADER_SIZE));
    const frame = plain(reader.read());
    frame.payload = bytes.subarray(bytes.length - reader.remaining());
    if (frame.kind === "close") {
      this.#end(frame.error);
    }
    this.#links.get(bytes.readUInt16BE(CHANNEL_OFFSET))?.onFrame(frame);
  }
}

export function lockTokens(...tokens) {
  return { "lock-tokens": types.wrap_array(tokens, UUID_CODE) };
}

export function sequenceNumbers(...numbers) {
  return { "sequence-numbers": types.wrap_array(numbers, LONG_CODE) };
}

/** The body of a schedule-message request. */
export function toSchedule(due, ...messages) {
  const annotated = { message_annotations: { "x-opt-scheduled-enqueue-time": due } };
  const entry = (message) => ({ message: rhea.message.encode({ ...message, ...annotated }) });
  return { messages: messages.map(entry) };
}
