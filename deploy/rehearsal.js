// A whole layout on one machine, started from its filled-in units.
import { execFile } from "node:child_process";
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import https from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { writeLayout, ZONES } from "./layout.js";
import { Service } from "./service.js";

const PATRONI_PORT = 8008;
const OPERATIONS_PORT = 1234;
const REQUEST_TIMEOUT_MS = 2000;
const POLL_INTERVAL_MS = 250;
const PATIENCE_MS = 120_000;
const LOG_LINES_SHOWN = 12;
const SMALL_MACHINE = { sharedBuffers: "64MB", maxConnections: 300 };

/** Resolves to {status, body}, or to nothing if there is no answer. */
function get(url, tls) {
  return new Promise((resolve) => {
    const options = { ...tls, agent: false, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) };
    const request = https.get(url, options, (response) => {
      const answer = (body) => resolve({ status: response.statusCode, body });
      text(response).then(answer, () => resolve());
    });
    request.on("error", () => resolve());
  });
}

export class Rehearsal {
  directory = mkdtempSync(join(tmpdir(), "holdfast-cluster-"));
  /** For each zone: {name, address, state, etcd, patroni, node}. */
  zones;
  haproxy;
  secrets;

  #layout;
  #isClosed = false;

  /** `prefixOf` gives the command, if any, that a zone's services are run through. */
  constructor(layout, prefixOf = () => []) {
    this.#layout = layout;
    // PostgreSQL's user must be able to pass through. Whatever is secret has a mode of its own.
    chmodSync(this.directory, 0o711);
    const pathsOf = (machine) => ({
      config: join(this.directory, machine),
      state: join(this.directory, machine, "state"),
    });
    this.secrets = writeLayout({ ...SMALL_MACHINE, ...layout }, this.directory, pathsOf);

    const serviceOf = (machine, unit, prefix) => {
      const { config, state } = pathsOf(machine);
      mkdirSync(state, { recursive: true });
      const log = join(config, `${unit}.log`);
      return new Service(join(config, "systemd", `${unit}.service`), { state, log, prefix });
    };
    this.haproxy = serviceOf("front", "holdfast-haproxy");
    this.zones = ZONES.map((name) => ({
      name,
      address: layout.zones[name],
      state: pathsOf(name).state,
      etcd: serviceOf(name, "holdfast-etcd", prefixOf(name)),
      patroni: serviceOf(name, "holdfast-patroni", prefixOf(name)),
      node: serviceOf(name, "holdfast", prefixOf(name)),
    }));
  }

  /** Resolves once every part is healthy. `onStep` is told what is being waited for. */
  async start(onStep = () => {}) {
    onStep("etcd, Patroni and PostgreSQL");
    for (const zone of this.zones) {
      zone.etcd.start();
      zone.patroni.start();
    }
    await this.wholePostgres();

    onStep("Holdfast and HAProxy");
    this.zones.forEach((zone) => zone.node.start());
    await this.healthyNodes();
    this.haproxy.start();
    await this.#until("HAProxy", [this.haproxy], () => this.#isHealthy(this.#layout.hostname));
  }

  /** Waits until PostgreSQL could fail over, and resolves to the zones {primary, standbys}. */
  wholePostgres() {
    const patronis = this.zones.map((zone) => zone.patroni);
    return this.#until("a primary and two standbys", patronis, async () => {
      const { members = [] } = await this.#askPatroni(this.zones[0], "cluster");
      const zoneOf = (role) => {
        const member = members.find((candidate) => candidate.role === role);
        return this.zones.find((zone) => zone.name === member?.name);
      };
      const [primary, ...standbys] = ["leader", "sync_standby", "replica"].map(zoneOf);
      if (!primary || standbys.includes(undefined)) {
        return undefined;
      }
      // What etcd holds can be a round old.
      const { replication = [] } = await this.#askPatroni(primary, "patroni");
      const streaming = replication.filter(({ state }) => state === "streaming");
      return streaming.length === standbys.length && { primary, standbys };
    });
  }

  async healthyNodes() {
    for (const { name, address, node } of this.zones) {
      await this.#until(`the node in zone ${name}`, [node], () => this.#isHealthy(address));
    }
  }

  /** Resolves to the output of a holdfast command, which reaches the nodes through HAProxy. */
  async command(...args) {
    const data = join(this.zones[0].state, "holdfast");
    const { stdout } = await promisify(execFile)(this.#layout.binary, [...args, "--data", data]);
    return stdout;
  }

  /** Stops everything, each layer while the one below it still runs. */
  async stop() {
    this.#isClosed = true;
    await this.haproxy.stop();
    await Promise.all(this.zones.map(({ node }) => node.stop()));
    await Promise.all(this.zones.map(({ patroni }) => patroni.stop()));
    // Asked politely, etcd's leader would spend seconds looking for a successor.
    await Promise.all(this.zones.map(({ etcd }) => etcd.stop("SIGKILL")));
  }

  removeFiles() {
    rmSync(this.directory, { recursive: true, force: true });
  }

  async #askPatroni({ name, address }, path) {
    const read = (file) => readFileSync(join(this.directory, name, "patroni", file));
    const tls = { ca: read("authority.pem"), cert: read("zone.pem"), key: read("zone-key.pem") };
    const answer = await get(`https://${address}:${PATRONI_PORT}/${path}`, tls);
    return answer?.status === 200 ? JSON.parse(answer.body) : {};
  }

  // Asks as a balancer in front of the regions does.
  async #isHealthy(host) {
    const url = `https://${host}:${OPERATIONS_PORT}/health/stamp`;
    const answer = await get(url, { rejectUnauthorized: false });
    return answer?.status === 200;
  }

  async #until(description, services, probe) {
    const deadline = performance.now() + PATIENCE_MS;
    while (performance.now() < deadline) {
      const result = await probe();
      if (this.#isClosed) {
        throw new Error(`stopped while waiting for ${description}`);
      }
      if (result) {
        return result;
      }
      await sleep(POLL_INTERVAL_MS);
    }
    const logs = services.map(({ log }) => log.split("\n").slice(-LOG_LINES_SHOWN).join("\n"));
    throw new Error(`gave up waiting for ${description}:\n${logs.join("\n")}`);
  }
}
