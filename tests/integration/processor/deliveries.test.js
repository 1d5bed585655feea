// How a processor takes and settles messages: locks, sessions, failures, starting and stopping.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { describeWithServer } from "../support/server.js";
import { sleep } from "../support/waiting.js";
import { launchWorker } from "./programs.js";
import { itemsOf, names, Stage } from "./stage.js";
import { append, begin, fail, HOLD, send } from "./steps.js";

const CONCURRENTLY = { concurrency: 6 };

function defineOutcomes(server, isHub) {
  const open = (options) => Stage.open(server, { hasRelay: true, isHub, ...options });
  const runsOf = (worker, id) => worker.events("run").filter((run) => run.id === id).length;

  it("makes dead letters of poison, with the reason and the body, and goes on", async () => {
    const stage = await open();
    const worker = await stage.start({ maxAttempts: 3 });
    const poison = [
      { messageId: "garbled", body: "not a script", applicationProperties: { origin: "till" } },
      stage.tally("huge", fail("too big", "it weighs a ton")),
      stage.tally("stubborn", fail("failed", "no such customer")),
    ];
    await stage.send([...poison, stage.tally("sound")]);
    await stage.assertOnceEach(["sound"]);
    await worker.untilCounts({ handled: 1, deadLettered: 3 });

    const letters = await stage.deadLetters();
    const found = poison.map(({ messageId }) =>
      letters.find((each) => each.messageId === messageId),
    );
    assert.deepEqual(
      found.map(({ body }) => JSON.stringify(body)),
      poison.map(({ body }) => JSON.stringify(body)),
    );
    assert.deepEqual(
      found.map((letter) => [letter.deadLetterReason, letter.deadLetterErrorDescription]),
      [
        ["InvalidMessage", "the body is not a script"],
        ["InvalidMessage", "it weighs a ton"],
        ["MaxAttemptsExceeded", "no such customer"],
      ],
    );
    assert.equal(found[0].applicationProperties.origin, "till");
    assert.deepEqual(
      poison.map(({ messageId }) => runsOf(worker, messageId)),
      [1, 1, 3],
    );
  });

  it("tries again after a failure, and beyond max_attempts if it may pass", async () => {
    const failures = { failed: 1, throttled: 3, unavailable: 3, uncertain: 3, denied: 3 };
    const outlast = async ([code, times]) => {
      const stage = await open();
      const worker = await stage.start({ maxAttempts: 2 });
      await stage.send(stage.tally("patient", fail(code, "not now", times)));
      await stage.assertOnceEach(["patient"]);
      await worker.untilCounts({ handled: 1, retried: times, deadLettered: 0 });
    };
    await Promise.all(Object.entries(failures).map(outlast));
  });

  it("finishes the handlers that are running when it is stopped", async () => {
    const stage = await open();
    const worker = await stage.start({ stream: { checkpointMs: 600_000 } });
    await stage.send(stage.tally("last", HOLD));
    await worker.until("held");
    await worker.ask("stop", "stopping");
    await worker.stop();
    assert.ok(await stage.isSettled());
    await stage.assertOnceEach(["last"]);
  });

  it("stops while a message is being tried again, and leaves it to the next", async () => {
    const stage = await open({ source: isHub ? {} : { MaxDeliveryCount: 100 } });
    const worker = await stage.start();
    await stage.send(stage.tally("left", fail("unavailable", "not here")));
    await worker.until("run", 2);
    await worker.stop();
    assert.equal(await stage.isSettled(), false);
    assert.deepEqual(await stage.deadLetters(), []);
    await (await stage.start()).until("run");
  });
}

function defineLocks(server) {
  const SHORT_LOCK = { LockDuration: "PT4S" };
  const LONGER_THAN_THE_LOCK_MS = 5000;

  for (const usesSessions of [false, true]) {
    it(`renews a ${usesSessions ? "session" : "message"}'s lock for a slow handler`, async () => {
      const source = { ...SHORT_LOCK, RequiresSession: usesSessions };
      const stage = await Stage.open(server, { hasRelay: true, source });
      const worker = await stage.start({ usesSessions });
      await stage.send({ ...stage.tally("slow", HOLD), sessionId: "s" });
      await worker.until("held");
      await sleep(LONGER_THAN_THE_LOCK_MS);
      worker.tell("release");
      await stage.assertOnceEach(["slow"]);
      assert.deepEqual(
        worker.events("run").map(({ deliveryCount }) => deliveryCount),
        [1],
      );
    });
  }

  it("keeps each session's order, through failures and with fewer threads", async () => {
    const stage = await Stage.open(server, { hasRelay: true, source: { RequiresSession: true } });
    const sessions = names(5, "session");
    for (const sessionId of sessions) {
      const messages = names(10, sessionId).map((input, i) => {
        const steps = [
          begin(sessionId),
          append(input, sessionId, sessionId),
          send(input, stage.target),
        ];
        const stumble = i === 2 ? [fail("failed", "not yet", 3)] : [];
        return { messageId: input, sessionId, body: [...steps, ...stumble] };
      });
      await stage.send(messages);
    }
    await stage.start({ usesSessions: true, threads: 3 });
    await stage.assertOnceEach(sessions.flatMap((session) => names(10, session)));
    const told = await stage.told();
    for (const { id, inputs } of await itemsOf(stage.container)) {
      assert.deepEqual(inputs, names(10, id));
      assert.deepEqual(
        told.filter((input) => input.startsWith(id)),
        inputs,
      );
    }
  });
}

function defineStarting(server) {
  it("refuses to start with options that cannot work, and names the cause", async () => {
    const queue = await Stage.open(server);
    const hub = await Stage.open(server, { isHub: true });
    const sessions = await Stage.open(server, { source: { RequiresSession: true } });
    const refusals = [
      [queue.settings({ lacksHandler: true }), "invalid", /handler/],
      [queue.settings({ entity: undefined }), "invalid", /entity/],
      [queue.settings({ entity: "missing" }), "not found", /missing/],
      [queue.settings({ usesSessions: true }), "invalid", /session/i],
      [sessions.settings(), "invalid", /session/i],
      [queue.settings({ entity: hub.entity }), "invalid", /hub|consumer group/i],
      [hub.settings({ entity: "missing" }), "not found", /missing/],
      [hub.settings({ usesSessions: true }), "invalid", /session/],
      [hub.settings({ blobs: undefined }), "invalid", /blob connection string/],
      [hub.settings({ stream: { consumerGroup: "missing" } }), "not found", /missing/],
    ];
    for (const [settings, code, cause] of refusals) {
      const worker = launchWorker(server, settings);
      const outcome = await worker.until("start");
      assert.equal(outcome.code, code, outcome.message ?? `it started, despite ${cause}`);
      assert.match(outcome.message, cause);
      await worker.stop();
    }
  });
}

function defineAll(server) {
  defineLocks(server);
  describe("of a queue", CONCURRENTLY, () => defineOutcomes(server, false));
  describe("of a hub", CONCURRENTLY, () => defineOutcomes(server, true));
  defineStarting(server);
}

describeWithServer("a processor", defineAll, CONCURRENTLY);
