// The dead-letter workbench.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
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
import { times } from "../support/items.js";
import { queueWithLetters } from "../support/letters.js";
import {
  bodies,
  deadLetterReceiver,
  messageCounts,
  openQueue,
  peekAll,
  receive,
} from "../support/servicebus.js";
import { eventuallyEqual } from "../support/waiting.js";

async function replaceIn(editor, old, replacement) {
  await editor.fill((await editor.inputValue()).replace(old, replacement));
}

export function defineDeadLetters(server, withPage) {
  it("finds a poison message, corrects it, and has it processed", async () => {
    const { name, sender, receiver } = await openQueue(server, {
      maxDeliveryCount: 2,
      requiresDuplicateDetection: true,
    });
    const charged = {};
    receiver.subscribe({
      async processMessage({ messageId, body }) {
        charged[messageId] = body.amount.toFixed(2);
      },
      async processError() {},
    });
    await sender.sendMessages([
      { messageId: "good", body: { order: "A-1", amount: 5 } },
      { messageId: "poison", body: { order: "A-2", amount: "19,90" } },
      { messageId: "other", body: { order: "A-3", amount: null } },
    ]);
    await eventuallyEqual(() => messageCounts(server, name), { active: 0, deadLetters: 2 });
    assert.deepEqual(charged, { good: "5.00" });

    await withPage({}, async (page) => {
      await link(page, "Dead letters").first().click();
      await link(page.getByRole("table"), name).click();
      await page.getByRole("link", { name: /^MaxDeliveryCountExceeded\s*2$/ }).click();
      await page.getByRole("searchbox").fill("A-2");
      await eventuallyEqual(() => column(page, "Dead letters", "Sequence"), ["2"]);
      await page.getByRole("cell", { name: "19,90" }).click();
      await button(page, "Correct").click();
      await replaceIn(textbox(page, "Body"), '"19,90"', "19.90");
      await button(page, "Resubmit as corrected").click();
      await shown(page, "Nothing matches");

      await eventuallyEqual(() => charged, { good: "5.00", poison: "19.90" });
      await eventuallyEqual(() => messageCounts(server, name), { active: 0, deadLetters: 1 });
      await link(page, "Audit log").click();
      const entry = page.getByRole("row").filter({ hasText: new RegExp(`${name}(?!\\d)`) });
      assert.match(await entry.innerText(), /console.*resubmit.*done.*corrected/s);
    });
  });

  it("leaves what a correction does not touch as it was", async () => {
    const text =
      '\uFEFF{ "id":9007199254740993,\r\n "price": 1.10,\n "2": "\\u00e9", "state": "bad"}\r';
    const sentAt = new Date("2024-05-06T07:08:09Z");
    const binary = Buffer.from([0xff, 0x00, 0xfe]);
    const { name, client } = await queueWithLetters(server, [
      { body: Buffer.from(text), applicationProperties: { sentAt, tries: 1, stale: true } },
      { body: binary, applicationProperties: { tries: 1 } },
    ]);
    await withPage({}, async (page) => {
      for (const letter of [1, 2]) {
        await page.goto(pageAddress(server, "dead-letters", { entity: name, letter }));
        await button(page, "Correct").click();
        if (letter === 1) {
          await replaceIn(textbox(page, "Body"), "bad", "good");
          await replaceIn(textbox(page, "Properties"), /,\s*"stale": true/, "");
        } else {
          await textbox(page, "Session id").fill("mended");
        }
        await replaceIn(textbox(page, "Properties"), '"tries": 1', '"tries": 2');
        await button(page, "Resubmit as corrected").click();
        await page.getByRole("dialog").waitFor({ state: "detached" });
      }
    });
    const [first, second] = await receive(
      client.createReceiver(name, { skipParsingBodyAsJson: true, skipConvertingDate: true }),
      2,
    );
    assert.deepEqual(bodies([first, second]), [Buffer.from(text.replace("bad", "good")), binary]);
    assert.deepEqual([first.sessionId, second.sessionId], [undefined, "mended"]);
    const { sentAt: kept, tries, stale } = first.applicationProperties;
    assert.deepEqual(
      [kept, tries, stale, second.applicationProperties.tries],
      [sentAt, 2, undefined, 2],
    );
  });

  it("pages, exports, resubmits and purges many, but none sent since", async () => {
    const long = "x".repeat(20_000);
    const reasons = ["Late & lost", "Rude"];
    const queue = await queueWithLetters(
      server,
      times(60, (n) => ({
        body: { n, long: n === 0 ? long : "" },
        applicationProperties: { why: reasons[n % 2] },
      })),
    );
    const numbersIn = async (receiver) => bodies(await peekAll(receiver)).map(({ n }) => n);
    await withPage({}, async (page) => {
      const sequences = () => column(page, "Dead letters", "Sequence");
      await page.goto(pageAddress(server, "dead-letters", { entity: queue.name }));
      await button(page, "Next").click();
      await eventuallyEqual(
        sequences,
        times(10, (n) => String(51 + n)),
      );

      const download = page.waitForEvent("download");
      await button(page, "Export").click();
      const lines = readFileSync(await (await download).path(), "utf8")
        .trim()
        .split("\n");
      assert.equal(lines.length, 60);
      assert.deepEqual(JSON.parse(JSON.parse(lines[0]).body), { n: 0, long });

      await page.getByLabel("Select 51").check();
      await page.getByLabel("Select 54").check();
      await pressAndConfirm(page, "Resubmit 2", "Resubmit");
      assert.deepEqual(await numbersIn(queue.receiver), [50, 53]);

      await page.getByRole("link", { name: /^Late & lost\s*29$/ }).click();
      await shown(page, "29 of 29 dead letters");
      await button(page, "Purge all").click();
      await shown(page, "with the reason “Late & lost” (29 when last counted)");
      await button(page, "Cancel").click();
      await queue.sender.sendMessages({ body: { n: 60 } });
      const latecomer = (await receive(queue.receiver, 3)).at(-1);
      await queue.receiver.deadLetterMessage(latecomer, {
        deadLetterReason: reasons[0],
        deadLetterErrorDescription: "",
      });
      await pressAndConfirm(page, "Purge all", "Purge");
      await shown(page, "Purged 29 dead letters.");
    });
    const rude = times(30, (n) => 2 * n + 1).filter((n) => n !== 53);
    assert.deepEqual(await numbersIn(deadLetterReceiver(queue)), [...rude, 60]);
  });

  it("can be worked with the keyboard alone", async () => {
    const queue = await queueWithLetters(server, [{ body: "first" }, { body: "second" }]);
    await withPage({}, async (page) => {
      const { keyboard } = page;
      const untilFocused = (locator) => locator.and(page.locator(":focus")).waitFor();
      await untilFocused(page.getByRole("main"));
      await keyboard.type("gl");
      await page.getByRole("searchbox").waitFor();
      await keyboard.type(`/${queue.name}`);
      await page.waitForURL(new RegExp(`search=${queue.name}$`));
      await eventuallyEqual(async () => (await column(page, "Entities", "Name"))[0], queue.name);
      await keyboard.press("Tab");
      await keyboard.type("j\n");
      await link(page, "2").waitFor();
      await keyboard.press("j");
      await keyboard.press("ArrowDown");
      await keyboard.press("x");
      await button(page, "Purge 1").waitFor();

      await keyboard.press("Enter");
      await shown(page.getByRole("dialog"), "second");
      await keyboard.press("Escape");
      await untilFocused(link(page, "2"));

      await keyboard.press("Enter");
      await button(page, "Correct").press("Enter");
      await untilFocused(textbox(page, "Body"));
      await keyboard.press("Control+a");
      await keyboard.type('"mended"');
      await keyboard.press("Escape");
      await untilFocused(
        button(page.getByRole("dialog", { name: "Discard your edits?" }), "Cancel"),
      );
      await keyboard.press("Enter");
      await untilFocused(textbox(page, "Body"));
      await keyboard.press("Control+Enter");
      assert.deepEqual(bodies(await receive(queue.receiver, 1)), ["mended"]);
    });
  });

  it("shows markup in a message as text", async () => {
    const markup = (place) => `<img src=x onerror=alert(1)><b>${place}</b>`;
    const fields = ["body", "messageId", "subject"];
    const message = Object.fromEntries(fields.map((field) => [field, markup(field)]));
    const applicationProperties = { [markup("name")]: markup("value"), why: markup("reason") };
    const { name } = await queueWithLetters(server, [{ ...message, applicationProperties }]);
    await withPage({}, async (page) => {
      await page.goto(pageAddress(server, "dead-letters", { entity: name }));
      await page.getByRole("link", { name: markup("reason") }).click();
      await page.getByRole("cell", { name: markup("body") }).click();
      for (const place of [...fields, "reason", "name", "value"]) {
        await shown(page.getByRole("dialog"), markup(place));
      }
      await button(page, "Correct").click();
      await textbox(page, "Body").waitFor();
      assert.equal(await page.locator("main img, main b").count(), 0);
    });
  });
}
