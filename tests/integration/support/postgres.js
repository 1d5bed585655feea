// Throw-away PostgreSQL clusters on loopback.
import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { LOOPBACK, withFreePortOffset } from "./ports.js";
import { Child, output, temporaryDirectory } from "./process.js";
import { eventually } from "./waiting.js";

const DEFAULT_PORT = 5432;
const NAME_BYTES = 12;
const DEFAULT_SETTINGS = {
  listen_addresses: LOOPBACK,
  unix_socket_directories: "",
  max_connections: 400,
  // For moves between stores. By default a subscriber may take five seconds to start.
  wal_level: "logical",
  wal_retrieve_retry_interval: "50ms",
};

// PostgreSQL refuses to run as root.
const user = process.getuid() === 0 ? "postgres" : undefined;

// Debian keeps the server's programs off the path.
async function program(name, { programs }) {
  if (programs) {
    return join(programs, name);
  }
  const script = `ls -d /usr/lib/postgresql/*/bin/${name} | sort --version-sort | tail -1`;
  return (await output("sh", ["-c", script])).trim() || name;
}

function randomName() {
  return randomBytes(NAME_BYTES).toString("hex");
}

/** Runs statements, and resolves to their rows as text. */
export async function sql(url, statements) {
  const options = ["--no-psqlrc", "--quiet", "--tuples-only", "--no-align"];
  return (await output("psql", [...options, "--command", statements, url])).trim();
}

/** Resolves to the URL of a new, empty database in the cluster at `clusterUrl`. */
export async function createDatabase(clusterUrl) {
  const name = `test_${randomName()}`;
  await sql(clusterUrl, `CREATE DATABASE ${name}`);
  const url = new URL(clusterUrl);
  url.pathname = name;
  return url.href;
}

/** Sends SIGSTOP, SIGCONT or SIGKILL to a PostgreSQL's first process and all its children. */
export function signalPostgres(pid, signal) {
  // Stopped, it starts no process that the list would miss.
  process.kill(pid, "SIGSTOP");
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g) ?? [];
  for (const target of [...children, pid]) {
    process.kill(Number(target), signal);
  }
}

export class Postgres {
  #directory = temporaryDirectory();
  #password = randomName();
  #options;
  #port;
  #child;
  #isFrozen = false;

  /**
   * Starts a new cluster.
   * settings: PostgreSQL's
   * env:      additions to its environment
   * programs: the folder of another PostgreSQL than Debian's
   * wrapper:  a command, with arguments, that becomes the server given after them
   */
  static async create(options = {}) {
    const postgres = new Postgres();
    postgres.#options = options;
    await postgres.#initialise();
    return postgres.#startOnFreePort();
  }

  /** Starts a standby that follows this one. */
  async createStandby() {
    const standby = new Postgres();
    standby.#options = { programs: this.#options.programs };
    standby.#password = this.#password;
    await standby.#handOverDirectory();
    const copy = ["--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"];
    const args = [...copy, `--dbname=${this.url}`];
    await output(await program("pg_basebackup", this.#options), args, {
      user,
      cwd: standby.#directory,
    });
    return standby.#startOnFreePort();
  }

  get pid() {
    return this.#child.process.pid;
  }

  get port() {
    return this.#port;
  }

  /** The superuser's. */
  get url() {
    return `postgresql://postgres:${this.#password}@${LOOPBACK}:${this.#port}/postgres`;
  }

  async #startOnFreePort() {
    await withFreePortOffset((offset) => {
      this.#port = DEFAULT_PORT + offset;
      return this.start();
    });
    return this;
  }

  async #handOverDirectory() {
    if (user) {
      await output("chown", ["--recursive", user, this.#directory]);
    }
  }

  async #initialise() {
    writeFileSync(join(this.#directory, "password"), this.#password);
    await this.#handOverDirectory();
    const access = ["--username=postgres", "--pwfile=password", "--auth=password"];
    const args = [...access, "--no-sync", "--no-locale", "--encoding=UTF8", "data"];
    await output(await program("initdb", this.#options), args, { user, cwd: this.#directory });
  }

  async start() {
    const settings = { ...DEFAULT_SETTINGS, port: this.#port, ...this.#options.settings };
    const flags = Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
    const { wrapper = [] } = this.#options;
    const [command, ...operands] = [...wrapper, await program("postgres", this.#options)];
    const child = new Child(command, [...operands, "-D", "data", ...flags], {
      user,
      cwd: this.#directory,
      env: this.#options.env,
      orphanSignal: "QUIT",
    });
    this.#child = child;
    await eventually("PostgreSQL to start", () => {
      if (!child.running) {
        throw new Error(`PostgreSQL did not start:\n${child.stderr}`);
      }
      return /ready to accept (read-only )?connections/.test(child.stderr);
    });
  }

  /** It says nothing until it is thawed, while its kernel keeps accepting connections. */
  freeze() {
    signalPostgres(this.pid, "SIGSTOP");
    this.#isFrozen = true;
  }

  thaw() {
    signalPostgres(this.pid, "SIGCONT");
    this.#isFrozen = false;
  }

  /** Starts it again as a standby that follows nobody. */
  async startAsStandby() {
    writeFileSync(join(this.#directory, "data", "standby.signal"), "");
    await this.#handOverDirectory();
    await this.start();
  }

  async promote() {
    await sql(this.url, "SELECT pg_promote()");
  }

  /** Stops at once, without a checkpoint, so that the next start has to recover. */
  async crash() {
    if (this.#isFrozen) {
      this.thaw();
    }
    await this.#child.stop("SIGQUIT");
  }

  /** Its files go when this process ends. */
  async destroy() {
    await this.crash();
  }
}
