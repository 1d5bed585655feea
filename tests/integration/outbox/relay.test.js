import assert from "node:assert/strict";
import { it } from "node:test";
import { cosmosRequest, createContainer, itemsPath } from "../support/cosmos.js";
import { openHub, partitionCounts, read } from "../support/events.js";
import {
  BATCH_HEADERS,
  BULK_HEADERS,
  creation,
  FEED_HEADERS,
  ifMatch,
  rowsOf,
  statusesOf,
  stored,
  times,
  withoutSystemProperties,
} from "../support/items.js";
import {
  openOutbox,
  outbox,
  outboxStatus,
  pathOf,
  records,
  REPEATED_INBOX,
  untilRelayed,
} from "../support/outbox.js";
import { assertRefused } from "../support/regions.js";
import { describeOnEachEngine } from "../support/server.js";
import {
  administrationClient,
  bodies,
  bodiesIn,
  createQueue,
  openTopic,
  peekAll,
  receive,
  serviceBusClient,
  updateQueue,
} from "../support/servicebus.js";
import { eventually, eventuallyEqual } from "../support/waiting.js";

const REPEAT = { code: 409, substatus: REPEATED_INBOX };

function item(id, effects) {
  return { id, pk: "p", ...effects };
}

function batch(server, container, body, headers = BATCH_HEADERS) {
  return cosmosRequest(server, "POST", itemsPath(container), { body, headers, partitionKey: "p" });
}

function marking($inbox, ...others) {
  return [...others, { op: "set", path: "/$inbox", value: $inbox }];
}

function patching(id, operations) {
  return { operationType: "Patch", id, resourceBody: { operations } };
}

/** Each operation's substatus, or else its status. */
async function outcomesOf(answering) {
  return (await answering).json.map((result) => result.subStatusCode ?? result.statusCode);
}

async function relayed(server, container, queue) {
  await untilRelayed(server, container);
  return bodiesIn(server, queue);
}

