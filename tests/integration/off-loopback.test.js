// Runs namespace/off-loopback.js in a network of its own, where it can have a second address.
import assert from "node:assert/strict";
import { it } from "node:test";
import { fileURLToPath } from "node:url";
import { run } from "./support/process.js";

const NEW_NETWORK = ["--net", "--map-root-user"];
const TESTS = fileURLToPath(new URL("namespace/off-loopback.js", import.meta.url));

it("connections from other machines", async (t) => {
  const probe = await run("unshare", [...NEW_NETWORK, "ip", "link", "set", "lo", "up"]);
  if (probe.status !== 0) {
    t.skip(`no network namespace can be made here: ${probe.stderr}`);
    return;
  }
  const args = [...NEW_NETWORK, process.execPath, TESTS];
  const env = { NODE_TEST_CONTEXT: undefined };
  const { status, stdout, stderr } = await run("unshare", args, { env });
  assert.equal(status, 0, stdout + stderr);
});
