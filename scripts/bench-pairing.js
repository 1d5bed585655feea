// Measures a paired namespace on this machine. docs/performance.md gives the method.
import { parseArgs } from "node:util";
import { output } from "../tests/integration/support/process.js";
import { BINARY } from "../tests/integration/support/server.js";
import { sleep } from "../tests/integration/support/waiting.js";
import { api, percentile, print, withAccount } from "./regions-on-cores.js";

const SECOND_MS = 1000;
const SAMPLE_PAUSE_MS = 50;

const { values } = parseArgs({
  options: { seconds: { type: "string" }, rounds: { type: "string" } },
});
const { seconds = "5", rounds = "3" } = values;
const patience = { timeoutMs: Number(seconds) * SECOND_MS + 600_000 };

async function send(server, ...more) {
  const args = ["bench", "send", "--data", server.data, "--json", "--seconds", seconds, ...more];
  return JSON.parse(await output(BINARY, args, patience))[0].perSecond;
}

/** Resolves to what the active side says of the lag, again and again until the sending ends. */
async function sampleLag(server, sending) {
  const samples = [];
  const isOver = sending.then(() => true);
  while (!(await Promise.race([isOver, sleep(SAMPLE_PAUSE_MS)]))) {
    const regions = await api(server, "GET", "/api/regions");
    samples.push(...regions.find(({ here }) => here).pairings);
  }
  return samples;
}

// The passive side stands for another machine, so it keeps off the active one's disk.
function run(isPaired, ...more) {
  return withAccount(["b"], { inMemory: true }, async ({ first }) => {
    if (isPaired) {
      await api(first, "POST", "/api/pairing/pair?to=b");
    }
    const sending = send(first, ...more);
    const samples = await sampleLag(first, sending);
    return { perSecond: await sending, samples };
  });
}

function medianRate(runs) {
  const rates = runs.map(({ perSecond }) => perSecond);
  return Math.round(percentile(rates, 50));
}

function printRuns(what, runs) {
  const samples = runs.flatMap((each) => each.samples);
  const spread = (figure) => {
    const all = samples.map((sample) => sample[figure]);
    return `p50 ${percentile(all, 50)}, max ${percentile(all, 100)}`;
  };
  const lag = `; lag in ms ${spread("lagMs")}; in messages ${spread("lagMessages")}`;
  print(what, `${medianRate(runs)} a second${samples.length > 0 ? lag : ""}`);
}

const [unpaired, paired, paced] = [[], [], []];
for (let round = 0; round < Number(rounds); round++) {
  unpaired.push(await run(false));
  paired.push(await run(true));
}
printRuns("unpaired", unpaired);
printRuns("paired", paired);
print("pairing costs", `${Math.round(100 * (1 - medianRate(paired) / medianRate(unpaired)))}%`);

const halfRate = Math.round(medianRate(unpaired) / 2);
for (let round = 0; round < Number(rounds); round++) {
  paced.push(await run(true, "--rate", `${halfRate}`));
}
printRuns("paired, at half the unpaired rate", paced);
