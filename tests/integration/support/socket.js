// Bytes on a socket, for what no client library would send.
import { once } from "node:events";
import net from "node:net";
import { LOOPBACK } from "./ports.js";
import { eventually } from "./waiting.js";

export class RawConnection {
  /** All that has arrived, a character for each byte. */
  received = "";
  ended = false;

  static async open(port, host = LOOPBACK) {
    const connection = new RawConnection();
    const socket = net.connect({ port, host, noDelay: true }).setEncoding("latin1");
    connection.socket = socket;
    await once(socket, "connect");
    socket.on("data", (text) => (connection.received += text));
    socket.on("close", () => (connection.ended = true));
    socket.on("error", () => {}); // A reset shows as a missing answer.
    return connection;
  }

  /** Resolves once the system has taken the bytes. */
  write(bytes) {
    return new Promise((resolve) => this.socket.write(bytes, "latin1", resolve));
  }

  async waitFor(pattern) {
    await eventually(`an answer like ${pattern}`, () => pattern.test(this.received));
  }

  /** Resolves to all that arrived, once the server has closed the connection. */
  async untilClosed() {
    await eventually("the server to close the connection", () => this.ended);
    return this.received;
  }

  close() {
    this.socket.destroy();
  }
}

/** Sends the bytes, and resolves to all that the server says before it closes the connection. */
export async function exchange(port, bytes, host) {
  const connection = await RawConnection.open(port, host);
  await connection.write(bytes);
  return connection.untilClosed();
}
