// Child processes that cannot outlive the test that started them.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { PATIENCE_MS } from "./waiting.js";

export const PROJECT_ROOT = fileURLToPath(new URL("../../..", import.meta.url));

/** What `unshare` needs to make other namespaces, without making root of a user who is not. */
export const OWN_USER_NAMESPACE =
  process.getuid() === 0 ? [] : ["--user", "--map-current-user", "--keep-caps"];

// Everything under test is on this machine, where a proxy would only be in the way.
for (const name of Object.keys(process.env)) {
  if (/^(https?|all)_proxy$/i.test(name)) {
    delete process.env[name];
  }
}

// Node.js 18 has no limit of its own, and one open socket would hang the whole run.
const LONGEST_LIFE_MS = 1_800_000;
setTimeout(() => {
  console.error(`${process.argv[1]} did not end. Open:`, process.getActiveResourcesInfo());
  process.exit(1);
}, LONGEST_LIFE_MS).unref();

const temporaryDirectories = [];
process.on("exit", () => {
  for (const directory of temporaryDirectories) {
    rmSync(directory, { recursive: true, force: true });
  }
});

/** A new directory, which is removed when this process ends. */
export function temporaryDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "holdfast-test-"));
  temporaryDirectories.push(directory);
  return directory;
}

export class Child {
  stdout = "";
  stderr = "";
  running = true;

  /**
   * `env` adds to this process's environment, and `input` is all that the child can read.
   * With `listens`, its input stays open instead. `orphanSignal` is sent if this process dies.
   */
  constructor(command, args, { env, cwd, user, input, listens, orphanSignal = "KILL" } = {}) {
    const identity = user ? [`--reuid=${user}`, `--regid=${user}`, "--clear-groups"] : [];
    const setpriv = [...identity, `--pdeathsig=${orphanSignal}`];
    this.process = spawn("setpriv", [...setpriv, command, ...args], {
      cwd,
      env: { ...process.env, ...env },
      stdio: [input || listens ? "pipe" : "ignore", "pipe", "pipe"],
    });
    if (input) {
      this.process.stdin.end(input);
    }
    for (const stream of ["stdout", "stderr"]) {
      this.process[stream].setEncoding("utf8").on("data", (text) => (this[stream] += text));
    }
    this.ended = once(this.process, "close").then(([status, signal]) => {
      this.running = false;
      return { status, signal, stdout: this.stdout, stderr: this.stderr };
    });
  }

  /** Resolves to {status, signal, stdout, stderr}. A child that overstays is killed. */
  async wait(timeoutMs = PATIENCE_MS) {
    const timer = setTimeout(() => this.process.kill("SIGKILL"), timeoutMs);
    const result = await this.ended;
    clearTimeout(timer);
    return result;
  }

  stop(signal) {
    this.process.kill(signal);
    return this.wait();
  }
}

/** Runs a command to its end, however that turns out. */
export function run(command, args, options = {}) {
  return new Child(command, args, options).wait(options.timeoutMs);
}

/** Runs a command that must succeed, and resolves to its output. */
export async function output(command, args, options) {
  const { status, signal, stdout, stderr } = await run(command, args, options);
  if (status !== 0) {
    throw new Error(`${command} ${args.join(" ")} ended with ${status ?? signal}\n${stderr}`);
  }
  return stdout;
}
