// Load on any AMQP 1.0 broker, from proton_load.c.
import { LOOPBACK } from "../../tests/integration/support/ports.js";
import { output } from "../../tests/integration/support/process.js";
import { PATIENCE, PROTON_LOAD } from "./machine.js";

/** Resolves to {perSecond, p50Ms, p99Ms}. The work "queue" also receives and completes. */
export async function protonLoad(cores, { port, user, password, address }, work, load) {
  const [program, ...operands] = [...cores.client, PROTON_LOAD];
  const mode = work === "queue" ? "receive" : "send";
  const target = [`${LOOPBACK}:${port}`, user, password, address];
  const args = [...operands, mode, ...target, load.clients, load.seconds].map(String);
  return JSON.parse(await output(program, args, PATIENCE));
}
