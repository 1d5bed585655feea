// Transactions, in the frames that the .NET and Java SDKs send. Proton's are in python/.
import assert from "node:assert/strict";
import { it } from "node:test";
import rhea from "rhea";
import { composite } from "../support/amqp.js";
import { describeOnEachEngine } from "../support/server.js";
import {
  administrationClient,
  bodiesIn,
  createQueue,
  messageCounts,
  numbered,
  openTopic,
  sasToken,
  updateQueue,
} from "../support/servicebus.js";
import { fromNow, HOUR_MS } from "../support/times.js";
import { lockTokens, sequenceNumbers, toSchedule, transactional, Wire } from "../support/wire.js";

const MAX_MESSAGES = 100;
const ACCEPTED = composite("accepted");
const UNKNOWN_ID = { condition: "amqp:transaction:unknown-id" };

/** A locked message in the queue `input`, a sender to `output`, and an open transaction. */
async function begin(server, settings = {}) {
  const [input, output] = [await createQueue(server, settings), await createQueue(server)];
  const wire = await Wire.open(server);
  const inputSender = await wire.sender(input);
  await inputSender.send({ body: "request", group_id: "a" });
  const receiver = await (settings.requiresSession
    ? wire.sessionReceiver(input, "a")
    : wire.receiver(input));
  const sender = await wire.sender(output);
  const coordinator = await wire.coordinator();
  const transaction = await coordinator.declare();
  const delivery = await receiver.receive();
  const contents = async () => [await bodiesIn(server, input), await bodiesIn(server, output)];
  return {
    input,
    output,
    wire,
    inputSender,
    receiver,
    sender,
    coordinator,
    transaction,
    delivery,
    contents,
  };
}

/** The same, with the message completed and a reply sent in the transaction. */
async function beginWithReply(server, settings) {
  const work = await begin(server, settings);
  const { receiver, sender, delivery, transaction } = work;
  await receiver.settle(delivery, transactional(transaction, ACCEPTED));
  await sender.send({ body: "reply" }, { transaction });
  return work;
}

const UNTOUCHED = [["request"], []];
const REPLIED = [[], ["reply"]];

