// A short form of `make demo`.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { Child, PROJECT_ROOT, temporaryDirectory } from "../support/process.js";
import { eventually, PATIENCE_MS } from "../support/waiting.js";

const DEMO = join(PROJECT_ROOT, "examples/catalog/demo/main.js");

function startDemo(...args) {
  const scratch = temporaryDirectory();
  const demo = new Child(process.execPath, [DEMO, ...args], { env: { TMPDIR: scratch } });
  return { demo, scratch };
}

function runDemo(...args) {
  return startDemo("--seconds", "0", ...args).demo.wait(3 * PATIENCE_MS);
}

function rowOf(stdout, title) {
  const [, cells] = stdout.match(new RegExp(`^${title} +(.*)$`, "m"));
  const [accepted, north, south, west, lost, doubled] = cells.split(/ +/).map(Number);
  return { accepted, stored: [north, south, west], lost, doubled };
}

describe("the catalog's demo", { concurrency: true }, () => {
  it("loses and doubles nothing while a region fails and heals", async () => {
    const { status, stdout, stderr } = await runDemo();
    assert.equal(status, 0, stdout + stderr);
    assert.match(stdout, /Failing south[^]*south unhealthy[^]*Healing south/);
    for (const kind of ["ratings", "comments"]) {
      const { accepted, ...rest } = rowOf(stdout, kind);
      assert.ok(accepted > 0, stdout);
      assert.deepEqual(rest, { stored: [accepted, accepted, accepted], lost: 0, doubled: 0 });
    }
  });

  it("fails when clients repeat their writes without keys", async () => {
    const { status, stdout, stderr } = await runDemo("--without-keys");
    assert.equal(status, 1, stdout + stderr);
    assert.match(stdout, /FAILED: 0 lost, [1-9]\d* doubled/);
  });

  it("cleans up when it is interrupted", async () => {
    const { demo, scratch } = startDemo("--seconds", "60");
    await eventually("the load to begin", () => !demo.running || /Clients are/.test(demo.stdout));
    assert.notDeepEqual(readdirSync(scratch), []);
    const { status, stderr } = await demo.stop("SIGINT");
    assert.deepEqual({ status, stderr }, { status: 130, stderr: "" });
    assert.deepEqual(readdirSync(scratch), []);
  });
});
