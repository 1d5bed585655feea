import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { it } from "node:test";
import { createContainer } from "./support/cosmos.js";
import { fill, rowsOf, times } from "./support/items.js";
import { BINARY, startServer } from "./support/server.js";

const ALLOWED_MB = 256;
const KB_PER_MB = 1024;
const text = "x".repeat(10_000);
const ITEMS = 40_000;

function peakMegabytes(pid) {
  return readFileSync(`/proc/${pid}/status`, "utf8").match(/VmHWM:\s*(\d+)/)[1] / KB_PER_MB;
}

const skip = BINARY.includes("sanitized") && "sanitizers take memory of their own";

it("stays within --memory while more than that is written and read", { skip }, async (t) => {
  const server = await startServer(t, { engine: "embedded", args: ["--memory", `${ALLOWED_MB}`] });
  const container = await createContainer(server);
  const items = times(ITEMS, (n) => ({ id: `${n}`, pk: n, text }));
  await fill(server, container, items);

  const lengths = await rowsOf(container, "SELECT VALUE LENGTH(c.text) FROM c", {
    maxItemCount: ITEMS,
  });
  assert.deepEqual(lengths, Array(ITEMS).fill(text.length));
  const peak = peakMegabytes(server.pid);
  assert.ok(peak < ALLOWED_MB, `it took ${peak} MB`);
});
