// Holdfast beside its peers. docs/performance.md gives the method.
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { CORES } from "./machine.js";
import { SUITES } from "./suites.js";

const USAGE = `Usage: node scripts/peers/main.js [--seconds N] [--rounds N] [--cores 1|2] [SUITE...]
The suites are: ${Object.keys(SUITES).join(", ")}.`;
const RUN = fileURLToPath(new URL("run.js", import.meta.url));
const UNITS = { perSecond: "a second", p50Ms: "p50, ms", p99Ms: "p99, ms" };
const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    seconds: { type: "string", default: "20" },
    rounds: { type: "string", default: "3" },
    cores: { type: "string", multiple: true, default: Object.keys(CORES) },
  },
});
const suiteNames = positionals.length > 0 ? positionals : Object.keys(SUITES);

function median(numbers) {
  return [...numbers].sort((a, b) => a - b)[Math.floor(numbers.length / 2)];
}

/** Holdfast's figures and the peer's, a list of rounds for each. They take turns. */
function measure(suiteName, cores) {
  const systems = ["holdfast", SUITES[suiteName].peer];
  const results = systems.map(() => []);
  for (let round = 1; round <= Number(values.rounds); round++) {
    for (const [place, system] of systems.entries()) {
      const args = [RUN, system, suiteName, cores, values.seconds];
      const printed = execFileSync(process.execPath, args, {
        stdio: ["ignore", "pipe", "inherit"],
      });
      console.error(`${suiteName}, ${system}, round ${round}: ${printed}`.trim());
      results[place].push(JSON.parse(printed));
    }
  }
  return results;
}

function tableLine(results, peer, run, [title, figure, target]) {
  const [ours, theirs] = results.map((rounds) => median(rounds.map((each) => each[run][figure])));
  const ratio = figure === "perSecond" ? ours / theirs : theirs / ours;
  const cells = [
    `${title}: ${UNITS[figure]}`,
    THREE_DIGITS.format(ours),
    `${THREE_DIGITS.format(theirs)} (${peer})`,
    `${ratio.toFixed(2)}x`,
    `${target}x${ratio < target ? ": missed" : ""}`,
  ];
  return `| ${cells.join(" | ")} |`;
}

function suiteLines(suiteName, cores) {
  const { peer, runs } = SUITES[suiteName];
  const results = measure(suiteName, cores);
  return Object.entries(runs).flatMap(([run, { rows = [] }]) =>
    rows.map((row) => tableLine(results, peer, run, row)),
  );
}

if (!suiteNames.every((name) => name in SUITES) || !values.cores.every((each) => each in CORES)) {
  console.error(USAGE);
  process.exit(2);
}
for (const cores of values.cores) {
  const lines = suiteNames.flatMap((name) => suiteLines(name, cores));
  console.log(`\n| On ${cores} of two cores | Holdfast | Peer | Better by | Target |`);
  console.log(["|---|---|---|---|---|", ...lines].join("\n"));
}
