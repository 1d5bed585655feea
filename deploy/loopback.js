// `make cluster`: the three-zone layout on loopback, until Ctrl-C. It keeps nothing.
import { once } from "node:events";
import { createServer } from "node:net";
import { join, resolve } from "node:path";
import { Rehearsal } from "./rehearsal.js";

const DOCUMENTS_PORT = 8081;
const LAYOUT = {
  hostname: "127.0.0.1",
  front: "127.0.0.1",
  network: "127.0.0.0/8",
  zones: { a: "127.0.0.11", b: "127.0.0.12", c: "127.0.0.13" },
  binary: resolve(process.env.HOLDFAST_BINARY ?? "build/holdfast"),
};

const cluster = new Rehearsal(LAYOUT);

// Another Holdfast there would answer the health checks in this one's place.
async function checkFrontIsFree() {
  const server = createServer().listen(DOCUMENTS_PORT, LAYOUT.front);
  await once(server, "listening");
  await once(server.close(), "close");
}

async function describe() {
  const { primary } = await cluster.wholePostgres();
  const data = join(cluster.zones[0].state, "holdfast");
  const zones = cluster.zones.map((zone) => {
    const role = zone === primary ? "primary" : "standby";
    return `  Zone ${zone.name}  ${zone.address}  node ${zone.node.pid}, PostgreSQL ${role}`;
  });
  return `
The cluster is ready, behind HAProxy on ${LAYOUT.front}.
${zones.join("\n")}

  Connect     eval "$(${LAYOUT.binary} env --data ${data})"
  Shards      ${LAYOUT.binary} cluster --data ${data}
  PostgreSQL  patronictl -c ${cluster.directory}/a/patroni/patroni.yml list
  Logs        ${cluster.directory}/*/*.log

A service that you kill is started again. Ctrl-C stops them all, and deletes their data.`;
}

// The handlers stay, so that a second Ctrl-C does not cut the cleaning up short.
const interrupted = new Promise((onSignal) => {
  ["SIGINT", "SIGTERM", "SIGHUP"].forEach((signal) => process.on(signal, onSignal));
});

async function run() {
  await checkFrontIsFree();
  await cluster.start((step) => console.log(`Starting ${step}`));
  console.log(await describe());
  await interrupted;
}

try {
  await Promise.race([run(), interrupted]);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await cluster.stop();
  cluster.removeFiles();
}
