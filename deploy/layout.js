// Fills in the templates for a layout: a directory for each zone's machine, and one for the front.
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { isIPv4 } from "node:net";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { Secrets } from "./secrets.js";

export const ZONES = ["a", "b", "c"];

const TEMPLATES = fileURLToPath(new URL("templates", import.meta.url));
const PLACEHOLDER = /\{\{(\w+)\}\}/g;
const PLAIN_VALUE = /^[\w./:*+-]+$/;
const PUBLIC_FILE = /(\.service|authority\.pem)$/;
const REQUIRED = ["hostname", "network", "zones"];
const DEFAULTS = {
  front: "*",
  binary: "/usr/local/bin/holdfast",
  postgresPrograms: "/usr/lib/postgresql/15/bin",
  sharedBuffers: "4GB",
  maxConnections: 400,
  leaderSeconds: 20,
};

// Patroni needs its round and two tries at etcd to fit into the life of the leader's lock.
const ROUND_SECONDS = 1;
const MIN_LEADER_SECONDS = 5;

// Loopback gives every connection this source, and etcd checks a peer's against its certificate.
const LOOPBACK_SOURCE = "127.0.0.1";

function installedPaths() {
  return { config: "/etc/holdfast", state: "/var/lib" };
}

function check(layout) {
  const names = Object.keys(layout);
  const unknown = names.find((name) => !REQUIRED.includes(name) && !(name in DEFAULTS));
  const missing = REQUIRED.find((name) => !names.includes(name));
  if (unknown || missing) {
    throw new Error(unknown ? `a layout has no setting "${unknown}"` : `"${missing}" is missing`);
  }
  const addresses = new Set(ZONES.map((zone) => layout.zones[zone]).filter(isIPv4));
  if (addresses.size !== ZONES.length || Object.keys(layout.zones).length !== ZONES.length) {
    throw new Error(`"zones" must give ${ZONES.join(", ")} an IPv4 address each`);
  }
  if (!Number.isInteger(layout.leaderSeconds) || layout.leaderSeconds < MIN_LEADER_SECONDS) {
    throw new Error(`"leaderSeconds" must be a whole number from ${MIN_LEADER_SECONDS}`);
  }
}

function fill(template, values) {
  return template.replace(PLACEHOLDER, (_, name) => {
    // Values go unquoted into YAML, SQL and command lines.
    if (values[name] === undefined || !PLAIN_VALUE.test(values[name])) {
      throw new Error(`"${name}" must be made of letters, digits and . / : * + - _`);
    }
    return values[name];
  });
}

function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { mode: PUBLIC_FILE.test(path) ? 0o644 : 0o600 });
}

function fillDirectory(source, destination, values) {
  for (const name of readdirSync(source, { recursive: true })) {
    const path = join(source, name);
    if (statSync(path).isFile()) {
      write(join(destination, name), fill(readFileSync(path, "utf8"), values));
    }
  }
}

// Each service runs as a user of its own, and so has copies of its own.
function handOutCertificates(directory, secrets, zone, address) {
  const sources = address.startsWith("127.") ? [address, LOOPBACK_SOURCE] : [address];
  const { certificate, key } = secrets.issue(`zone-${zone}`, sources);
  for (const service of ["etcd", "patroni", "node"]) {
    write(join(directory, service, "authority.pem"), readFileSync(secrets.authority));
  }
  for (const service of ["etcd", "patroni"]) {
    write(join(directory, service, "zone.pem"), readFileSync(certificate));
    write(join(directory, service, "zone-key.pem"), readFileSync(key));
  }
}

/**
 * Writes `output`/{a,b,c,front}, and returns the secrets, which it keeps in `output`/secrets.
 * `pathsOf` says where a machine will have its directory, and where its services keep their state.
 */
export function writeLayout(settings, output, pathsOf = installedPaths) {
  const layout = { ...DEFAULTS, ...settings };
  check(layout);
  const secrets = new Secrets(join(output, "secrets"));
  const shared = {
    ...layout,
    ...layout.zones,
    retrySeconds: Math.floor((layout.leaderSeconds - ROUND_SECONDS) / 2),
    superuserPassword: secrets.password("postgres"),
    replicatorPassword: secrets.password("replicator"),
    holdfastPassword: secrets.password("holdfast"),
  };
  for (const [zone, address] of Object.entries(layout.zones)) {
    const values = { ...shared, ...pathsOf(zone), zone, address };
    fillDirectory(join(TEMPLATES, "zone"), join(output, zone), values);
    handOutCertificates(join(output, zone), secrets, zone, address);
  }
  const frontValues = { ...shared, ...pathsOf("front") };
  fillDirectory(join(TEMPLATES, "front"), join(output, "front"), frontValues);
  return secrets;
}
