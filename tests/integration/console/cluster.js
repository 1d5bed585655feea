// The console through a node that owns nothing.
import assert from "node:assert/strict";
import { it } from "node:test";
import { bannerLink, button, link, shown, textbox } from "../support/console.js";
import { createContainer } from "../support/cosmos.js";
import { Server, startServer } from "../support/server.js";
import { bodiesIn, createQueue } from "../support/servicebus.js";

export function defineCluster(withPage) {
  it("works through a gateway, with another node's link", async (t) => {
    const owner = await startServer(t, { engine: "postgresql" });
    const gateway = new Server({ storeUrl: owner.storeUrl, args: ["--gateway"] });
    owner.beforeClose(() => gateway.close());
    await gateway.start();
    const queue = await createQueue(owner);
    await (await createContainer(owner)).items.create({ id: "anchor", pk: "p" });

    await withPage(gateway, { signsIn: false, refusals: [404] }, async (page) => {
      await page.goto(bannerLink(owner).replace(owner.env.HOLDFAST_URL, gateway.env.HOLDFAST_URL));
      await shown(page, "PostgreSQL");
      await link(page, "Data").click();
      await link(page, "anchor").waitFor();
      await link(page, "Messaging").click();
      await link(page, queue).click();
      await button(page, "Send a message").click();
      await textbox(page, "Body").fill('"hello"');
      await button(page, "Send").click();
      await page.getByRole("cell", { name: "hello" }).waitFor();
      await link(page, "Audit log").click();
      await page
        .getByRole("table", { name: "Audit log" })
        .getByRole("cell", { name: queue })
        .waitFor();
    });
    assert.deepEqual(await bodiesIn(owner, queue), ["hello"]);
  });
}
