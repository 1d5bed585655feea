// `holdfast plan`.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { assertFailed, EXIT, fileWith, jsonOf } from "../support/commands.js";
import { holdfast, startServer } from "../support/server.js";

async function plan(...args) {
  const { status, stdout, stderr } = await holdfast(["plan", ...args, "--json"]);
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

function benchFile(rates, size = 1024) {
  const rows = Object.entries(rates).map(([workload, perSecond]) => ({
    workload,
    perSecond,
    size,
  }));
  return fileWith(JSON.stringify(rows));
}

describe("holdfast plan", { concurrency: true }, () => {
  it("shows each step from the load to the units", async () => {
    const args =
      "--size 2KB --rate 10,000 --stamps 3 --failures 1 --sessions --duplicate-detection";
    const { stdout } = await holdfast(["plan", ...args.split(" ")]);
    assert.deepEqual(stdout.split("\n\n")[0].replace(/ +/g, " ").split("\n"), [
      "Stamps left after failover 2 = 3 - 1",
      "Peak messages/s per stamp 5,000 = 10,000 / 2",
      "Peak MB/s per stamp 9.77 = 5,000 x 2,048 bytes / 1,048,576",
      "Messaging units in use 2.44 = max(9.77 / 4 MB/s, 5,000 / 4,096 a second)",
      "With sessions 3.26 = 2.44 / (1 - 0.25 assumed)",
      "With duplicate detection 4.34 = 3.26 / (1 - 0.25 assumed)",
      "With headroom 6.2 = 4.34 / 0.7",
      "Namespaces per stamp 1 = 6.2 / 16, rounded up",
      "Messaging units in each 8 = 6.2 / 1, up to 1, 2, 4, 8 or 16",
    ]);
    assert.match(stdout, /no figure for what a feature costs/);
  });

  for (const [size, rate, expected] of [
    ["1", "0.5", [1, 1, 1]],
    ["1MB", "2.8", [1, 1, 4]],
    ["1MB", "2.81", [1, 2, 5]],
    ["1MB", "44.8", [1, 16, 64]],
    ["1MB", "45", [2, 16, 65]],
    ["100", "7000", [1, 4, 10]],
    ["2MB", "1", [1, 1, undefined]],
  ]) {
    it(`rounds up for ${rate} messages of ${size}`, async () => {
      const { namespaces, messagingUnits, throughputUnits } = await plan(
        "--size",
        size,
        "--rate",
        rate,
      );
      assert.deepEqual([namespaces, messagingUnits, throughputUnits], expected);
    });
  }

  it("reads sizes and rates as people type them", async () => {
    for (const [size, rate] of [
      ["1.5 KiB", "10,000"],
      ["1,536 bytes", "10k"],
      ["1.50kb", "0.01M/s"],
    ]) {
      const { megabytesPerSecond } = await plan("--size", size, "--rate", rate);
      assert.equal(megabytesPerSecond, (1536 * 10_000) / 2 ** 20);
    }
  });

  for (const [args, cause] of [
    [["--size=1KB"], /needs --size and --rate/],
    [["--size=1,5KB", "--rate=1"], /--size: in '1,5', commas must part thousands/],
    [["--size=1.2.3", "--rate=1"], /one point/],
    [["--size=1KB", "--rate=10.000"], /could mark thousands or decimals/],
    [["--size=1KB", "--rate=-5"], /--rate: '-5' is not a number a second/],
    [["--size=1KB", "--rate=0"], /above 0/],
    [["--size=1KB", "--rate=2000M"], /at most 1,000,000,000/],
    [["--size=1 stone", "--rate=1"], /is not a size/],
    [["--size=101MB", "--rate=1"], /largest message/],
    [["--size=1", "--rate=1", "--stamps=2", "--failures=2"], /none is left/],
  ]) {
    it(`refuses ${args.join(" ")}`, async () => {
      assertFailed(await holdfast(["plan", ...args]), cause, EXIT.usage);
    });
  }

  it("adds up the time that each measured feature takes", async () => {
    const file = benchFile({ queue: 1000, sessions: 500, dedup: 250 });
    const args = ["--size=1KB", "--rate=700", "--bench", file];
    const machinesFor = async (...features) => (await plan(...args, ...features)).machines;
    assert.equal(await machinesFor(), 1);
    assert.equal(await machinesFor("--sessions"), 2);
    assert.equal(await machinesFor("--duplicate-detection"), 4);
    assert.equal(await machinesFor("--sessions", "--duplicate-detection"), 5);
  });

  it("takes a real benchmark, but only of messages of that size", async (t) => {
    const rows = await jsonOf(await startServer(t), "bench", "queue", "--seconds=1", "--window=10");
    const args = ["--rate=1", "--bench", fileWith(JSON.stringify(rows))];
    assert.equal((await plan("--size=1KB", ...args)).machineMessagesPerSecond, rows[0].perSecond);
    assertFailed(await holdfast(["plan", "--size=4KB", ...args]), /--size 4096/, EXIT.failed);
  });
});
