// `make drill`. Runs drill.js in namespaces of its own: a network in which it may cut cables, and
// a process table that takes every process with it when the drill ends, however it ends.
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { OWN_USER_NAMESPACE } from "../integration/support/process.js";

const DRILL = fileURLToPath(new URL("drill.js", import.meta.url));
const NAMESPACES = [
  ...OWN_USER_NAMESPACE,
  ...["--net", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"],
];

// A shell is the first process because it reaps orphans, and PostgreSQL's first process is one.
// The shared memory of a PostgreSQL that is killed goes with the mount.
const FIRST_PROCESS = ["bash", "-c", 'mount -t tmpfs drill /dev/shm && "$@"; exit', "bash"];

const { values } = parseArgs({ options: { short: { type: "boolean" } }, allowPositionals: true });

const probe = spawnSync("unshare", [...NAMESPACES, "ip", "link", "add", "type", "veth"]);
if (probe.status !== 0) {
  console.error(`The drill cannot run, as no namespace can be made here: ${probe.stderr}`);
  // As with the other tests that need one, `make test` goes on.
  process.exit(values.short ? 0 : 1);
}

const command = [...FIRST_PROCESS, process.execPath, DRILL, ...process.argv.slice(2)];
const args = ["--pdeathsig=KILL", "unshare", ...NAMESPACES, ...command];
process.exitCode = spawnSync("setpriv", args, { stdio: "inherit" }).status ?? 1;
