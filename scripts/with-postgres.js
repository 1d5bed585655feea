// Runs a command beside a throw-away PostgreSQL, whose URL it gets in HOLDFAST_TEST_POSTGRES.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Postgres } from "../tests/integration/support/postgres.js";

const [command, ...args] = process.argv.slice(2);
const postgres = await Postgres.create();
try {
  const child = spawn(command, args, {
    stdio: "inherit",
    env: { ...process.env, HOLDFAST_TEST_POSTGRES: postgres.url },
  });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(signal, () => child.kill(signal));
  }
  const [status] = await once(child, "exit");
  process.exitCode = status ?? 1;
} finally {
  await postgres.destroy();
}
