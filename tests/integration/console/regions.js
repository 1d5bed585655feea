// Drills, conflicts and draining, and what shows when the server goes away.
import assert from "node:assert/strict";
import { it } from "node:test";
import { button, column, link, pressAndConfirm, shown } from "../support/console.js";
import { healthOf } from "../support/nodes.js";
import { pair, untilRole } from "../support/pairing.js";
import { item, startAccount, untilAllHold } from "../support/regions.js";
import { createQueue, numbered } from "../support/servicebus.js";
import { send } from "../support/settings.js";
import { eventuallyEqual } from "../support/waiting.js";

export function defineRegions(withPage) {
  it("promotes a passive side, and shows what is at risk before it forces that", async (t) => {
    const { north, south } = await startAccount(t);
    const queue = await createQueue(north);
    await pair(north, south);
    await withPage(north, {}, async (page) => {
      const cells = (title) => column(page, "Paired namespaces", title);
      await link(page, "Regions").click();
      await pressAndConfirm(page, "Promote");
      await eventuallyEqual(() => cells("Role"), ["passive", "active"]);

      await south.drill("isolate");
      await send(south, queue, numbered(3));
      await eventuallyEqual(() => cells("Messages behind"), ["0", "3"]);
      assert.ok(await button(page, "Promote").isDisabled());
      await button(page, "Force").click();
      await shown(page.getByRole("dialog"), "with 3 messages and 0 events");
      await button(page.getByRole("dialog"), "Force").click();
      await untilRole(north, "active");
    });
  });

  it("fails and heals a region, restores a conflict's loser, and drains", async (t) => {
    const account = await startAccount(t);
    const { north, south } = account;
    const copies = await account.createContainer();
    await account.apart(
      () => copies.north.items.create(item("cart", { from: "loser" })),
      () => copies.south.items.create(item("cart", { from: "winner" })),
    );
    await untilAllHold(copies, [item("cart", { from: "winner" })]);

    const refusals = ["ERR_CONNECTION_REFUSED", "ERR_CONNECTION_RESET", "ERR_EMPTY_RESPONSE", 503];
    await withPage(north, { refusals }, async (page) => {
      await link(page, "Regions").click();
      const card = page.getByRole("region", { name: "south" });
      await pressAndConfirm(card, "Fail");
      await shown(card, "failed");
      await shown(page.getByRole("region", { name: "north" }), "cut off");
      assert.equal((await healthOf(south)).status, 503);
      await assert.rejects(copies.south.item("cart", "p").read());

      await button(card, "Heal").click();
      await shown(card, "active");
      await south.untilHealthy();

      await button(card, "Inject").click();
      await page
        .getByLabel("Fault", { exact: false })
        .and(page.locator("select"))
        .selectOption("latency");
      await page.getByLabel("Percent of requests").fill("25");
      await page.keyboard.press("Enter");
      await shown(card, "250 ms more on 25%");
      await account.heal();

      await link(page, "cart").click();
      await shown(page.getByRole("dialog"), '"winner"');
      await pressAndConfirm(page, "Restore");
      await untilAllHold(copies, [item("cart", { from: "loser" })]);

      await link(page, "Overview").click();
      await pressAndConfirm(page, "Drain");
      await page.getByRole("heading", { name: "Draining" }).waitFor();
      assert.equal((await healthOf(north)).status, 503);
      await pressAndConfirm(page, "End the drain");
      await north.untilHealthy();

      await north.kill();
      await shown(page, "The server does not answer.");
      await north.start();
      await page.getByRole("alert").waitFor({ state: "detached" });
      await button(page, "Drain").waitFor();
    });
  });
}