describeOnEachEngine(
  "the outbox",
  (server) => {
    it("turns a record into a message, and leaves nothing of it in the item", async () => {
      const { container, queue } = await openOutbox(server);
      const properties = { text: "é", whole: 7, fraction: 0.5, flag: true, nothing: null };
      const record = { id: "m", to: queue, body: { a: [1] }, properties, partitionKey: "k" };
      const effects = { $inbox: "in", $outbox: [record] };
      const { resource } = await container.items.create(item("1", { n: 1, ...effects }));

      const [message] = await receive(serviceBusClient(server).createReceiver(queue), 1);
      assert.deepEqual(
        [message.messageId, message.body, message.contentType, message.partitionKey],
        ["m", { a: [1] }, "application/json", "k"],
      );
      assert.deepEqual({ ...message.applicationProperties }, properties);
      assert.deepEqual(withoutSystemProperties(resource), item("1", { n: 1 }));
      assert.deepEqual(await rowsOf(container, "SELECT * FROM c"), [resource]);
      const options = { headers: FEED_HEADERS, partitionKey: "p" };
      const feed = await cosmosRequest(server, "GET", itemsPath(container), options);
      assert.equal(feed.json.Documents.length, 1);
    });

    it("takes records from every kind of write, in order", async () => {
      const { container, queue } = await openOutbox(server);
      const sending = (id, ...sent) => item(id, { $outbox: records(queue, ...sent) });
      const setting = (body) => [{ op: "set", path: "/$outbox", value: records(queue, body) }];
      await container.items.create(sending("1", 1, 2));
      await container.items.upsert(sending("1", 3));
      await container.item("1", "p").replace(sending("1", 4));
      await container.item("1", "p").patch(setting(5));
      await batch(server, container, [creation(sending("2", 6)), patching("1", setting(7))]);
      await batch(server, container, [creation(sending("3", 8, 9))], BULK_HEADERS);
      assert.deepEqual(await relayed(server, container, queue), [1, 2, 3, 4, 5, 6, 7, 8, 9]);
      assert.deepEqual(await rowsOf(container, 'SELECT VALUE c["$outbox"] FROM c'), []);
    });

    it("sends nothing, and marks nothing, for a write or a batch that fails", async () => {
      const { container, queue } = await openOutbox(server);
      const effects = { $inbox: "in", $outbox: records(queue, "sent") };
      await container.items.create(item("taken"));
      await assert.rejects(container.items.create(item("taken", effects)), { code: 409 });
      const failing = [creation(item("new", effects)), creation(item("taken"))];
      assert.deepEqual(statusesOf((await batch(server, container, failing)).json), [424, 409]);
      assert.deepEqual(await relayed(server, container, queue), []);

      await container.items.create(item("new", effects));
      assert.deepEqual(await relayed(server, container, queue), ["sent"]);
    });

    it("refuses a repeated $inbox as that, and only under the same partition key", async () => {
      const { container, queue } = await openOutbox(server);
      const effects = (body) => ({ $inbox: "in", $outbox: records(queue, body) });
      await container.items.create(item("1", effects("first")));
      await assert.rejects(container.items.create(item("1", effects("same"))), REPEAT);
      await assert.rejects(container.items.upsert(item("2", effects("other"))), REPEAT);
      await assert.rejects(container.item("1", "p").patch(marking("in")), REPEAT);
      const again = [creation(item("1")), creation(item("3", effects("batch")))];
      const [failed, repeat] = (await batch(server, container, again)).json;
      assert.deepEqual([failed.statusCode, repeat.subStatusCode], [424, REPEATED_INBOX]);
      await container.item("1", "p").delete();
      await assert.rejects(container.items.create(item("1", effects("deleted"))), REPEAT);
      assert.deepEqual(await relayed(server, container, queue), ["first"]);

      await container.items.create({ ...item("1", effects("elsewhere")), pk: "q" });
      assert.deepEqual(await rowsOf(container, "SELECT VALUE c.pk FROM c"), ["q"]);
    });

    it("tells a repeat as that, whatever else is wrong with the write", async () => {
      const { container } = await openOutbox(server);
      await container.items.create(item("1", { $inbox: "seen" }));
      const patch = (id, ...args) => container.item(id, "p").patch(...args);
      const cases = [
        [404, (id) => patch("none", marking(id))],
        [412, (id) => patch("1", marking(id), ifMatch('"stale"'))],
        [412, (id) => patch("1", { operations: marking(id), condition: "FROM c WHERE c.n = 1" })],
        [400, (id) => patch("1", marking(id, { op: "remove", path: "/none" }))],
        [400, (id) => patch("1", marking(id, { op: "remove", path: "/id" }))],
        [400, ($inbox) => container.items.create(item("2", { $inbox, $outbox: records("x", 1) }))],
      ];
      for (const [code, write] of cases) {
        await assert.rejects(write("new"), { code });
        await assert.rejects(write("seen"), REPEAT);
      }
      const moving = [{ op: "move", from: "/pk", path: "/$inbox" }];
      await assert.rejects(patch("1", moving), { code: 400, message: /not move/ });
      assert.deepEqual(await rowsOf(container, "SELECT VALUE c.id FROM c"), ["1"]);
    });

    it("tells a repeat as that anywhere in a batch, and in bulk", async () => {
      const { container } = await openOutbox(server);
      const send = (...args) => outcomesOf(batch(server, container, ...args));
      await send([creation(item("1")), creation(item("2"))]);
      const deleting = [patching("1", marking("a")), { operationType: "Delete", id: "1" }];
      assert.deepEqual(await send(deleting), [200, 204]);
      assert.deepEqual(await send(deleting), [REPEATED_INBOX, 424]);
      const creating = [creation(item("3")), patching("2", marking("b"))];
      assert.deepEqual(await send(creating), [201, 200]);
      assert.deepEqual(await send(creating), [424, REPEATED_INBOX]);

      const malformed = ($inbox) => creation(item("4", { $inbox, $outbox: 1 }));
      const unknown = { operationType: "Unknown" };
      assert.deepEqual(await send([unknown, patching("2", marking("a"))]), [424, REPEATED_INBOX]);
      assert.deepEqual(await send([patching("2", marking("c")), unknown]), [424, 400]);
      assert.deepEqual(await send([creation(item("5")), malformed("c")]), [424, 400]);
      const bulk = ["a", "c"].flatMap((id) => [patching("none", marking(id)), malformed(id)]);
      assert.deepEqual(await send(bulk, BULK_HEADERS), [REPEATED_INBOX, REPEATED_INBOX, 404, 400]);
      assert.deepEqual(await rowsOf(container, "SELECT VALUE c.id FROM c"), ["2", "3"]);
    });

    it("does not take a patch for a repeat because of an $inbox left in its item", async () => {
      const container = await createContainer(server);
      await container.items.create(item("left", { $inbox: "in" }));
      await outbox(server, "enable", container, "--to", await createQueue(server));
      await container.items.create(item("1", { $inbox: "in" }));
      await container.item("left", "p").patch([{ op: "set", path: "/n", value: 1 }]);
      assert.deepEqual(await stored(container, "left"), item("left", { n: 1 }));
    });

    it("says whether it is enabled, and refuses writes that require it if not", async () => {
      const { container } = await openOutbox(server);
      const announced = async () => (await container.read()).headers["x-holdfast-outbox"];
      const write = (id, wish) => {
        const headers = { "x-holdfast-outbox": wish };
        const options = { body: item(id), headers, partitionKey: "p" };
        return Promise.all([
          cosmosRequest(server, "POST", itemsPath(container), options),
          batch(server, container, [creation(item(`${id}b`))], { ...BATCH_HEADERS, ...headers }),
        ]);
      };
      const assertFails = async (writing, cause) => {
        for (const { status, json } of await writing) {
          assert.equal(status, 400);
          assert.match(json.message, cause);
        }
      };
      assert.equal(await announced(), "enabled");
      await write("1", "required");
      await assertFails(write("2", "wanted"), /must be 'required'/);
      await outbox(server, "disable", container);
      assert.equal(await announced(), undefined);
      await assertFails(write("3", "required"), /outbox, which is not enabled/);
      assert.deepEqual((await rowsOf(container, "SELECT VALUE c.id FROM c")).sort(), ["1", "1b"]);
    });

    it("lets a transaction's items share an $inbox, and one of many racers win", async () => {
      const { container, queue } = await openOutbox(server);
      const shared = ["1", "2"].map((id) => creation(item(id, { $inbox: "shared" })));
      assert.deepEqual(statusesOf((await batch(server, container, shared)).json), [201, 201]);
      const racing = times(20, (n) =>
        container.items.create(item(`r${n}`, { $inbox: "race", $outbox: records(queue, "won") })),
      );
      const outcomes = await Promise.allSettled(racing);
      assert.equal(outcomes.filter(({ status }) => status === "fulfilled").length, 1);
      assert.deepEqual(await relayed(server, container, queue), ["won"]);
    });

    it("fails the write for a malformed record or another target", async () => {
      const { container, queue } = await openOutbox(server);
      const [good] = records(queue, 1);
      const cases = [
        [{ $outbox: good }, /must be an array/],
        [{ $outbox: times(101, () => good) }, /at most 100/],
        [{ $outbox: [good, "text"] }, /\$outbox\[1\]: it must be an object/],
        [{ $outbox: [{ ...good, body: undefined }] }, /a body/],
        [{ $outbox: [{ ...good, id: "" }] }, /its id/],
        [{ $outbox: [{ ...good, id: "x".repeat(129) }] }, /128 characters/],
        [{ $outbox: [{ ...good, sessionId: 1 }] }, /its sessionId/],
        [{ $outbox: [{ ...good, properties: { deep: {} } }] }, /property 'deep'/],
        [{ $outbox: [{ ...good, subject: "s" }] }, /unknown member 'subject'/],
        [{ $outbox: [{ ...good, to: await createQueue(server) }] }, /outbox goes to/],
        [{ $inbox: 1 }, /\$inbox must be a string/],
        [{ $inbox: "" }, /\$inbox must be a string/],
      ];
      for (const [effects, message] of cases) {
        await assert.rejects(container.items.create(item("1", effects)), { code: 400, message });
      }
      assert.deepEqual(await rowsOf(container, "SELECT * FROM c"), []);
    });

    it("is part of the item unless it is enabled, and outlasts other changes", async () => {
      const container = await createContainer(server);
      const queue = await createQueue(server);
      const sending = (id) => item(id, { $inbox: id, $outbox: records(queue, id) });
      const keepsEffects = async (id) =>
        "$outbox" in (await container.items.create(sending(id))).resource;
      assert.equal(await keepsEffects("before"), true);
      await outbox(server, "enable", container, "--to", queue.toUpperCase());
      await container.replace({ ...(await container.read()).resource, defaultTtl: -1 });
      await updateQueue(server, queue, { status: "SendDisabled" });
      assert.equal(await keepsEffects("during"), false);
      await outbox(server, "disable", container);
      assert.equal(await keepsEffects("after"), true);
      assert.deepEqual(await stored(container, "after"), sending("after"));

      await updateQueue(server, queue, { status: "Active" });
      assert.deepEqual(await relayed(server, container, queue), ["during"]);
    });

    it("feeds topics, sessions and hubs", async () => {
      const topic = await openTopic(server, { all: {} });
      const { hub, producer } = await openHub(server, { PartitionCount: 4 });
      const options = { settings: { requiresSession: true }, others: [topic.name, hub] };
      const { container, queue } = await openOutbox(server, options);
      const keyed = { ...records(hub, "keyed")[0], partitionKey: "key" };
      const inSession = { ...records(queue, "session")[0], sessionId: "s" };
      await container.items.create(item("1", { $outbox: [keyed, inSession] }));
      await untilRelayed(server, container);
      await producer.sendBatch([{ body: "direct" }], { partitionKey: "key" });
      const keyedPartition = (await partitionCounts(producer)).indexOf(2);
      const events = await read(server, hub, `${keyedPartition}`, 2);
      assert.deepEqual(bodies(events), ["keyed", "direct"]);
      assert.deepEqual([events[0].partitionKey, events[0].messageId], ["key", keyed.id]);

      const before = await partitionCounts(producer);
      const $outbox = [...records(topic.name, "topic"), ...records(hub, 1, 2, 3)];
      await container.items.create(item("2", { $outbox }));
      await untilRelayed(server, container);
      const added = (await partitionCounts(producer)).map((count, id) => count - before[id]);
      assert.deepEqual(added.sort(), [0, 0, 0, 3]);
      assert.deepEqual(bodies(await peekAll(topic.receivers.all)), ["topic"]);
      const session = await serviceBusClient(server).acceptSession(queue, "s");
      assert.deepEqual(bodies(await receive(session, 1)), ["session"]);
    });

    it("waits for a disabled queue, and holds up no other meanwhile", async () => {
      const other = await createQueue(server);
      const options = { settings: { status: "SendDisabled" }, others: [other] };
      const { container, queue } = await openOutbox(server, options);
      const $outbox = [...records(queue, 1), ...records(other, "other"), ...records(queue, 2)];
      await container.items.create(item("1", { $outbox }));
      await eventuallyEqual(async () => (await outboxStatus(server, container)).waiting, 2);
      assert.deepEqual(await bodiesIn(server, other), ["other"]);
      await updateQueue(server, queue, { status: "Active" });
      assert.deepEqual(await relayed(server, container, queue), [1, 2]);
    });

    it("keeps one order for a queue whose namespace is named in two ways", async () => {
      const { container, queue } = await openOutbox(server, {
        settings: { status: "SendDisabled" },
      });
      const send = (n) => container.items.create(item(`${n}`, { $outbox: records(queue, n) }));
      const { name } = await administrationClient(server).getNamespaceProperties();
      await send(1);
      await outbox(server, "enable", container, "--to", queue, "--namespace", name);
      await send(2);
      await outbox(server, "enable", container, "--to", queue);
      await send(3);
      await updateQueue(server, queue, { status: "Active" });
      assert.deepEqual(await relayed(server, container, queue), [1, 2, 3]);
    });

    it("gives the age of the oldest record that still waits", async () => {
      const stuck = { status: "SendDisabled" };
      const { container, queue } = await openOutbox(server, { settings: stuck });
      await container.items.create(item("1", { $outbox: records(queue, 1, 2) }));
      await eventually("it to age", async () => {
        const { waiting, oldestSeconds } = await outboxStatus(server, container);
        assert.equal(waiting, 2);
        return oldestSeconds > 0;
      });
      await updateQueue(server, queue, { status: "Active" });
      assert.equal((await untilRelayed(server, container)).oldestSeconds, 0);
    });

    it("retries and discards many parked records, small and large", async () => {
      const { container, queue } = await openOutbox(server);
      const administration = administrationClient(server);
      await administration.deleteQueue(queue);
      const large = times(3, () => "x".repeat(1_900_000));
      const sent = times(300, (n) => n);
      const lists = [...large.map((body) => [{ id: "large", to: queue, body }])];
      lists.push(...times(3, (n) => records(queue, ...sent.slice(n * 100, n * 100 + 100))));
      for (const $outbox of lists) {
        await container.items.upsert(item("1", { $outbox }));
      }
      assert.equal((await untilRelayed(server, container)).parked, 303);

      await administration.createQueue(queue);
      assert.deepEqual(await outbox(server, "retry", container, "--all"), { retried: 303 });
      assert.deepEqual(await relayed(server, container, queue), sent);
      const discarding = outbox(server, "discard", container, "--all", "--yes");
      assert.deepEqual(await discarding, { discarded: 3 });
      assert.equal((await outboxStatus(server, container)).parked, 0);
    });

    it("parks just the records that the entity refuses, and goes on", async () => {
      const { container, queue } = await openOutbox(server, {
        settings: { requiresSession: true },
      });
      const $outbox = records(queue, ...times(20, (n) => n)).map((record) => ({
        ...record,
        sessionId: record.body === 7 ? undefined : "s",
        properties: record.body === 13 ? { padding: "x".repeat(300_000) } : undefined,
      }));
      await container.items.create(item("1", { $outbox }));
      assert.equal((await untilRelayed(server, container)).parked, 2);
      const session = await serviceBusClient(server).acceptSession(queue, "s");
      const expected = times(20, (n) => n).filter((n) => n !== 7 && n !== 13);
      assert.deepEqual(bodies(await peekAll(session)), expected);

      const parked = await outbox(server, "parked", container);
      assert.deepEqual(bodies(parked.map(({ message }) => message)), [7, 13]);
      assert.match(parked[0].reason, /session/i);
      assert.match(parked[1].reason, /takes 262144/);
      const discarding = ["discard", container, parked[0].record];
      const unconfirmed = await server.command("outbox", "discard", pathOf(container), "--all");
      assertRefused(unconfirmed, /--yes/);
      assert.deepEqual(await outbox(server, ...discarding, "--yes"), { discarded: 1 });
      assert.deepEqual(await outbox(server, "parked", container), [parked[1]]);
    });

    it("parks what is for a deleted queue, and sends it once when that is retried", async () => {
      const { container, queue } = await openOutbox(server);
      const administration = administrationClient(server);
      await administration.deleteQueue(queue);
      await container.items.create(item("1", { $outbox: records(queue, 1, 2, 3) }));
      assert.equal((await untilRelayed(server, container)).parked, 3);
      const [{ record }] = await outbox(server, "parked", container);

      await administration.createQueue(queue);
      assert.deepEqual(await outbox(server, "retry", container, "--all"), { retried: 3 });
      assert.deepEqual(await relayed(server, container, queue), [1, 2, 3]);
      const again = await server.command("outbox", "retry", pathOf(container), record);
      assertRefused(again, /no parked record/);
    });

    it("refuses commands that it cannot carry out", async () => {
      const { container, queue } = await openOutbox(server);
      const path = pathOf(container);
      const topic = await openTopic(server, { all: {} });
      const cases = [
        [["enable", path], /needs --to/],
        [["enable", path, "--to", `${queue},missing`], /missing.*could not be found/],
        [["enable", path, "--to", `${queue},`], /1 to 32/],
        [["enable", path, "--to", queue, "--namespace", "none"], /no namespace 'none'/],
        [["enable", path, "--to", `${topic.name}/Subscriptions/all`], /not a queue|not be found/],
        [["retry", path, "--all", "--yes"], /only discard takes --yes/],
        [["status", `${path}s`], /does not exist/],
        [["retry", path], /RECORD, or --all/],
        [["retry", path, "zz"], /not the id of a record/],
        [["send", path], /no action 'send'/],
      ];
      for (const [args, cause] of cases) {
        assertRefused(await server.command("outbox", ...args), cause);
      }
      assert.deepEqual((await outboxStatus(server, container)).to, [queue]);
    });
  },
  { concurrency: 4 },
);
