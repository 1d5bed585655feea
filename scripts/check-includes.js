// Fails unless every include between the folders of src/ points to a lower layer.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const LAYERS_LOWEST_FIRST = [
  ["base"],
  ["json", "xml", "tls", "store"],
  ["message"],
  ["shard", "query", "filter", "net", "amqp"],
  ["http", "documents", "streams"],
  ["broker", "replication"],
  ["checkpoints", "outbox", "audit", "backup"],
  ["letters"],
  ["pairing"],
  ["monitor"],
  ["cosmos", "servicebus", "blob", "operations", "client", "settings"],
  ["trunk", "library", "reports"],
  ["cluster", "regions"],
  ["server", "bench"],
  ["cli"],
];

const DOMAIN = [
  "store",
  "shard",
  "query",
  "filter",
  "documents",
  "replication",
  "streams",
  "broker",
  "checkpoints",
  "outbox",
  "letters",
  "pairing",
  "monitor",
  "settings",
  "audit",
  "backup",
];
const TRANSPORT = ["net", "http", "amqp"];
const LIBRARY_PARTS = ["base", "json", "xml", "tls", "message", "amqp", "http", "client"];

function layerOf(folder) {
  return LAYERS_LOWEST_FIRST.findIndex((layer) => layer.includes(folder));
}

function objection(from, to) {
  const unplaced = [from, to].find((folder) => layerOf(folder) < 0);
  if (unplaced) {
    return `${unplaced} has no layer in scripts/check-includes.js`;
  }
  if (layerOf(to) >= layerOf(from)) {
    return `${to} is not below ${from}`;
  }
  if (DOMAIN.includes(from) && TRANSPORT.includes(to)) {
    return `${from} must not know how requests arrive`;
  }
  if (["client", "library"].includes(from) && !LIBRARY_PARTS.includes(to)) {
    return "the library must build without the server";
  }
  return null;
}

function filesUnder(directory) {
  return readdirSync(directory, { withFileTypes: true }).flatMap((entry) => {
    const path = join(directory, entry.name);
    return entry.isDirectory() ? filesUnder(path) : [path];
  });
}

for (const path of filesUnder("src")) {
  const [, from] = path.split("/");
  for (const [line, to] of readFileSync(path, "utf8").matchAll(/^\s*#\s*include "([^/"]+)\/.*/gm)) {
    const cause = to === from ? null : objection(from, to);
    if (cause) {
      console.error(`${path}: ${line.trim()}: ${cause}`);
      process.exitCode = 1;
    }
  }
}
