// The markers and records that stay in items without the relay, and what enabling it does to them.
import assert from "node:assert/strict";
import { it } from "node:test";
import { uniqueName } from "../support/names.js";
import { describeWithServer } from "../support/server.js";
import { updateQueue } from "../support/servicebus.js";
import { KIB } from "../support/sizes.js";
import { eventually, eventuallyEqual } from "../support/waiting.js";
import { names, newQueue, newTarget, setRelay, Stage } from "./stage.js";
import { append, begin, create, HOLD, patch, send, WORK_ID, write } from "./steps.js";

const CONCURRENTLY = { concurrency: 6 };

function defineLedgers(server) {
  const HOUR_SECONDS = 3600;
  const AGE_FIRST_MARKER = { op: "incr", path: "/$inbox/times/0", value: -2 * HOUR_SECONDS };
  const tallyOf = (stage) => stage.container.item("tally", "p");

  // Its target is made only afterwards, so the input is settled and its message is left unsent.
  async function leaveUnsent() {
    const stage = await Stage.open(server, { target: uniqueName("late") });
    const worker = await stage.start();
    await stage.send(stage.tally("early"));
    await stage.untilSettled();
    await worker.stop();
    assert.match(worker.warnings, /a message stays in the item 'tally'/);
    await newQueue(server, {}, stage.target);
    return stage;
  }

  for (const enablesRelay of [false, true]) {
    it(`sweeps up unsent messages${enablesRelay ? ", with the relay on" : ""}`, async () => {
      const stage = await leaveUnsent();
      await tallyOf(stage).patch([AGE_FIRST_MARKER]);
      if (enablesRelay) {
        await setRelay(server, stage.container, stage.target);
      }
      await stage.start();
      await eventually("a clear item", async () => !(await tallyOf(stage).read()).resource.$outbox);
      await stage.assertOnceEach(["early"]);
    });
  }

  it("sends what an item holds before deleting it", async () => {
    const stage = await leaveUnsent();
    await stage.start();
    await stage.send({ messageId: "x", body: [begin("p"), write("delete", { id: "tally" })] });
    await stage.untilSettled();
    assert.deepEqual([await stage.effects(), await stage.told()], [[], ["early"]]);
  });

  it("patches and rewrites items that are from before the relay", async () => {
    for (const step of [patch("later", "tally"), append("later", "tally", "p")]) {
      const stage = await leaveUnsent();
      await setRelay(server, stage.container, stage.target);
      await stage.start();
      const body = [begin("p"), create("early", "new", "p"), step, send("later", stage.target)];
      await stage.send({ messageId: "later", body });
      await stage.untilSettled();
      await stage.untilRelayed();
      assert.deepEqual((await tallyOf(stage).read()).resource.inputs, ["early", "later"]);
      assert.deepEqual(await stage.told(), ["early", "later"]);
    }
  });

  it("forgets a message after marker_seconds, and keeps no records", async () => {
    const stage = await Stage.open(server);
    await stage.start({ threads: 1, markerSeconds: HOUR_SECONDS });
    await stage.send([stage.tally("old"), stage.tally("recent")]);
    await stage.untilSettled();
    await tallyOf(stage).patch([AGE_FIRST_MARKER]);
    await stage.send(stage.tally("new"));
    await stage.untilSettled();
    const { $inbox, $outbox } = (await tallyOf(stage).read()).resource;
    assert.deepEqual([$inbox.ids.length, $outbox], [2, undefined]);
  });

  it("says so when it is the markers that make an item too big", async () => {
    const stage = await Stage.open(server);
    const count = 40_000;
    const now = Math.floor(Date.now() / 1000);
    const $inbox = { ids: Array(count).fill(WORK_ID), times: Array(count).fill(now) };
    await stage.container.items.create({ id: "tally", pk: "p", $inbox });
    await stage.start();
    const json = { id: "tally", pk: "p", padding: "x".repeat(200 * KIB) };
    await stage.send({ messageId: "x", body: [begin("p"), write("upsert", { json })] });
    await stage.untilSettled();
    const [letter] = await stage.deadLetters();
    assert.match(letter.deadLetterErrorDescription, /remembers 40001 messages.*marker_seconds/);
  });
}

function defineSwitching(server) {
  for (const hadRelay of [false, true]) {
    const change = hadRelay ? "disabled" : "enabled";
    const switchOver = ({ container, target }) =>
      setRelay(server, container, ...(hadRelay ? [] : [target]));
    const open = async () =>
      Stage.open(server, { hasRelay: hadRelay, target: await newTarget(server, false) });

    it(`loses nothing when the outbox is ${change} under a handler`, async () => {
      const stage = await open();
      const worker = await stage.start();
      await stage.send(stage.tally("before"));
      await stage.untilSettled();
      await stage.send(stage.tally("during", HOLD));
      await worker.until("held");
      await switchOver(stage);
      worker.tell("release");
      await stage.send(stage.tally("after"));
      await stage.assertOnceEach(["before", "during", "after"]);
      await stage.send([stage.tally("during"), stage.tally("after")]);
      await stage.assertOnceEach(["before", "during", "after"]);
    });

    it(`loses nothing when the outbox is ${change} just after a commit`, async () => {
      const stage = await open();
      await updateQueue(server, stage.target, { status: "SendDisabled" });
      await stage.start();
      await stage.send(stage.tally("during"));
      await eventuallyEqual(() => stage.effects(), ["during"]);
      await switchOver(stage);
      await updateQueue(server, stage.target, { status: "Active" });
      await stage.assertOnceEach(["during"]);
      assert.deepEqual(await stage.deadLetters(), []);
    });

    it(`loses nothing when the outbox is ${change} under load`, async () => {
      const stage = await open();
      const inputs = names(40);
      await stage.send(inputs.map((input) => stage.tally(input)));
      await (await stage.start()).until("run", 10);
      await switchOver(stage);
      await stage.assertOnceEach(inputs);
    });
  }
}

function defineAll(server) {
  defineLedgers(server);
  defineSwitching(server);
}

describeWithServer("a processor without the relay", defineAll, CONCURRENTLY);
