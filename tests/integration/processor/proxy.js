// Stands between one worker and its server, and stops all traffic at a chosen step of handling a
// message. A step is a request that the server has yet to see, or an answer that the worker has.
import { once } from "node:events";
import net from "node:net";
import rhea from "rhea";
import { DESCRIPTORS, FRAME_HEADER_SIZE } from "../support/amqp.js";
import { LOOPBACK } from "../support/ports.js";

export const DELIVERY = "delivery";
export const SENDING = "sending";
export const SENT = "answer to sending";
export const SETTLING = "settling";
export const SETTLED = "answer to settling";

// Where the role is among the fields of a disposition.
const ROLE = 0;
// These are no part of the handling, and would shift the numbers of its steps: tokens and the
// renewal of locks; claims of partitions, and the sweep for messages that were left unsent.
const ASIDE_IN_AMQP = /put-token|renew-lock/;
const ASIDE_IN_HTTP = /ownership|\.sending = true/;

function describeFrame(frame, isFromWorker) {
  if (frame.length === FRAME_HEADER_SIZE) {
    return undefined; // A protocol header, or a heartbeat.
  }
  const { descriptor, value } = new rhea.types.Reader(frame.subarray(FRAME_HEADER_SIZE)).read();
  if (descriptor.value === DESCRIPTORS.transfer) {
    return isFromWorker ? SENDING : DELIVERY;
  }
  if (descriptor.value !== DESCRIPTORS.disposition) {
    return undefined;
  }
  const isFromReceiver = Boolean(value[ROLE].value);
  if (isFromWorker) {
    return isFromReceiver ? SETTLING : undefined;
  }
  return isFromReceiver ? SENT : SETTLED;
}

// These two make a connection's reader. That takes bytes as they come, and gives the pieces that
// may be passed on, each with the name of its step if it is one.
function amqpReader() {
  const unread = new Map();
  let isAside = false;
  return function* (bytes, isFromWorker) {
    let rest = Buffer.concat([unread.get(isFromWorker) ?? Buffer.alloc(0), bytes]);
    while (rest.length >= FRAME_HEADER_SIZE) {
      const size =
        rest.toString("latin1", 0, 4) === "AMQP" ? FRAME_HEADER_SIZE : rest.readUInt32BE();
      if (size > rest.length) {
        break;
      }
      const frame = rest.subarray(0, size);
      const step = describeFrame(frame, isFromWorker);
      isAside = step === SENDING ? ASIDE_IN_AMQP.test(frame.toString("latin1")) : isAside;
      yield [frame, isAside && [SENDING, SENT].includes(step) ? undefined : step];
      rest = rest.subarray(size);
    }
    unread.set(isFromWorker, rest);
  };
}

function httpReader() {
  let request;
  let isWorkersTurn = false;
  return function* (bytes, isFromWorker) {
    const beginsTurn = isFromWorker !== isWorkersTurn;
    isWorkersTurn = isFromWorker;
    const text = bytes.toString("latin1");
    const [method, pathOrStatus] = text.split(" ", 2);
    if (beginsTurn && isFromWorker) {
      request = ASIDE_IN_HTTP.test(text) ? undefined : `${method} ${pathOrStatus}`;
    }
    if (!beginsTurn || !request) {
      yield [bytes];
    } else if (isFromWorker) {
      yield [bytes, request];
    } else {
      const isCheckpointed = /^PUT .*checkpoint/.test(request) && pathOrStatus.startsWith("2");
      yield [bytes, isCheckpointed ? SETTLED : `answer to ${request}`];
    }
  };
}

const SERVICES = [
  { port: "documents", variable: "COSMOS_ENDPOINT", newReader: httpReader },
  { port: "blobs", variable: "BLOB_CONNECTION_STRING", newReader: httpReader },
  { port: "amqp", variable: "SERVICEBUS_CONNECTION_STRING", newReader: amqpReader },
];

export class Proxy {
  /** The server's, with the proxy's ports. */
  env;

  #listeners = [];
  #sockets = new Set();
  #trap;
  #isStopped = false;

  static async open(server) {
    const proxy = new Proxy();
    proxy.env = { ...server.env };
    for (const { port, variable, newReader } of SERVICES) {
      const join = (socket) => proxy.#join(socket, server.port(port), newReader());
      const listener = net.createServer({ noDelay: true }, join).listen(0, LOOPBACK);
      await once(listener, "listening");
      proxy.#listeners.push(listener);
      const address = `:${listener.address().port}`;
      proxy.env[variable] = server.env[variable].replace(`:${server.port(port)}`, address);
    }
    server.beforeClose(() => proxy.close());
    return proxy;
  }

  /**
   * Counts steps from the delivery of a message that contains `text`, and stops at the first for
   * which `isLast(name, number)` holds. Resolves to the names of the steps, with that one last.
   */
  stopAt(text, isLast) {
    return new Promise((resolve) => {
      this.#trap = { text, isLast, resolve, steps: [] };
    });
  }

  /** Breaks all connections, so that what was held back is lost, and serves new ones. */
  reset() {
    this.#sockets.forEach((socket) => socket.destroy());
    this.#isStopped = false;
  }

  close() {
    this.#listeners.splice(0).forEach((listener) => listener.close());
    this.reset();
  }

  #notice(piece, step) {
    const trap = this.#trap;
    if (!trap || !step) {
      return;
    }
    const counts = step === DELIVERY ? piece.includes(trap.text) : trap.steps.length > 0;
    if (!counts) {
      return;
    }
    trap.steps.push(step);
    if (trap.isLast(step, trap.steps.length)) {
      this.#isStopped = true;
      this.#trap = undefined;
      trap.resolve(trap.steps);
    }
  }

  #join(worker, port, read) {
    const server = net.connect({ host: LOOPBACK, port, noDelay: true });
    for (const [from, to] of [
      [worker, server],
      [server, worker],
    ]) {
      this.#sockets.add(from);
      from.on("data", (bytes) => {
        for (const [piece, step] of read(bytes, from === worker)) {
          this.#notice(piece, step);
          if (!this.#isStopped) {
            to.write(piece);
          }
        }
      });
      from.on("error", () => {}); // A close follows.
      from.on("close", () => {
        this.#sockets.delete(from);
        if (!this.#isStopped) {
          to.end();
        }
      });
    }
  }
}
