// A TCP proxy in front of a region, which can cut off one of the processes that dial it.
import { once } from "node:events";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import net from "node:net";
import { LOOPBACK, REGION_PORT } from "./ports.js";

const HEXADECIMAL = 16;
const INODE_COLUMN = 9;

function portOf(procAddress) {
  return parseInt(procAddress.split(":")[1], HEXADECIMAL);
}

// All callers have one address, so they are told apart by who holds the socket's other end.
function inodeOfCaller(socket) {
  const rows = readFileSync("/proc/net/tcp", "utf8").trim().split("\n").slice(1);
  const isOtherEnd = ([, local, remote]) =>
    portOf(local) === socket.remotePort && portOf(remote) === socket.localPort;
  return rows.map((row) => row.trim().split(/ +/)).find(isOtherEnd)?.[INODE_COLUMN];
}

function holds(pid, inode) {
  return readdirSync(`/proc/${pid}/fd`).some((descriptor) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${descriptor}`) === `socket:[${inode}]`;
    } catch {
      return false; // It was closed after the listing.
    }
  });
}

export class Relay {
  /** The Server that it stands in front of. */
  target;

  #listener = net.createServer({ noDelay: true }, (socket) => this.#accept(socket));
  #callers = new Set();
  #barredPid;

  /** It is closed when test `t` ends. */
  static async open(t) {
    const relay = new Relay();
    await once(relay.#listener.listen(0, LOOPBACK), "listening");
    t.after(() => {
      relay.#listener.close();
      relay.#callers.forEach((socket) => socket.destroy());
    });
    return relay;
  }

  get address() {
    return `${LOOPBACK}:${this.#listener.address().port}`;
  }

  /** Ends that server's connections, now and until `mend`. */
  cutOff(server) {
    this.#barredPid = server.pid;
    [...this.#callers].filter((socket) => this.#isBarred(socket)).forEach((each) => each.destroy());
  }

  mend() {
    this.#barredPid = undefined;
  }

  #isBarred(socket) {
    return this.#barredPid !== undefined && holds(this.#barredPid, inodeOfCaller(socket));
  }

  #accept(caller) {
    const offset = this.target?.portOffset;
    if (offset === undefined || this.#isBarred(caller)) {
      caller.destroy();
      return;
    }
    const callee = net.connect({ host: LOOPBACK, port: REGION_PORT + offset, noDelay: true });
    this.#callers.add(caller);
    caller.on("close", () => this.#callers.delete(caller));
    for (const [from, to] of [
      [caller, callee],
      [callee, caller],
    ]) {
      from.pipe(to);
      from.on("error", () => {}); // A close follows.
      from.on("close", () => to.end());
    }
  }
}
