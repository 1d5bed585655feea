import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";

export { sleep };

/** How long to wait for what should take a moment. It ends hangs, and is no test of speed. */
export const PATIENCE_MS = 60_000;

const POLL_INTERVAL_MS = 5;
const PLATEAU_MS = 300;

/** Resolves to the value of `probe` once it has been truthy and unchanged for a while. */
export function plateau(description, probe) {
  return eventually(description, async () => {
    const before = probe();
    await sleep(PLATEAU_MS);
    return probe() === before && before;
  });
}

/** Polls until `probe` gives something truthy, and resolves to that. */
export async function eventually(description, probe) {
  const deadline = performance.now() + PATIENCE_MS;
  while (performance.now() < deadline) {
    const result = await probe();
    if (result) {
      return result;
    }
    await sleep(POLL_INTERVAL_MS);
  }
  throw new Error(`gave up waiting for ${description}`);
}

/** Polls until `probe` gives what is expected. A failure shows how it last differed. */
export async function eventuallyEqual(probe, expected) {
  const deadline = performance.now() + PATIENCE_MS;
  let actual = await probe();
  while (!isDeepStrictEqual(actual, expected) && performance.now() < deadline) {
    await sleep(POLL_INTERVAL_MS);
    actual = await probe();
  }
  assert.deepEqual(actual, expected);
}
