// What tests of reports share.
import { jsonOf } from "./commands.js";
import { Child } from "./process.js";
import { BINARY } from "./server.js";
import { eventually } from "./waiting.js";

export function quoted(name) {
  return `"${name.replaceAll('"', '""')}"`;
}

/** An SDK container's name in a report. */
export function tableOf(container) {
  return `${quoted(container.database.id)}.${quoted(container.id)}`;
}

/** Resolves to the rows of a report in which `ITEMS` stands for the container. */
export function report(server, container, sql, ...args) {
  return jsonOf(server, "report", sql.replaceAll("ITEMS", tableOf(container)), ...args);
}

export async function reportedIds(server, container, ...args) {
  const rows = await report(server, container, "SELECT id FROM ITEMS ORDER BY id", ...args);
  return rows.map(({ id }) => id);
}

/** Resolves to the container's row in `copies list`, if it has one. */
export async function copyOf(server, container) {
  const copies = await jsonOf(server, "copies", "list");
  return copies.find((row) => row.database === container.database.id);
}

/** A command that is left running. */
export function startCommand(server, ...args) {
  return new Child(BINARY, [...args, "--data", server.data]);
}

export async function startFollower(server) {
  const follower = startCommand(server, "copies", "follow");
  await eventually("the follower", () => !follower.running || /following/.test(follower.stderr));
  return follower;
}
