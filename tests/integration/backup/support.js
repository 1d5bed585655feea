// Backups, and servers that are restored from them.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { jsonOf } from "../support/commands.js";
import { cosmosClient } from "../support/cosmos.js";
import { temporaryDirectory } from "../support/process.js";
import { holdfast, newServer } from "../support/server.js";
import { sleep } from "../support/waiting.js";

const CLOCK_TICK_MS = 3;

export function newPath(name = "backups") {
  return join(temporaryDirectory(), name);
}

/** Resolves to what the command prints. */
export function backUp(server, destination, ...args) {
  return jsonOf(server, "backup", destination, ...args);
}

/** The names of the backups, without the index. */
export function backupsIn(directory) {
  return readdirSync(directory).filter((name) => /\.(full|more)$/.test(name));
}

/** A server that has not been started, and the arguments that restore into its place. */
export async function newTarget(t, options) {
  const server = newServer(t, options);
  await server.prepareStore();
  const store = server.storeUrl ? ["--store", server.storeUrl] : [];
  return { server, place: ["--data", server.data, ...store] };
}

/** Resolves to a running server, whose `summary` is what the restore printed. */
export async function restored(t, source, { engine = "embedded", args = [] } = {}) {
  const { server, place } = await newTarget(t, { engine });
  const { status, stdout, stderr } = await holdfast([
    "restore",
    source,
    ...place,
    ...args,
    "--json",
  ]);
  assert.equal(status, 0, stderr);
  return Object.assign(await server.start(), { summary: JSON.parse(stdout) });
}

/** The container of the same name on another server. */
export function twinOn(server, container, id = container.id) {
  return cosmosClient(server).database(container.database.id).container(id);
}

/** A time after all that has been done, and before all that will be. */
export async function moment() {
  await sleep(CLOCK_TICK_MS);
  const time = new Date().toISOString();
  await sleep(CLOCK_TICK_MS);
  return time;
}
