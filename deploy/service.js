// Stands in for systemd: runs the command of one filled-in unit, with the unit's environment.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";

const STOP_TIMEOUT_MS = 30_000;
const RESTART_DELAY_MS = 1000;

function readUnit(path) {
  const lines = readFileSync(path, "utf8").replaceAll("\\\n", " ").split("\n");
  const valuesOf = (key) =>
    lines.filter((line) => line.startsWith(`${key}=`)).map((line) => line.slice(key.length + 1));
  return {
    command: valuesOf("ExecStart")[0].split(/ +/),
    preparations: valuesOf("ExecStartPre").map((line) => line.replace(/^\+/, "").split(/ +/)),
    environment: Object.fromEntries(valuesOf("Environment").map((pair) => pair.split("="))),
    user: valuesOf("User")[0],
    stateDirectory: valuesOf("StateDirectory")[0],
  };
}

export class Service {
  /** How often it has ended without being told to. */
  unplannedEnds = 0;

  #unit;
  #options;
  #child;
  #restart;

  /**
   * state:  stands for /var/lib
   * log:    the file that takes its output
   * prefix: a command to run it through
   */
  constructor(unitFile, { state, log, prefix = [] }) {
    this.#unit = readUnit(unitFile);
    this.#options = { state, log, prefix };
  }

  get pid() {
    return this.#child.pid;
  }

  get log() {
    return readFileSync(this.#options.log, "utf8");
  }

  /** Starts it, and again whenever it ends by itself. */
  start() {
    const { state, log, prefix } = this.#options;
    const identity = this.#prepare();
    const [program, ...args] = [...prefix, "setpriv", ...identity, "--pdeathsig=TERM"];
    const output = openSync(log, "a");
    // Detached, so that Ctrl-C reaches only the caller, which stops things in the right order.
    const child = spawn(program, [...args, ...this.#unit.command], {
      cwd: state,
      env: { PATH: process.env.PATH, HOME: state, ...this.#unit.environment },
      stdio: ["ignore", output, output],
      detached: true,
    });
    closeSync(output);
    this.#child = child;
    child.on("exit", () => {
      if (this.#child === child) {
        this.#child = undefined;
        this.unplannedEnds++;
        this.#restart = setTimeout(() => this.start(), RESTART_DELAY_MS);
      }
    });
  }

  /** Resolves once it has ended. It stays stopped. */
  async stop(signal = "SIGTERM") {
    clearTimeout(this.#restart);
    const child = this.#child;
    this.#child = undefined;
    if (child) {
      const timer = setTimeout(() => child.kill("SIGKILL"), STOP_TIMEOUT_MS);
      child.kill(signal);
      await once(child, "exit");
      clearTimeout(timer);
    }
  }

  // Everything runs as the caller, except that PostgreSQL refuses to run as root.
  #prepare() {
    const { user, stateDirectory = "", preparations } = this.#unit;
    const directory = join(this.#options.state, stateDirectory);
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    if (user !== "postgres" || process.getuid() !== 0) {
      return [];
    }
    for (const [program, ...args] of [...preparations, ["chown", `${user}:`, directory]]) {
      execFileSync(program, args);
    }
    return [`--reuid=${user}`, `--regid=${user}`, "--clear-groups"];
  }
}
