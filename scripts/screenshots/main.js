// Takes docs/console.png. With --all DIR, takes every page in light, dark and narrow instead.
// Usage: node scripts/screenshots/main.js [--all DIR] [--seconds N]
import { join } from "node:path";
import { parseArgs } from "node:util";
import {
  button,
  launchBrowser,
  pageAddress,
  signIn,
} from "../../tests/integration/support/console.js";
import { PROJECT_ROOT } from "../../tests/integration/support/process.js";
import { Server } from "../../tests/integration/support/server.js";
import { settingsFile } from "../../tests/integration/support/settings.js";
import { sleep } from "../../tests/integration/support/waiting.js";
import { SETTINGS, stock, trade } from "./shop.js";

const DESKTOP = { width: 1440, height: 860 };
const LOOKS = {
  light: { colorScheme: "light", viewport: DESKTOP },
  dark: { colorScheme: "dark", viewport: DESKTOP },
  narrow: { colorScheme: "light", viewport: { width: 390, height: 860 } },
};
const SETTLING_MS = 500;

const openFirstRow = (page) => page.locator("tbody a").first().click();
const press = (name) => (page) => button(page, name).first().click();
const PRODUCTS = { database: "shop", container: "products" };

/** Each is a page, its parameters, and what to do there. */
const SCENES = {
  overview: ["overview"],
  shortcuts: ["overview", {}, press("Keyboard shortcuts")],
  regions: ["regions"],
  "regions-drill": ["regions", {}, press("Inject")],
  "regions-promote": ["regions", {}, press("Force")],
  "regions-conflict": ["regions", {}, openFirstRow],
  data: [
    "data",
    { ...PRODUCTS, query: 'SELECT * FROM c\nWHERE c.price < 120 AND c.category = "mooring"' },
  ],
  "data-item": ["data", PRODUCTS, openFirstRow],
  "data-error": ["data", { ...PRODUCTS, query: "SELECT * FORM c" }],
  "data-outbox": ["data", { database: "shop", container: "orders", view: "json" }],
  messaging: ["messaging"],
  queue: ["messaging", { entity: "emails" }],
  "queue-empty": ["messaging", { entity: "parcels" }],
  "queue-send": ["messaging", { entity: "emails" }, press("Send a message")],
  "queue-message": ["messaging", { entity: "emails" }, openFirstRow],
  topic: ["messaging", { entity: "orders" }],
  hub: ["messaging", { entity: "clicks" }],
  "hub-group": ["messaging", { entity: "clicks/ConsumerGroups/recommendations" }],
  "dead-letters": ["dead-letters"],
  workbench: ["dead-letters", { entity: "payments" }],
  "workbench-purge": [
    "dead-letters",
    { entity: "payments", reason: "GatewayTimeout" },
    press("Purge all"),
  ],
  "workbench-correct": ["dead-letters", { entity: "payments", letter: 1 }, press("Correct")],
  audit: ["audit"],
  "sign-in": ["audit", {}, press("Sign out")],
};

async function takeAll(browser, server, directory) {
  for (const [look, options] of Object.entries(LOOKS)) {
    const page = await browser.newPage(options);
    await signIn(page, server);
    for (const [name, [pageName, parameters, act]] of Object.entries(SCENES)) {
      await page.goto(pageAddress(server, pageName, parameters));
      await page.reload();
      await act?.(page);
      await sleep(SETTLING_MS);
      await page.screenshot({ path: join(directory, `${name}-${look}.png`) });
    }
    await page.close();
  }
}

const { values: options } = parseArgs({
  options: { all: { type: "string" }, seconds: { type: "string" } },
});
const args = ["--regions", "north,south,west", "--config", settingsFile(SETTINGS)];
const server = await new Server({ args }).start();
const browser = await launchBrowser();
const closing = new AbortController();
try {
  await stock(server);
  await server.api("POST", "pairing/pair?to=south&overwrite=true");
  const trading = trade(server, closing.signal);
  // The charts get their points more often while they are watched.
  const overview = await browser.newPage(LOOKS.light);
  await signIn(overview, server);
  await sleep(Number(options.seconds ?? 120) * 1000);
  if (options.all) {
    await takeAll(browser, server, options.all);
  } else {
    await overview.screenshot({ path: join(PROJECT_ROOT, "docs/console.png") });
  }
  closing.abort();
  await trading;
} finally {
  await browser.close();
  await server.close();
}