function defineCommitTests(server) {
  it("nothing shows before the commit, and all of it after", async () => {
    const { coordinator, transaction, contents } = await beginWithReply(server);
    assert.deepEqual(await contents(), UNTOUCHED);
    await coordinator.commit(transaction);
    assert.deepEqual(await contents(), REPLIED);
  });

  it("answers name the transaction, and a delivery is settled with the commit", async () => {
    const { receiver, sender, coordinator, transaction, delivery } = await begin(server);
    const state = { kind: "transactional", transaction, outcome: { kind: "accepted" } };
    const gist = (disposition) => [disposition.settled, disposition.state];
    assert.deepEqual(gist(await sender.send({ body: 1 }, { transaction })), [true, state]);
    const confirmation = await receiver.settle(delivery, transactional(transaction, ACCEPTED));
    assert.deepEqual(gist(confirmation), [false, state]);
    await coordinator.commit(transaction);
    assert.deepEqual(gist(await receiver.dispositionOf(delivery.id)), [true, state]);
  });

  it("a client may settle the delivery itself, or close its links, before the commit", async () => {
    const { receiver, sender, coordinator, transaction, delivery, contents } =
      await beginWithReply(server);
    receiver.dispose(delivery, transactional(transaction, ACCEPTED), { settled: true });
    await Promise.all([receiver.close(), sender.close()]);
    await coordinator.commit(transaction);
    assert.deepEqual(await contents(), REPLIED);
  });

  it("a commit waits for changes that were sent before it and not yet answered", async () => {
    const { wire, receiver, sender, coordinator, transaction, delivery, contents } =
      await begin(server);
    await wire.together(() => {
      receiver.dispose(delivery, transactional(transaction, ACCEPTED), { settled: true });
      sender.transfer({ body: "reply" }, { transaction, settled: true });
      return coordinator.commit(transaction);
    });
    assert.deepEqual(await contents(), REPLIED);
  });

  it("abandoning, deferring and dead-lettering wait for the commit too", async () => {
    const { input, inputSender, receiver, coordinator, transaction, delivery } =
      await begin(server);
    await inputSender.send({ body: "deferred" });
    await inputSender.send({ body: "dead" });
    const outcomes = [
      [delivery, "modified", []],
      [await receiver.receive(), "modified", [false, true]],
      [await receiver.receive(), "rejected", []],
    ];
    for (const [each, kind, fields] of outcomes) {
      const { state } = await receiver.settle(
        each,
        transactional(transaction, composite(kind, fields)),
      );
      assert.deepEqual([state.outcome.kind, state.outcome.error ?? null], [kind, null]);
    }
    assert.deepEqual(await messageCounts(server, input), { active: 3, deadLetters: 0 });

    await coordinator.commit(transaction);
    assert.deepEqual(await bodiesIn(server, `${input}/$DeadLetterQueue`), ["dead"]);
    const { message } = await receiver.receive();
    assert.deepEqual([message.body, message.delivery_count], ["request", 1]);
  });

  it("transactions on one connection are apart, and reach topics", async () => {
    const { name } = await openTopic(server, { a: {}, b: {} });
    const wire = await Wire.open(server);
    const [sender, coordinator] = [await wire.sender(name), await wire.coordinator()];
    const [kept, dropped] = [await coordinator.declare(), await coordinator.declare()];
    await sender.send({ body: "dropped" }, { transaction: dropped });
    await sender.send({ body: "kept" }, { transaction: kept });
    await sender.send({ body: "plain" });
    await coordinator.commit(kept);
    await coordinator.rollBack(dropped);
    for (const subscription of ["a", "b"]) {
      assert.deepEqual(await bodiesIn(server, `${name}/Subscriptions/${subscription}`), [
        "plain",
        "kept",
      ]);
    }
  });

  it("several may be declared before the first token, as .NET does", async () => {
    const name = await createQueue(server);
    const wire = await Wire.open(server, { anonymous: true });
    const coordinator = await wire.coordinator();
    const [empty, transaction] = [await coordinator.declare(), await coordinator.declare()];
    await coordinator.commit(empty);
    const request = { operation: "put-token", type: "jwt", name: `amqp://localhost/${name}` };
    await (await wire.node("$cbs")).exchange(request, sasToken(server));
    await (await wire.sender(name)).send({ body: "a" }, { transaction });
    await coordinator.commit(transaction);
    assert.deepEqual(await bodiesIn(server, name), ["a"]);
  });
}

