// Measures the catalog end to end on a throw-away server. docs/performance.md gives the method.
import { loadavg } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { audit, totalOf, untilSettled } from "../examples/catalog/demo/audit.js";
import { runWithAccount } from "../examples/catalog/demo/cleanup.js";
import {
  Api,
  sampleItems,
  SETTINGS,
  settingsKeyedById,
  setUpCatalog,
  Worker,
} from "../tests/integration/support/catalog.js";
import { fileWith, jsonLines } from "../tests/integration/support/commands.js";
import { times } from "../tests/integration/support/items.js";
import { output, PROJECT_ROOT } from "../tests/integration/support/process.js";
import { settingsFile } from "../tests/integration/support/settings.js";
import { PATIENCE_MS } from "../tests/integration/support/waiting.js";

const SCRIPT = join(PROJECT_ROOT, "scripts/bench-catalog.lua");
const THOUSAND = 1000;
// The worker has kept up if no write took longer than this to be stored and announced.
const MAX_DELAY_MS = 1000;

const { values } = parseArgs({
  options: {
    seconds: { type: "string", default: "10" },
    connections: { type: "string", default: "32" },
    items: { type: "string", default: "1000" },
    "keyed-by-id": { type: "boolean" },
  },
});
const [seconds, connections, items] = ["seconds", "connections", "items"].map((name) => {
  if (!/^[1-9]\d*$/.test(values[name])) {
    throw new Error(`--${name} must be a positive whole number`);
  }
  return Number(values[name]);
});

function itemsFile() {
  const samples = sampleItems();
  const item = (n) => {
    const sample = samples[n % samples.length];
    const id = `00000000-0000-4000-8000-${String(n + 1).padStart(12, "0")}`;
    return {
      ...sample,
      id,
      name: `${sample.name} ${n}`,
      imageUrl: `https://example.com/${id}.jpg`,
    };
  };
  return fileWith(jsonLines(times(items, item)));
}

async function runWrk(url) {
  const args = ["-t1", `-c${connections}`, `-d${seconds}s`, "-s", SCRIPT, url, "--", `${items}`];
  const printed = await output("wrk", args, { timeoutMs: seconds * THOUSAND + PATIENCE_MS });
  const accepted = { ratings: [], comments: [] };
  for (const [, kind, id] of printed.matchAll(/^accepted .*\/(\w+)\/(.+)$/gm)) {
    accepted[kind].push(id);
  }
  return { accepted, ...JSON.parse(printed.match(/^figures (.*)$/m)[1]) };
}

function print(what, value) {
  console.log(`${what.padEnd(44)}${value}`);
}

async function measure(account) {
  print("Load average before", loadavg()[0].toFixed(1));
  const settings = values["keyed-by-id"] ? settingsFile(settingsKeyedById()) : SETTINGS;
  const server = await account.add("local", { args: ["--config", settings] });
  await setUpCatalog(server, itemsFile());
  await new Worker(server).start();
  const api = await new Api(server).start();
  await api.untilHealthy();

  const { accepted, requests, microseconds, errors, p50, p99 } = await runWrk(api.url);
  print("Requests a second", Math.round((requests * THOUSAND * THOUSAND) / microseconds));
  print("p50 and p99, ms", `${(p50 / THOUSAND).toFixed(1)}, ${(p99 / THOUSAND).toFixed(1)}`);
  print("Errors", errors);
  print("Writes accepted", accepted.ratings.length + accepted.comments.length);

  await untilSettled([server]);
  const findings = await audit([server], accepted);
  const delays = findings.announcements.delaysMs.sort((a, b) => a - b);
  const delayAt = (share) => delays[Math.ceil(share * delays.length) - 1];
  print("Until announced: p50, p99 and most, ms", [0.5, 0.99, 1].map(delayAt).join(", "));
  // wrk ends without reading each connection's last answer, so those writes look like repeats.
  const unanswered = findings.ratings.doubled + findings.comments.doubled;
  print("Lost", totalOf(findings, "lost"));
  print("Stored without their answer being read", unanswered);

  const faults = [
    errors > 0 && "requests failed",
    delayAt(1) > MAX_DELAY_MS && "the worker did not keep up",
    totalOf(findings, "lost") > 0 && "writes were lost",
    (unanswered > connections || findings.announcements.doubled !== unanswered) &&
      "writes were doubled",
  ].filter(Boolean);
  for (const fault of faults) {
    console.log(`FAILED: ${fault}`);
  }
  return faults.length > 0 ? 1 : 0;
}

await runWithAccount(measure);
