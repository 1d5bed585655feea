// What tests of the commands share.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { run, temporaryDirectory } from "./process.js";
import { BINARY } from "./server.js";

export const EXIT = { failed: 1, usage: 2, notFound: 3, refused: 4, conflict: 5, unreachable: 6 };

/** A command has failed for that cause and printed no result; with that status, if one is given. */
export function assertFailed({ status, stdout, stderr }, cause, expectedStatus) {
  assert.match(stderr, cause);
  assert.equal(stdout, "");
  const allowed = expectedStatus ? [expectedStatus] : Object.values(EXIT);
  assert.ok(allowed.includes(status), `it ended with ${status}, and not ${allowed}: ${stderr}`);
}

/** What a command that must succeed prints with --json. */
export async function jsonOf(server, ...args) {
  const { status, stdout, stderr } = await server.command(...args, "--json");
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

/** The DB/CONTAINER operand for an SDK container. */
export function nameOf(container) {
  return `${container.database.id}/${container.id}`;
}

/** The path of a new file, alone in its directory. */
export function fileWith(contents, name = "items") {
  const path = join(temporaryDirectory(), name);
  writeFileSync(path, contents);
  return path;
}

export function jsonLines(items) {
  return items.map((item) => `${JSON.stringify(item)}\n`).join("");
}

/** Without their system properties, and in the order of their ids. */
export function plainItems(items) {
  const isOwn = ([name]) => !name.startsWith("_");
  const plain = items.map((item) => Object.fromEntries(Object.entries(item).filter(isOwn)));
  return plain.sort((a, b) => a.id.localeCompare(b.id));
}

export async function itemsIn(container) {
  return plainItems((await container.items.readAll().fetchAll()).resources);
}

/** Runs a holdfast command on a terminal. Both of its streams end up in `stdout`. */
export function holdfastOnTerminal(args, options) {
  const quoted = [BINARY, ...args].map((word) => `'${word.replaceAll("'", "'\\''")}'`);
  const scriptArgs = ["--quiet", "--return", "--command", quoted.join(" "), "/dev/null"];
  return run("script", scriptArgs, options);
}
