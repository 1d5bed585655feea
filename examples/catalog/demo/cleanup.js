// Leaves no process and no data behind, however a run ends.
import { constants } from "node:os";
import { Account } from "../../../tests/integration/support/regions.js";

const SIGNALLED = 128;

/** Gives `run` an account without regions yet, and exits with the status that it resolves to. */
export async function runWithAccount(run) {
  const account = new Account();
  const interruption = new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
      process.on(signal, () => resolve(SIGNALLED + constants.signals[signal]));
    }
  });
  let status = 1;
  try {
    status = await Promise.race([interruption, run(account)]);
    await account.close();
  } catch (error) {
    // Ctrl-C reaches the servers too, so it is no fault if they have gone already.
    if (status < SIGNALLED) {
      console.error(error);
      status = 1;
    }
    await account.close().catch(() => {});
  }
  process.exit(status);
}