function defineManagementTests(server) {
  for (const [ending, expected] of [
    ["commit", { bodies: ["new"], state: Buffer.from("done") }],
    ["rollBack", { bodies: ["request", "old"], state: null }],
  ]) {
    it(`management requests follow a ${ending}`, async () => {
      const { input, wire, coordinator, transaction, delivery } = await begin(server, {
        requiresSession: true,
      });
      const node = await wire.management(input);
      const session = { "session-id": "a" };
      const schedule = (body, options) =>
        node.request(
          "schedule-message",
          toSchedule(fromNow(HOUR_MS), { body, group_id: "a" }),
          options,
        );
      const old = (await schedule("old")).body["sequence-numbers"];

      await schedule("new", { transaction });
      for (const [operation, body] of Object.entries({
        "cancel-scheduled-message": sequenceNumbers(...old),
        "update-disposition": {
          ...session,
          ...lockTokens(delivery.token),
          "disposition-status": "completed",
        },
        "set-session-state": { ...session, "session-state": Buffer.from("done") },
      })) {
        await node.request(operation, body, { transaction });
      }
      await coordinator[ending](transaction);

      const state = (await node.request("get-session-state", session)).body["session-state"];
      assert.deepEqual({ bodies: await bodiesIn(server, input), state }, expected);
    });
  }

  it("the number that scheduling gives in a transaction holds after it", async () => {
    const { output, wire, sender, coordinator, transaction } = await begin(server);
    const node = await wire.management(output);
    const request = toSchedule(fromNow(HOUR_MS), { body: "scheduled" });
    const { body } = await node.request("schedule-message", request, { transaction });
    await sender.send({ body: "between" });
    await coordinator.commit(transaction);
    await node.request("cancel-scheduled-message", sequenceNumbers(...body["sequence-numbers"]));
    assert.deepEqual(await bodiesIn(server, output), ["between"]);
  });

  it("reads and renewals, which .NET sends with the transaction, act at once", async () => {
    const { input, wire, coordinator, transaction, delivery, contents } =
      await beginWithReply(server);
    const node = await wire.management(input);
    const ask = async (operation, body) =>
      (await node.request(operation, body, { transaction })).body;
    assert.equal((await ask("renew-lock", lockTokens(delivery.token))).expirations.length, 1);
    const peeked = await ask("peek-message", { "from-sequence-number": 1, "message-count": 1 });
    assert.equal(peeked.messages.length, 1);
    await assert.rejects(ask("get-session-state", { "session-id": "a" }), { statusCode: 410 });

    await coordinator.commit(transaction);
    assert.deepEqual(await contents(), REPLIED);
  });

  it("a batch delete, which no rollback could undo, is refused", async () => {
    const { input, wire, inputSender, transaction } = await begin(server);
    await inputSender.send({ body: "spared" });
    const request = { "message-count": 1, "enqueued-time-utc": fromNow(HOUR_MS) };
    const attempt = (await wire.management(input)).request("batch-delete-messages", request, {
      transaction,
    });
    await assert.rejects(attempt, { condition: "amqp:not-allowed" });
    assert.deepEqual(await bodiesIn(server, input), ["request", "spared"]);
  });
}

