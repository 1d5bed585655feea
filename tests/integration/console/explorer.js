// The data explorer.
import assert from "node:assert/strict";
import { it } from "node:test";
import {
  button,
  column,
  link,
  pageAddress,
  pressAndConfirm,
  shown,
  textbox,
} from "../support/console.js";
import { cosmosClient, createContainer } from "../support/cosmos.js";
import { times } from "../support/items.js";
import { uniqueName } from "../support/names.js";
import { openOutbox, outbox, outboxStatus, records, untilRelayed } from "../support/outbox.js";
import { eventuallyEqual } from "../support/waiting.js";

export function defineExplorer(server, withPage) {
  function open(page, container) {
    return page.goto(
      pageAddress(server, "data", { database: container.database.id, container: container.id }),
    );
  }

  it("runs queries, with their charges, pages and mistakes", async () => {
    const container = await createContainer(server);
    await Promise.all(times(60, (n) => container.items.create({ id: `item-${n}`, pk: "p", n })));
    await withPage({ refusals: [400] }, async (page) => {
      async function run(query) {
        await textbox(page, "Query").fill(query);
        await page.keyboard.press("Control+Enter");
      }
      const numbers = async () => (await column(page, "Results", "n")).map(Number);
      await open(page, container);
      await run("SELECT c.n FROM c ORDER BY c.n DESC");
      await eventuallyEqual(
        numbers,
        times(50, (n) => 59 - n),
      );
      await button(page, "Next").click();
      await eventuallyEqual(
        numbers,
        times(10, (n) => 9 - n),
      );
      await page.reload();
      await eventuallyEqual(
        numbers,
        times(10, (n) => 9 - n),
      );

      const sum = "SELECT VALUE SUM(c.n + 1) FROM c";
      await run(sum);
      await eventuallyEqual(() => column(page, "Results", "Value"), ["1830"]);
      const charged = page.waitForResponse(/\/docs$/);
      await button(page, "Run").click();
      const charge = Number((await charged).headers()["x-ms-request-charge"]);
      assert.ok(charge > 0);
      await shown(page, `${charge.toFixed(2)} RU`);

      await run("SELECT *\nFORM c");
      await shown(page, "At line 2, column 1: Syntax error, incorrect syntax near 'FORM'.");
    });
  });

  it("creates, edits and deletes an item, and alters nothing else in it", async () => {
    const markup = "<img src=x onerror=alert(1)>";
    const { database } = await cosmosClient(server).databases.create({ id: uniqueName(markup) });
    const partitionKey = { paths: ["/owner/name"] };
    const { container } = await database.containers.create({ id: "<b>a+b & c", partitionKey });
    const text =
      `{"id":"..","owner":{"name":"Zoë 🦀"},"big":12345678901234567890123,"exact":1.10,` +
      `"2":"${markup}","1":"a\\r\\nb","__proto__":{},"state":"old"}`;
    const stored = async () => {
      const { stdout } = await server.command("export", `${database.id}/${container.id}`, "-");
      return stdout;
    };
    await withPage({}, async (page) => {
      await open(page, container);
      await button(page, "New item").click();
      const editor = textbox(page, "Item");
      assert.deepEqual(JSON.parse(await editor.inputValue()), { id: "", owner: { name: "" } });
      await editor.fill("{\n  id: 1 }");
      await button(page, "Create").click();
      await shown(page, /not JSON.* line 2, column 3/);
      await editor.fill(text);
      await button(page, "Create").click();

      await page.getByRole("cell", { name: "12345678901234567890123" }).waitFor();
      await page.getByRole("cell", { name: markup }).click();
      await editor.fill((await editor.inputValue()).replace("old", "new"));
      await button(page, "Save").click();
      await shown(page, "The item has been saved");
      const expected = text.replace("old", "new").slice(0, -1);
      assert.equal((await stored()).slice(0, expected.length), expected);
      assert.equal(await page.locator("main img, main b").count(), 0);

      await link(page, "..").click();
      await pressAndConfirm(page, "Delete");
      await shown(page, "No results");
    });
    assert.deepEqual((await container.items.readAll().fetchAll()).resources, []);
  });

  it("does not save over a change that it has not shown", async () => {
    const container = await createContainer(server);
    const { item } = await container.items.create({ id: "shared", pk: "p", by: "nobody" });
    const author = async () => (await item.read()).resource.by;
    await withPage({ refusals: [412] }, async (page) => {
      await open(page, container);
      await link(page, "shared").click();
      await textbox(page, "Item").fill('{"id": "shared", "pk": "p", "by": "the operator"}');
      await item.replace({ id: "shared", pk: "p", by: "a client" });
      await button(page, "Save").click();
      await shown(page.getByRole("dialog"), '"a client"');
      assert.equal(await author(), "a client");

      await button(page, "Let mine replace it").click();
      await button(page, "Save").click();
      await eventuallyEqual(author, "the operator");
    });
  });

  it("shows an outbox's parked records, and discards one", async () => {
    const { container, queue } = await openOutbox(server, { settings: { requiresSession: true } });
    await container.items.create({ id: "order", pk: "p", $outbox: records(queue, "no session") });
    await withPage({}, async (page) => {
      await open(page, container);
      await shown(page.getByRole("table", { name: "Parked records" }), "no session");
      await pressAndConfirm(page, "Discard");
    });
    assert.equal((await outboxStatus(server, container)).parked, 0);
  });

  it("shows that an outbox is paused, and resumes it", async () => {
    const { container, queue } = await openOutbox(server);
    await outbox(server, "pause", container);
    await container.items.create({ id: "order", pk: "p", $outbox: records(queue, "held") });
    await withPage({}, async (page) => {
      await open(page, container);
      await page.getByText("Paused", { exact: true }).waitFor();
      await pressAndConfirm(page, "Resume");
      await page.getByText("Paused", { exact: true }).waitFor({ state: "detached" });
    });
    assert.equal((await untilRelayed(server, container)).paused, undefined);
  });
}
