// What becomes of the work that a handler stages.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { describeWithServer } from "../support/server.js";
import { openTopic } from "../support/servicebus.js";
import { eventually } from "../support/waiting.js";
import { itemsOf, messagesIn, MODES, names, newContainer, newTarget, Stage } from "./stage.js";
import { append, begin, create, HOLD, patch, send, WORK_ID, write } from "./steps.js";

const CONCURRENTLY = { concurrency: 6 };
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

function defineEffects(server, hasRelay) {
  const open = (options) => Stage.open(server, { hasRelay, ...options });

  it("loses no update when many threads of two workers contend for an item", async () => {
    const stage = await open();
    const inputs = names(60);
    await Promise.all([stage.start(), stage.start()]);
    await stage.send(inputs.map((input) => stage.tally(input)));
    await stage.assertOnceEach(inputs);
  });

  it("runs the handler again if what it read has been changed or made since", async () => {
    for (const before of [[], [{ id: "tally", pk: "p", inputs: [] }]]) {
      const stage = await open();
      await Promise.all(before.map((item) => stage.container.items.create(item)));
      const worker = await stage.start({ maxAttempts: 1 });
      await stage.send(stage.tally("slow", HOLD));
      await worker.until("held");
      await stage.container.items.upsert({ id: "tally", pk: "p", inputs: ["between"] });
      worker.tell("release");
      await stage.untilSettled();
      assert.deepEqual(await stage.effects(), ["between", "slow"]);
    }
  });

  it("handles a message id once, however many copies come at once or later", async () => {
    const stage = await open();
    const worker = await stage.start();
    await stage.send(Array(6).fill(stage.tally("twin", HOLD)));
    await worker.until("held", 2);
    worker.tell("release");
    await stage.untilSettled();
    await stage.send([stage.tally("other"), stage.tally("twin")]);
    await stage.assertOnceEach(["twin", "other"]);
    await worker.untilCounts({ handled: 2, repeated: 6, deadLettered: 0 });
  });

  it("finds a copy's work that was committed after this one began", async () => {
    const stage = await open();
    await stage.container.items.create({ id: "tally", pk: "p", inputs: [] });
    const worker = await stage.start();
    // The two stand for a handler that numbers its new item by what it reads.
    const invoice = (id, ...first) => ({
      messageId: "twin",
      body: [
        begin("p"),
        ...first,
        append("twin", "tally", "p"),
        create("twin", id, "p"),
        send("twin", stage.target),
      ],
    });
    await stage.send(invoice("second", HOLD));
    await worker.until("held");
    await stage.send(invoice("first"));
    await worker.untilCounts({ handled: 1 });
    worker.tell("release");
    await stage.assertOnceEach(["twin"], 2);
  });

  it("remembers a message after later ones have replaced its item", async () => {
    const stage = await open();
    await stage.start({ threads: 1 });
    const replacing = (input) => ({
      messageId: input,
      body: [begin("p"), write("upsert", { json: { id: "last", pk: "p", inputs: [input] } })],
    });
    await stage.send(["first", "second", "first"].map(replacing));
    await stage.untilSettled();
    assert.deepEqual(await stage.effects(), ["second"]);
  });

  it("settles a message whose handler fails on seeing its own earlier work", async () => {
    const stage = await open();
    const worker = await stage.start({ threads: 1, maxAttempts: 1 });
    const messages = ["invalid", "failed"].map((code) => ({
      messageId: code,
      body: [
        begin("p"),
        { do: "absent", id: code, code },
        create(code, code, "p"),
        send(code, stage.target),
      ],
    }));
    await stage.send([...messages, ...messages]);
    await stage.assertOnceEach(["invalid", "failed"]);
    await worker.untilCounts({ handled: 2, repeated: 2, deadLettered: 0 });
  });

  it("gives the same ids on every delivery, and others to each message and name", async () => {
    const target = await newTarget(server, true);
    const body = [begin("p"), create("x", WORK_ID, "p"), send("x", target), send("x", target)];
    const workIds = [];
    for (const [name, messageId] of [
      ["billing", "one"],
      ["billing", "one"],
      ["billing", "two"],
      ["shipping", "one"],
    ]) {
      const stage = await open({ target });
      await stage.start({ name });
      await stage.send({ messageId, body });
      await stage.untilSettled();
      await stage.untilRelayed();
      workIds.push((await itemsOf(stage.container))[0].id);
    }
    workIds.forEach((id) => assert.match(id, UUID));
    assert.equal(workIds[0], workIds[1]);
    assert.equal(new Set(workIds).size, 3);
    const ids = (await messagesIn(server, target)).map(({ messageId }) => messageId);
    assert.deepEqual(ids.slice(0, 2), ids.slice(2, 4));
    assert.deepEqual([ids.length, new Set(ids).size], [8, 6]);
  });

  it("lets two subscriptions each have their effect on one partition", async () => {
    const stage = await open();
    const topic = await openTopic(server, { left: {}, right: {} });
    const paths = ["left", "right"].map((name) => `${topic.name}/Subscriptions/${name}`);
    const workers = await Promise.all(paths.map((entity) => stage.start({ entity })));
    await topic.sender.sendMessages(stage.tally("news"));
    await Promise.all(workers.map((worker) => worker.untilCounts({ handled: 1 })));
    await stage.assertOnceEach(["news", "news"]);
  });

  it("handles a message once between processors of one name", async () => {
    const first = await open();
    const second = await Stage.open(server, { target: first.target });
    for (const stage of [first, second]) {
      await stage.start({ name: "shared", containers: [first.container] });
      await stage.send(first.tally("news"));
      await stage.untilSettled();
    }
    await first.assertOnceEach(["news"]);
  });

  it("passes on a message's body, properties, session and partition key", async () => {
    const stage = await open({ target: await newTarget(server, hasRelay) });
    const properties = { text: 'a "b"', whole: 7, part: 0.5, flag: true, nothing: null };
    const json = { name: "Zoë \u{1f6a2}", list: [1, null] };
    const outgoing = { json, properties, sessionId: "s", partitionKey: "s" };
    await stage.start();
    await stage.send({
      body: [begin(7), create("x", "x", 7), send("x", stage.target, outgoing)],
      messageId: "x",
    });
    const message = await eventually("it", async () => (await messagesIn(server, stage.target))[0]);
    const { body, applicationProperties, sessionId, partitionKey, contentType } = message;
    assert.deepEqual(
      { json: body, properties: applicationProperties, sessionId, partitionKey },
      outgoing,
    );
    assert.equal(contentType, "application/json");
  });

  it("commits a patch, a replacement or a delete once", async () => {
    const stage = await open();
    for (const id of ["patched", "replaced", "deleted", "deleted alone"]) {
      await stage.container.items.create({ id, pk: "p", inputs: [] });
    }
    const writes = {
      patching: [patch("patching", "patched")],
      replacing: [write("replace", { json: { id: "replaced", pk: "p", inputs: ["replacing"] } })],
      moving: [write("delete", { id: "deleted" }), create("moving", "moved", "p")],
    };
    const messages = Object.entries(writes).map(([input, steps]) => ({
      messageId: input,
      body: [begin("p"), ...steps, send(input, stage.target)],
    }));
    messages.push({
      messageId: "deleting",
      body: [begin("p"), write("delete", { id: "deleted alone" })],
    });
    await stage.start({ threads: 1 });
    await stage.send([...messages, ...messages]);
    await stage.assertOnceEach(Object.keys(writes));
    const ids = (await itemsOf(stage.container)).map(({ id }) => id);
    assert.deepEqual(ids.sort(), ["moved", "patched", "replaced"]);
    assert.deepEqual(await stage.deadLetters(), []);
  });

  it("settles a message whose handler stages nothing", async () => {
    const stage = await open();
    const worker = await stage.start();
    await stage.send([
      { body: [], messageId: "a" },
      { body: [begin("p")], messageId: "b" },
    ]);
    await stage.assertOnceEach([]);
    await worker.untilCounts({ handled: 2, deadLettered: 0 });
  });

  it("tells apart messages that have no id", async () => {
    const stage = await open();
    await stage.start();
    const inputs = names(3);
    await stage.send(inputs.map((input) => ({ body: stage.tally(input).body })));
    await stage.assertOnceEach(inputs);
  });
}

