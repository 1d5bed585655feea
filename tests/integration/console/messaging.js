// Queues, topics and hubs.
import assert from "node:assert/strict";
import { it } from "node:test";
import { button, column, link, pageAddress, shown, textbox } from "../support/console.js";
import { openHub } from "../support/events.js";
import { bodies, numbered, openTopic, receive } from "../support/servicebus.js";
import { eventuallyEqual } from "../support/waiting.js";

export function defineMessaging(server, withPage) {
  it("sends to a topic, and peeks at a subscription without taking the message", async () => {
    const { name, receivers } = await openTopic(server, { billing: {} });
    const body = { order: "A-1", note: `${"long ".repeat(2000)}end of the note` };
    await withPage({ refusals: [404] }, async (page) => {
      await link(page, "Messaging").click();
      await page.getByRole("searchbox").fill(name);
      await eventuallyEqual(() => column(page, "Entities", "Kind"), ["Topic", "Subscription"]);
      await link(page, name).click();
      await button(page, "Send a message").click();
      await textbox(page, "Body").fill(JSON.stringify(body));
      await textbox(page, "Properties").fill('{"serial": 9007199254740993, "rush": true}');
      await textbox(page, "Subject").fill("placed");
      await button(page, "Send").click();

      await eventuallyEqual(() => column(page, "Entities", "Active"), ["1"]);
      await link(page, `${name}/Subscriptions/billing`).click();
      await link(page, "1").click();
      await shown(page.getByRole("dialog"), "end of the note");
      await shown(page.getByRole("dialog"), "9007199254740993");
    });
    const [message] = await receive(receivers.billing, 1);
    assert.deepEqual(bodies([message]), [body]);
    assert.deepEqual(
      [message.subject, message.applicationProperties.rush, message.deliveryCount],
      ["placed", true, 0],
    );
  });

  it("shows a hub's newest events and its consumers' lag", async () => {
    const { hub, producer } = await openHub(server, { PartitionCount: 2 });
    await producer.sendBatch(numbered(70), { partitionId: "1" });
    await withPage({ refusals: [404] }, async (page) => {
      await page.goto(pageAddress(server, "messaging", { entity: hub }));
      await shown(page, "No events");
      await page.getByLabel("Partition", { exact: true }).selectOption("1");
      await button(page, "Newest").click();
      await eventuallyEqual(async () => (await column(page, "Events", "Body")).at(-1), "69");

      await link(page, "$Default").click();
      await eventuallyEqual(() => column(page, "Consumer lag", "Events behind"), ["0", "70"]);
    });
  });
}
