// Messaging units that rise and fall. The rule itself has a unit test.
import assert from "node:assert/strict";
import { it } from "node:test";
import { jsonOf } from "../support/commands.js";
import { serviceBusClient } from "../support/servicebus.js";
import { startWithSettings } from "../support/settings.js";
import { eventually } from "../support/waiting.js";

const BODY = Buffer.alloc(200_000);

it("messaging units rise under load, and fall once it has ended", async (t) => {
  const { server } = await startWithSettings(t, {
    Queues: [{ Name: "q" }],
    MessagingUnits: 1,
    MaximumMessagingUnits: 2,
    Autoscale: {
      Cpu: { LowPercent: 9, HighPercent: 20 },
      Memory: { LowPercent: 49, HighPercent: 99 },
      Window: "PT0.2S",
      FallAfter: "PT0.4S",
    },
  });
  const sender = serviceBusClient(server).createSender("q");
  await eventually("the units to rise", async () => {
    await sender.sendMessages([{ body: BODY }]);
    return /'default' goes from 1 to 2 messaging units/.test(server.stderr);
  });
  await eventually("the units to fall", () => /goes from 2 to 1/.test(server.stderr));
  const space = await eventually("them to stay down", async () => {
    const [listed] = await jsonOf(server, "namespaces");
    return listed.messagingUnits === 1 && listed;
  });
  assert.deepEqual([space.minimumMessagingUnits, space.maximumMessagingUnits], [1, 2]);
});

it("messaging units rise on memory alone", async (t) => {
  // Each unit stands for a millionth of the machine's memory.
  const { server } = await startWithSettings(t, {
    MessagingUnits: 1,
    MaximumMessagingUnits: 1_000_000,
    Autoscale: { Window: "PT0.1S", FallAfter: "P1D" },
  });
  await eventually("the memory to raise them", async () => {
    const [{ messagingUnits }] = await jsonOf(server, "namespaces");
    return messagingUnits >= 4;
  });
});
