// Times the dead-letter commands on a throw-away server, while a client sends to another queue of
// the same namespace, one message at a time. docs/dead-letters.md has figures.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { loadavg } from "node:os";
import { parseArgs } from "node:util";
import { entityNamed } from "../tests/integration/support/letters.js";
import { output } from "../tests/integration/support/process.js";
import { BINARY, Server } from "../tests/integration/support/server.js";
import { createQueue, openQueue, updateQueue } from "../tests/integration/support/servicebus.js";
import { sleep } from "../tests/integration/support/waiting.js";

const QUEUE = "bench-backlog";
const SEND_GAP_MS = 2;
const POLL_MS = 200;
const IDLE_MS = 2000;
const SECOND_MS = 1000;
const FILL_TIMEOUT_MS = 600_000;

const { values } = parseArgs({
  options: { letters: { type: "string" }, size: { type: "string" }, engine: { type: "string" } },
});
const { letters = "100000", size = "1024", engine } = values;

/** Forwarding to a disabled queue makes a dead letter of every message. */
async function failAll(server) {
  const forwardTo = await createQueue(server, { status: "SendDisabled" });
  await updateQueue(server, QUEUE, { forwardTo });
  while ((await entityNamed(server, QUEUE)).active > 0) {
    await sleep(POLL_MS);
  }
  await updateQueue(server, QUEUE, { forwardTo: undefined });
}

/** Its output is thrown away, so that reading it does not slow the sender. */
async function dlq(server, action, ...options) {
  const args = ["dlq", action, QUEUE, ...options, "--data", server.data];
  const [status] = await once(
    spawn(BINARY, args, { stdio: ["ignore", "ignore", "inherit"] }),
    "exit",
  );
  if (status !== 0) {
    throw new Error(`holdfast ${args.join(" ")} ended with ${status}`);
  }
}

async function measure(what, sender, work) {
  const latencies = [];
  const startedMs = performance.now();
  let endedMs;
  const working = work().finally(() => (endedMs = performance.now()));
  const sending = async () => {
    while (endedMs === undefined) {
      const sentMs = performance.now();
      await sender.sendMessages({ body: "probe" });
      latencies.push(performance.now() - sentMs);
      await sleep(SEND_GAP_MS);
    }
  };
  await Promise.all([working, sending()]);
  latencies.sort((a, b) => a - b);
  const at = (share) => latencies[Math.floor(share * (latencies.length - 1))].toFixed(1);
  const seconds = ((endedMs - startedMs) / SECOND_MS).toFixed(2);
  const sends = `sends: median ${at(0.5)} ms, p99 ${at(0.99)} ms, worst ${at(1)} ms`;
  console.log(
    `${what.padEnd(22)}${seconds.padStart(6)} s  ${sends}  (load ${loadavg()[0].toFixed(1)})`,
  );
}

const server = await new Server({ engine }).start();
try {
  const fill = ["bench", "fill", "--backlog", letters, "--size", size, "--data", server.data];
  await output(BINARY, fill, { timeoutMs: FILL_TIMEOUT_MS });
  await failAll(server);
  const { sender } = await openQueue(server);
  await sender.sendMessages({ body: "first" });
  console.log(`${(await entityNamed(server, QUEUE)).deadLetters} dead letters of ${size} bytes`);
  await measure("idle", sender, () => sleep(IDLE_MS));
  await measure("list --json", sender, () => dlq(server, "list", "--json"));
  await measure("list", sender, () => dlq(server, "list"));
  await measure("list --search", sender, () =>
    dlq(server, "list", "--search", "no such text", "--json"),
  );
  await measure("reasons", sender, () => dlq(server, "reasons"));
  await measure("export", sender, () => dlq(server, "export"));
  await measure("resubmit --all", sender, () => dlq(server, "resubmit", "--all", "--yes"));
  await failAll(server);
  await measure("purge --all", sender, () => dlq(server, "purge", "--all", "--yes"));
} finally {
  await server.close();
}
