import { randomInt } from "node:crypto";
import { once } from "node:events";
import net from "node:net";

export const LOOPBACK = "127.0.0.1";

export const DEFAULT_PORTS = {
  operations: 1234,
  administration: 5300,
  amqpTls: 5671,
  amqp: 5672,
  documents: 8081,
  blobs: 10000,
};

/** Only on PostgreSQL, and not for clients. */
export const NODE_PORT = 1235;
/** For the other regions. */
export const REGION_PORT = 1236;

// Outgoing connections take their ports from here up, and could take that of a restarting server.
const FIRST_EPHEMERAL_PORT = 32768;
const ROOM_FOR_REGIONS = 100;
const MAX_ATTEMPTS = 30;

export function randomPortOffset() {
  const highest = DEFAULT_PORTS.blobs + ROOM_FOR_REGIONS;
  return randomInt(highest, FIRST_EPHEMERAL_PORT - highest);
}

/** Keeps other tests off the ports until this process ends, even while their server is down. */
async function reserve(offset) {
  for (const port of [...Object.values(DEFAULT_PORTS), NODE_PORT, REGION_PORT]) {
    const token = net.createServer().listen(`\0holdfast-test-port-${port + offset}`);
    await once(token.unref(), "listening");
  }
  return offset;
}

/** Calls `listen` with offsets until one is free. Asking first would race with other tests. */
export async function withFreePortOffset(listen) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await listen(await reserve(randomPortOffset()));
    } catch (error) {
      if (attempt === MAX_ATTEMPTS || !/address already in use/i.test(error.message)) {
        throw error;
      }
    }
  }
}
