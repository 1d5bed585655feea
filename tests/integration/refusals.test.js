// What Holdfast lacks is refused by name. Silently ignoring it would pass for success.
import assert from "node:assert/strict";
import { it } from "node:test";
import { describeWithServer } from "./support/server.js";
import { createQueue } from "./support/servicebus.js";
import { Wire } from "./support/wire.js";

// Each gets a connection and the name of a queue.
const AMQP_FEATURES = {
  "distributed transactions": async (wire) => (await wire.coordinator()).declare(Buffer.from("id")),
  "the filter 'jms-selector'": (wire, queue) =>
    wire.receiver(queue, { filter: { "jms-selector": "a = 1" } }),
  "the management operation 'com.microsoft:unheard-of'": async (wire, queue) =>
    (await wire.management(queue)).request("unheard-of", {}),
};

function naming(feature) {
  return { message: new RegExp(`does not support .*${feature}`) };
}

describeWithServer("refusals by name", (server) => {
  for (const [feature, attempt] of Object.entries(AMQP_FEATURES)) {
    it(feature, async () => {
      const refusal = { ...naming(feature), condition: "amqp:not-implemented" };
      await assert.rejects(attempt(await Wire.open(server), await createQueue(server)), refusal);
    });
  }
});
