// Runs the catalog in three regions under load, fails one, heals it, and counts what became of
// every write. docs/catalog.md describes it.
import { parseArgs } from "node:util";
import { Api, SETTINGS, setUpCatalog, Worker } from "../../../tests/integration/support/catalog.js";
import { eventually, sleep } from "../../../tests/integration/support/waiting.js";
import { audit, totalOf, untilSettled } from "./audit.js";
import { runWithAccount } from "./cleanup.js";
import { Router } from "./router.js";
import { Shoppers } from "./shoppers.js";

const USAGE = `usage: node examples/catalog/demo/main.js [--seconds N] [--without-keys]

  --seconds N     How long the load runs before, during and after the failure; 4 by default
  --without-keys  Clients send no Idempotency-Key, so their repeats are stored twice`;

const REGIONS = ["north", "south", "west"];
const VICTIM = "south";
const HEALTH_OPTIONS = ["--health-interval-ms", "200", "--health-deadline-ms", "2000"];
// However slow the machine, each phase has at least this many requests.
const MIN_REQUESTS = 400;
const SECOND_MS = 1000;

function readOptions() {
  try {
    const options = { seconds: { type: "string" }, "without-keys": { type: "boolean" } };
    const { values } = parseArgs({ options });
    const seconds = Number(values.seconds ?? 4);
    if (!(seconds >= 0 && seconds <= 60)) {
      throw new Error("--seconds must be from 0 to 60");
    }
    return { seconds, sendsKeys: !values["without-keys"] };
  } catch (error) {
    console.error(`${error.message}\n${USAGE}`);
    process.exit(2);
  }
}

function say(text) {
  console.log(`${(performance.now() / SECOND_MS).toFixed(1).padStart(5)} s  ${text}`);
}

async function startRegions(account) {
  await account.add(REGIONS[0], { args: ["--config", SETTINGS] });
  await setUpCatalog(account.regions[0]);
  for (const name of REGIONS.slice(1)) {
    await account.add(name, { args: ["--config", SETTINGS] });
  }
  await account.untilLinked();
}

async function startCatalog(region) {
  await new Worker(region).start();
  const api = await new Api(region, ...HEALTH_OPTIONS).start();
  await api.untilHealthy();
  return { name: region.name, url: api.url };
}

async function keepLoad(router, shoppers, seconds) {
  const before = REGIONS.map((name) => router.origin(name).served);
  const enough = shoppers.answered + MIN_REQUESTS;
  await sleep(seconds * SECOND_MS);
  await eventually("requests to be answered", () => shoppers.answered >= enough);
  const shares = REGIONS.map((name, n) => `${name} ${router.origin(name).served - before[n]}`);
  say(`Requests served: ${shares.join(", ")}`);
}

async function failAndHeal(victim, router, shoppers, seconds) {
  const origin = router.origin(victim.name);
  await keepLoad(router, shoppers, seconds);

  await eventually("the region to be in service", () => origin.isHealthy);
  say(`Failing ${victim.name}: its database and broker turn everyone away`);
  await victim.drill("fail");
  await eventually("the router to notice", () => !origin.isHealthy);
  await keepLoad(router, shoppers, seconds);

  say(`Healing ${victim.name}`);
  await victim.drill("heal");
  await eventually("the router to notice", () => origin.isHealthy);
  await keepLoad(router, shoppers, seconds);
}

function printFindings(shoppers, findings) {
  const printRow = (title, ...cells) =>
    console.log(title.padEnd(14) + cells.map((cell) => String(cell).padStart(10)).join(""));
  console.log();
  printRow("", "accepted", ...REGIONS.map((name) => `in ${name}`), "lost", "doubled");
  for (const [title, { accepted, stored, lost, doubled }] of Object.entries(findings)) {
    printRow(title, accepted, ...stored, lost, doubled);
  }
  console.log(`
Requests answered:                                    ${shoppers.answered}
Requests that failed, and were sent again:            ${shoppers.failed}
Writes sent again as if their answer had been lost:   ${shoppers.repeated}
Announced by a second region too, under the same id:  ${findings.announcements.echoes}
`);
}

/** Resolves to the status to exit with. */
async function demonstrate(account, { seconds, sendsKeys }) {
  say(`Starting ${REGIONS.join(", ")}, each with a server, an API and a worker`);
  await startRegions(account);
  const origins = await Promise.all(account.regions.map(startCatalog));
  const router = await new Router(origins, (name, isHealthy) =>
    say(`The router finds ${name} ${isHealthy ? "healthy again" : "unhealthy, and avoids it"}`),
  ).start();
  account.regions[0].beforeClose(() => router.close());

  say("Clients are browsing, rating and commenting through the router");
  const shoppers = new Shoppers(router.url, { sendsKeys });
  await failAndHeal(account[VICTIM], router, shoppers, seconds).finally(() => shoppers.stop());
  router.close();

  say("The clients have stopped. Counting what each region holds");
  await untilSettled(account.regions).catch((error) => say(`Counting anyway: ${error.message}`));
  const findings = await audit(account.regions, shoppers.accepted);
  printFindings(shoppers, findings);

  const [lost, doubled] = [totalOf(findings, "lost"), totalOf(findings, "doubled")];
  const isSound = lost + doubled === 0;
  console.log(
    isSound ? "Nothing was lost or doubled." : `FAILED: ${lost} lost, ${doubled} doubled.`,
  );
  return isSound ? 0 : 1;
}

await runWithAccount((account) => demonstrate(account, readOptions()));