function defineMisuse(server, hasRelay) {
  const item = create("x", "x", "p");
  const MISUSES = {
    "a read before begin": [() => [append("x", "x", "p")], /hf_work_begin/],
    "a write before begin": [() => [item], /hf_work_begin/],
    "a second begin": [() => [begin("p"), begin("q")], /hf_work_begin.*once/],
    "a container that was not listed": [() => [begin("p", 1)], /containers/],
    "a staged read": [() => [begin("p"), write("read", { id: "x" })], /read/],
    "two writes of one id": [() => [begin("p"), item, patch("x", "x")], /twice/],
    "an item that is not JSON": [() => [begin("p"), write("create", { json: "{" })], /JSON/],
    "an item without an id": [() => [begin("p"), write("create", { json: { pk: "p" } })], /id/],
    "an item of another partition": [() => [begin("q"), item], /partition ?key/i],
    "a patch without an id": [() => [begin("p"), patch("x")], /id/],
    "a message without a write": [(to) => [begin("p"), send("x", to)], /write/],
    "a message without a target": [() => [begin("p"), item, send("x")], /entity/],
    "a message that is not JSON": [
      (to) => [begin("p"), item, send("x", to, { json: "{" })],
      /JSON/,
    ],
    "a property that is JSON": [
      (to) => [begin("p"), item, send("x", to, { properties: { list: [] } })],
      /propert/,
    ],
  };

  it("makes dead letters of work that is misused, which name the cause", async () => {
    const stage = await Stage.open(server, { hasRelay });
    const containers = [stage.container, await newContainer(server)];
    await stage.start({ containers, unlistedContainers: 1 });
    const cases = Object.entries(MISUSES);
    await stage.send(
      cases.map(([messageId, [steps]]) => ({ messageId, body: steps(stage.target) })),
    );
    await stage.assertOnceEach([]);
    const letters = await stage.deadLetters();
    assert.equal(letters.length, cases.length);
    for (const { messageId, deadLetterErrorDescription } of letters) {
      assert.match(
        deadLetterErrorDescription,
        MISUSES[messageId][1],
        `${messageId}: ${deadLetterErrorDescription}`,
      );
    }
  });
}

function defineAll(server) {
  for (const { title, hasRelay } of MODES) {
    describe(title, CONCURRENTLY, () => {
      defineEffects(server, hasRelay);
      defineMisuse(server, hasRelay);
    });
  }
}

describeWithServer("a processor's work", defineAll, CONCURRENTLY);
