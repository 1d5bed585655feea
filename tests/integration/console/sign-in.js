// Signing in and out, and what keeps other sites away.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { it } from "node:test";
import { bannerLink, button, pageAddress, shown, signInLink } from "../support/console.js";
import { LOOPBACK } from "../support/ports.js";

function heading(page, name) {
  return page.getByRole("heading", { name, level: 1 }).waitFor();
}

export function defineSignIn(server, withPage) {
  it("signs in with the key, to the page that was bookmarked, and out again", () =>
    withPage({ signsIn: false, refusals: [401] }, async (page) => {
      const key = server.env.HOLDFAST_KEY;
      const stored = () => page.evaluate("JSON.stringify([localStorage, sessionStorage])");
      await page.goto(pageAddress(server, "audit"));
      await page.getByLabel("Operator key").fill("not-the-key");
      await button(page, "Sign in").click();
      await shown(page, "That is not this server's operator key.");

      await page.getByLabel("Operator key").fill(` ${key} `);
      await page.keyboard.press("Enter");
      await heading(page, "Audit log");
      await page.reload();
      await heading(page, "Audit log");
      await page
        .getByRole("row", { name: /console 127.0.0.1 sign in done with the key/ })
        .waitFor();
      assert.match(await stored(), /session/);
      assert.ok(!(await stored()).includes(key));

      await button(page, "Sign out").click();
      await heading(page, "Sign in to Holdfast");
      assert.equal(await stored(), "[{},{}]");
    }));

  it("signs in with a link, and says when a link or a session is no good", () =>
    withPage({ signsIn: false, refusals: [401] }, async (page) => {
      await page.goto(bannerLink(server).replace("link.", "link.1"));
      await shown(page, "The link is damaged, or is for another server.");

      await page.goto(await signInLink(server));
      await heading(page, "Overview");
      assert.equal(page.url(), `${server.env.HOLDFAST_URL}/#/overview`);
      await page.getByRole("region", { name: "Memory" }).locator("canvas").waitFor();
      await shown(page.getByRole("region", { name: "Memory" }), /\d MB/);

      await page.evaluate("localStorage['holdfast.session'] += 'x'");
      await page.reload();
      await shown(page, "The session is damaged, or is for another server.");
    }));

  it("cannot be framed, and runs no script but its own", async (t) => {
    const site = createServer((_, response) =>
      response.end(`<!doctype html><iframe src="${server.env.HOLDFAST_URL}"></iframe>`),
    );
    await once(site.listen(0, LOOPBACK), "listening");
    t.after(() => site.close());
    await withPage({ signsIn: false }, async (page) => {
      // This page is meant to be refused things, so it is not watched.
      const other = await page.context().browser().newPage();
      t.after(() => other.close());
      const refusal = other.waitForEvent("console", (message) =>
        /frame-ancestors/.test(message.text()),
      );
      await other.goto(`http://${LOOPBACK}:${site.address().port}/`);
      await refusal;

      const response = await other.goto(server.env.HOLDFAST_URL);
      assert.match(
        response.headers()["content-security-policy"],
        /^default-src 'none'; script-src 'self';/,
      );
      await assert.rejects(
        other.evaluate("document.body.innerHTML = '<b>bold</b>'"),
        /TrustedHTML/,
      );
    });
  });
}