function defineFailureTests(server) {
  for (const requiresSession of [false, true]) {
    const where = requiresSession ? "a session" : "a queue";

    it(`after a rollback, the message of ${where} can be settled again on its link`, async () => {
      const { receiver, coordinator, transaction, delivery, contents } = await beginWithReply(
        server,
        { requiresSession },
      );
      await coordinator.rollBack(transaction);
      const second = await coordinator.declare();
      await receiver.settle(delivery, transactional(second, ACCEPTED));
      await coordinator.rollBack(second);
      assert.deepEqual(await contents(), UNTOUCHED);

      assert.equal((await receiver.settle(delivery)).settled, true);
      assert.deepEqual(await contents(), [[], []]);
    });

    it(`a lock of ${where} that is lost before the commit fails all of it`, async () => {
      const work = await beginWithReply(server, { requiresSession, lockDuration: "PT2S" });
      const { input, wire, coordinator, transaction, contents } = work;
      await (
        await (requiresSession ? wire.sessionReceiver(input, null) : wire.receiver(input))
      ).receive();
      const condition = `com.microsoft:${requiresSession ? "session" : "message"}-lock-lost`;
      await assert.rejects(coordinator.commit(transaction), { condition });
      assert.deepEqual(await contents(), UNTOUCHED);
    });
  }

  it("so does a destination that is disabled or deleted by then", async () => {
    const disable = (name) => updateQueue(server, name, { status: "Disabled" });
    const remove = (name) => administrationClient(server).deleteQueue(name);
    for (const [spoil, condition] of [
      [disable, "com.microsoft:entity-disabled"],
      [remove, "amqp:not-found"],
    ]) {
      const { input, output, coordinator, transaction } = await beginWithReply(server);
      await spoil(output);
      await assert.rejects(coordinator.commit(transaction), { condition });
      assert.deepEqual(await bodiesIn(server, input), ["request"]);
    }
  });

  it("so does a change that was refused", async () => {
    const { sender, coordinator, transaction, contents } = await beginWithReply(server);
    const cutOff = rhea.message.encode({ body: "reply" }).subarray(0, -1);
    await assert.rejects(sender.send(cutOff, { transaction }), { message: /malformed/ });
    await assert.rejects(coordinator.commit(transaction), { message: /rolled back.*malformed/ });
    assert.deepEqual(await contents(), UNTOUCHED);
  });

  it("losing the coordinator's link rolls back", async () => {
    const { wire, sender, coordinator, transaction, contents } = await beginWithReply(server);
    await coordinator.link.close();
    await assert.rejects(sender.send({ body: "late" }, { transaction }), UNKNOWN_ID);
    await assert.rejects((await wire.coordinator()).commit(transaction), UNKNOWN_ID);
    assert.deepEqual(await contents(), UNTOUCHED);
  });

  it("so does losing the connection, even with changes on their way", async () => {
    const { input, wire, sender, transaction, contents } = await beginWithReply(server, {
      requiresSession: true,
    });
    numbered(MAX_MESSAGES / 2).forEach((message) => sender.transfer(message, { transaction }));
    wire.drop();
    const heir = await (await Wire.open(server)).sessionReceiver(input, null);
    assert.equal((await heir.receive()).message.body, "request");
    assert.deepEqual(await contents(), UNTOUCHED);
  });

  it(`a transaction may send ${MAX_MESSAGES} messages, and no more`, async () => {
    const { output, sender, coordinator, transaction: full } = await begin(server);
    const overfull = await coordinator.declare();
    for (const message of numbered(MAX_MESSAGES)) {
      await sender.send(message, { transaction: full });
      await sender.send(message, { transaction: overfull });
    }
    const tooMany = { condition: "amqp:resource-limit-exceeded" };
    await assert.rejects(sender.send({ body: 1 }, { transaction: overfull }), tooMany);
    await assert.rejects(coordinator.commit(overfull), tooMany);
    await coordinator.commit(full);
    assert.equal((await messageCounts(server, output)).active, MAX_MESSAGES);
  });

  it("an id that is unknown, ended or another connection's is refused everywhere", async () => {
    const {
      input,
      wire,
      inputSender,
      receiver,
      sender,
      coordinator,
      transaction: ended,
      contents,
    } = await begin(server);
    await coordinator.commit(ended);
    const other = await (await Wire.open(server)).coordinator();
    await other.declare();
    const node = await wire.management(input);

    for (const transaction of [Buffer.from("unknown"), ended, await other.declare()]) {
      await inputSender.send({ body: "request" });
      const delivery = await receiver.receive();
      const completion = { ...lockTokens(delivery.token), "disposition-status": "completed" };
      await assert.rejects(sender.send({ body: 1 }, { transaction }), UNKNOWN_ID);
      await assert.rejects(
        receiver.settle(delivery, transactional(transaction, ACCEPTED)),
        UNKNOWN_ID,
      );
      await assert.rejects(
        node.request("update-disposition", completion, { transaction }),
        UNKNOWN_ID,
      );
      await assert.rejects(coordinator.commit(transaction), UNKNOWN_ID);
    }
    assert.deepEqual(await contents(), [Array(4).fill("request"), []]);
  });
}

describeOnEachEngine(
  "transactions",
  (server) => {
    defineCommitTests(server);
    defineManagementTests(server);
    defineFailureTests(server);
  },
  { concurrency: 4 },
);

describeOnEachEngine("transactions over a restart", (server) => {
  it("one that is open is rolled back, and clients that wait are told", async () => {
    const { input, output, wire, contents } = await beginWithReply(server, {
      requiresSession: true,
    });
    const deleter = await wire.receiver(output, { settled: true });
    const waits = [deleter.receive(), wire.sessionReceiver(input, null)];
    const ends = waits.map((wait) => assert.rejects(wait, { condition: "amqp:connection:forced" }));
    await wire.sender(output); // By its answer, the waits have begun.

    await server.restart();

    await Promise.all(ends);
    assert.deepEqual(await contents(), UNTOUCHED);
  });
});
