// Containers with an outbox, and the command that manages them.
import assert from "node:assert/strict";
import { createContainer } from "./cosmos.js";
import { createQueue } from "./servicebus.js";
import { eventually } from "./waiting.js";

export const REPEATED_INBOX = 9001;

export function pathOf(container) {
  return `${container.database.id}/${container.id}`;
}

/** Runs `holdfast outbox`, which must succeed, and resolves to what it prints with --json. */
export async function outbox(server, action, container, ...more) {
  const result = await server.command("outbox", action, pathOf(container), ...more, "--json");
  assert.equal(result.status, 0, result.stderr);
  return JSON.parse(result.stdout);
}

export async function outboxStatus(server, container) {
  return (await outbox(server, "status", container))[0];
}

/** Resolves to the status, once no record is waiting. */
export function untilRelayed(server, container) {
  return eventually("the outbox to be empty", async () => {
    const status = await outboxStatus(server, container);
    return status.waiting === 0 && status;
  });
}

/** A new container whose outbox goes to a new queue, and to any others. */
export async function openOutbox(server, { definition, settings, others = [] } = {}) {
  const container = await createContainer(server, definition);
  const queue = await createQueue(server, settings);
  await outbox(server, "enable", container, "--to", [queue, ...others].join());
  return { container, queue };
}

/** A record for each body. */
export function records(to, ...bodies) {
  return bodies.map((body) => ({ id: `record-${JSON.stringify(body)}`, to, body }));
}
