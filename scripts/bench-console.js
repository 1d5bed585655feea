// Times the console in Chromium, on a throw-away server with many entities and dead letters.
import { loadavg } from "node:os";
import { parseArgs } from "node:util";
import {
  button,
  launchBrowser,
  link,
  pageAddress,
  pressAndConfirm,
  shown,
  signIn,
} from "../tests/integration/support/console.js";
import { times } from "../tests/integration/support/items.js";
import { queueWithManyLetters } from "../tests/integration/support/letters.js";
import { Server } from "../tests/integration/support/server.js";
import { settingsFile } from "../tests/integration/support/settings.js";

const { values } = parseArgs({
  options: { entities: { type: "string" }, letters: { type: "string" } },
});
const entities = Number(values.entities ?? 10_000);
const letters = Number(values.letters ?? 100_000);
const SUBSCRIPTIONS = 999;

async function measure(what, work) {
  const started = performance.now();
  await work();
  const ms = (performance.now() - started).toFixed(0);
  console.log(`${what.padEnd(30)}${ms.padStart(6)} ms  (load ${loadavg()[0].toFixed(1)})`);
}

const Topics = times(Math.ceil(entities / (SUBSCRIPTIONS + 1)), (topic) => ({
  Name: `topic-${topic}`,
  Subscriptions: times(SUBSCRIPTIONS, (number) => ({ Name: `reader-${number}` })),
}));
const server = await new Server({ args: ["--config", settingsFile({ Topics })] }).start();
const browser = await launchBrowser();
try {
  const { name: entity } = await queueWithManyLetters(server, letters);
  const page = await browser.newPage();
  const step = (what, act, outcome) =>
    measure(what, () => act().then(() => outcome.first().waitFor()));
  const text = (words) => page.getByText(words);
  const search = (words) => () => page.getByRole("searchbox").fill(words);
  const open =
    (...place) =>
    () =>
      page.goto(pageAddress(server, ...place));

  await measure("sign in", () => signIn(page, server));
  await step("list the entities", open("messaging"), text("1–50 of"));
  await step("their next page", () => button(page, "Next").click(), text("51–100 of"));
  await step("search them", search("0/Subscriptions/reader-998"), text("1–1 of"));
  await step("open one", () => page.locator("tbody a").click(), text("No messages"));
  await step("list the dead letters", open("dead-letters", { entity }), text("50 of"));
  await step("their next page", () => button(page, "Next").click(), link(page, "51"));
  await step("search them in vain", search("nowhere"), text("Nothing matches"));
  await step("list them again", search(""), text("50 of"));
  await step("export them", () => button(page, "Export").click(), text("Exported"));
  await measure("resubmit them", async () => {
    await pressAndConfirm(page, "Resubmit all", "Resubmit");
    await shown(page, "No dead letters");
  });
} finally {
  await browser.close();
  await server.close();
}
