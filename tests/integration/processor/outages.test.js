// A processor outlasts what goes away around it, and blames no message for that.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { always, Region } from "../support/regions.js";
import { eventually } from "../support/waiting.js";
import { disconnect, MODES, Stage } from "./stage.js";
import { HOLD } from "./steps.js";

// With these, any failure that counted against a message would soon make a dead letter of it.
const UNFORGIVING = { maxAttempts: 1, patienceMs: 1 };
const ONE_DELIVERY = { MaxDeliveryCount: 1 };

function inject(fault) {
  return {
    begin: (region) => region.drill("inject", always(fault)),
    end: (region) => region.drill("heal"),
  };
}

const OUTAGES = {
  "the database is unavailable": inject(503),
  "the database throttles": inject(429),
  "the server is down": {
    begin: (region) => disconnect(region).then(() => region.kill()),
    end: (region) => region.start(),
  },
};

async function holdAnInput(region, hasRelay, isHub) {
  const stage = await Stage.open(region, { hasRelay, isHub, source: isHub ? {} : ONE_DELIVERY });
  const worker = await stage.start(UNFORGIVING);
  await stage.send(stage.tally("during", HOLD));
  await worker.until("held");
  return { stage, worker };
}

describe("a processor makes no dead letter", { concurrency: true }, () => {
  for (const [title, outage] of Object.entries(OUTAGES)) {
    it(`while ${title}`, async (t) => {
      const region = new Region("only");
      t.after(() => region.close());
      await region.start();
      const trials = await Promise.all(
        MODES.flatMap(({ hasRelay }) =>
          [false, true].map((isHub) => holdAnInput(region, hasRelay, isHub)),
        ),
      );

      await outage.begin(region);
      trials.forEach(({ worker }) => worker.tell("release"));
      for (const { worker } of trials) {
        await eventually("retries", async () => (await worker.ask("count", "counts")).retried >= 3);
      }
      await outage.end(region);

      for (const { stage } of trials) {
        await stage.send(stage.tally("after"));
        await stage.assertOnceEach(["during", "after"]);
        assert.deepEqual(await stage.deadLetters(), []);
      }
    });
  }
});
