// The console in Chromium, watched for errors and for requests to anywhere but its server.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, before } from "node:test";
import { chromium } from "playwright-core";
import { PATIENCE_MS } from "./waiting.js";

// These keep the browser from calling its maker.
const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];
const REFUSAL = /^Failed to load resource: .*(?:status of (\d+)|net::(\w+))/;

export function launchBrowser() {
  const executablePath = process.env.PATH.split(delimiter)
    .map((directory) => join(directory, "chromium"))
    .find((path) => existsSync(path));
  assert.ok(executablePath, "there is no chromium on PATH; run scripts/install-dependencies test");
  return chromium.launch({ executablePath, args: FLAGS });
}

/** Resolves to what `holdfast console` prints. */
export async function signInLink(server, ...options) {
  const { status, stdout, stderr } = await server.command("console", ...options);
  assert.equal(status, 0, stderr);
  return stdout.trim();
}

export function bannerLink(server) {
  return /^ {2}Console +(\S+)$/m.exec(server.stdout)[1];
}

/** The address of one of the console's pages. */
export function pageAddress(server, page, parameters = {}) {
  return `${server.env.HOLDFAST_URL}/#/${page}?${new URLSearchParams(parameters)}`;
}

export async function signIn(page, server) {
  await page.goto(bannerLink(server));
  await page.getByRole("navigation", { name: "Pages" }).waitFor();
}

/** Fills as the page errs. `refusals` has the statuses and network errors that are expected. */
function watch(page, server, refusals) {
  const complaints = [];
  page.on("pageerror", (error) => complaints.push(error.stack));
  page.on("dialog", (dialog) => complaints.push(`a script said ${dialog.message()}`));
  page.on("console", (message) => {
    const [, status, failure] = REFUSAL.exec(message.text()) ?? [];
    const isExpected = refusals.includes(failure ?? Number(status));
    if (["error", "warning"].includes(message.type()) && !isExpected) {
      complaints.push(`${message.text()} (${message.location().url})`);
    }
  });
  page.context().on("request", (request) => {
    if (new URL(request.url()).origin !== server.env.HOLDFAST_URL) {
      complaints.push(`a request went to ${request.url()}`);
    }
  });
  return complaints;
}

/** Gives a file's tests one browser. Each call of the result runs `use` on a page of its own. */
export function useBrowser() {
  let browser;
  before(async () => {
    browser = await launchBrowser();
  });
  after(() => browser.close());
  return async function withPage(server, { refusals = [], signsIn = true }, use) {
    const page = await browser.newPage({ reducedMotion: "reduce" });
    page.setDefaultTimeout(PATIENCE_MS);
    const complaints = watch(page, server, refusals);
    try {
      if (signsIn) {
        await signIn(page, server);
      }
      await use(page);
    } finally {
      await page.close();
    }
    assert.deepEqual(complaints, []);
  };
}

export function button(scope, name) {
  return scope.getByRole("button", { name, exact: true });
}

export function link(scope, name) {
  return scope.getByRole("link", { name, exact: true });
}

export function textbox(scope, name) {
  return scope.getByRole("textbox", { name, exact: true });
}

/** Waits until the text is on show. */
export function shown(scope, text) {
  return scope.getByText(text).first().waitFor();
}

/** Presses the button, and then agrees to the question. */
export async function pressAndConfirm(scope, name, verb = name) {
  await button(scope, name).click();
  const question = (scope.page?.() ?? scope).getByRole("dialog", { name: /\?$/ });
  await button(question, verb).click();
  await question.waitFor({ state: "detached" });
}

/** Resolves to the texts in one column of a table. */
export async function column(page, table, title) {
  return page.getByRole("table", { name: table }).evaluateAll((tables, wanted) => {
    const [head, ...rows] = tables[0]?.rows ?? [];
    const place = [...(head?.cells ?? [])].findIndex((cell) => cell.textContent === wanted);
    return rows.map((row) => row.cells[place]?.textContent);
  }, title);
}
