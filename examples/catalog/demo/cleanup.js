// Leaves no process and no data behind, however a run ends.
import { constants } from "node:os";
import { Account } from "../../../tests/integration/support/regions.js";

const SIGNALLED = 128;

// A server that is still starting cannot be stopped, and would go on writing to its directory.
class InterruptibleAccount extends Account {
  #adding;
  #isClosed = false;

  add(...args) {
    this.#adding = this.#isClosed ? Promise.reject(new Error("interrupted")) : super.add(...args);
    return this.#adding;
  }

  async close() {
    this.#isClosed = true;
    await Promise.allSettled([this.#adding]);
    await super.close();
  }
}

/** Gives `run` an account without regions yet, and exits with the status that it resolves to. */
export async function runWithAccount(run) {
  const account = new InterruptibleAccount();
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
