// Finding dead letters and messages: lists, searches, exports, `entities`, `peek` and `send`.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { it } from "node:test";
import rhea from "rhea";
import { openHub, read } from "../support/events.js";
import {
  ask,
  dlq,
  entityNamed,
  queueWithLetters,
  queueWithManyLetters,
  reject,
  report,
  sequencesOf,
} from "../support/letters.js";
import { temporaryDirectory } from "../support/process.js";
import { describeOnEachEngine } from "../support/server.js";
import { bodies, numbered, openQueue, openTopic, receive } from "../support/servicebus.js";
import { fromNow, HOUR_MS } from "../support/times.js";
import { eventually } from "../support/waiting.js";

const MB = 1024 * 1024;

function defineLetterTests(server) {
  it("dead letters are listed, counted by reason, searched and purged", async () => {
    const { name } = await queueWithLetters(server, [
      { body: { customer: "Ivy" }, messageId: "m1", applicationProperties: { why: "Parse" } },
      { body: "é".repeat(200), subject: "Refund", applicationProperties: { why: "Timeout" } },
      { body: 3, applicationProperties: { why: "Timeout", account: 4711 } },
    ]);
    const [{ enqueuedTime, ...first }, second] = await dlq(server, "list", name);
    assert.ok(Math.abs(new Date(enqueuedTime) - Date.now()) < HOUR_MS);
    assert.deepEqual(first, {
      sequenceNumber: 1,
      reason: "Parse",
      description: "It could not be read.",
      state: "active",
      deliveryCount: 0,
      messageId: "m1",
      properties: { why: "Parse" },
      bodyType: "data",
      bodySize: 18,
      body: '{"customer":"Ivy"}',
      bodyTruncated: false,
    });
    assert.deepEqual([second.body, second.bodyTruncated], [`"${"é".repeat(127)}`, true]);
    assert.equal((await dlq(server, "show", name, "--sequence", "2")).body.length, 202);
    assert.deepEqual(await dlq(server, "reasons", name), [
      { reason: "Timeout", count: 2 },
      { reason: "Parse", count: 1 },
    ]);

    const filters = [
      [{ search: "IVY" }, [1]],
      [{ search: "refund" }, [2]],
      [{ search: "account" }, [3]],
      [{ search: "not be read" }, [1, 2, 3]],
      [{ reason: "Timeout" }, [2, 3]],
      [{ reason: "Time" }, []],
      [{ reason: "Timeout", search: "éé" }, [2]],
      [{ from: 2, limit: 1 }, [2]],
    ];
    for (const [filter, expected] of filters) {
      const { json } = await ask(server, "dead-letters", { entity: name, ...filter });
      assert.deepEqual(sequencesOf(json.letters), expected, JSON.stringify(filter));
    }
    await dlq(server, "purge", name, "--all", "--reason", "Timeout", "--search", "refund", "--yes");
    assert.deepEqual(sequencesOf(await dlq(server, "list", name)), [1, 3]);
    await dlq(server, "purge", name, "--all", "--yes");
    const { deadLetters, sizeBytes } = await entityNamed(server, name);
    assert.deepEqual([deadLetters, sizeBytes], [0, 0]);
  });

  it("a list goes on from batch to batch, and says when it has ended", async () => {
    const count = 2100;
    const { name } = await queueWithManyLetters(server, count);
    const listed = (await dlq(server, "list", name)).map(({ body }) => Number(body));
    assert.deepEqual(listed, bodies(numbered(count)));
    const page = async (from) => (await ask(server, "dead-letters", { entity: name, from })).json;
    const [middle, last] = [await page(1901), await page(2001)];
    assert.deepEqual([middle.letters.length, middle.next, middle.total], [100, 2001, count]);
    assert.deepEqual([last.letters.length, last.next], [100, null]);
  });

  it("an export has each letter whole, over several pages, with its AMQP types", async () => {
    const large = [Buffer.alloc(2 * MB, 1), Buffer.alloc(MB, 255)].map((body) => ({ body }));
    const due = new Date("2030-01-02T03:04:05.678Z");
    const messages = [...large, { body: "small", applicationProperties: { due } }];
    const { name } = await queueWithLetters(server, messages, { maxMessageSizeInKilobytes: 4096 });
    const directory = temporaryDirectory();
    const path = join(directory, "letters.jsonl");
    assert.deepEqual(await dlq(server, "export", name, path), { exported: 3 });
    assert.equal((await server.command("dlq", "export", "absent", path)).status, 3);
    assert.deepEqual(readdirSync(directory), ["letters.jsonl"]);

    const letters = readFileSync(path, "utf8")
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
    assert.ok(
      large.every(({ body }, n) => body.equals(Buffer.from(letters[n].bodyBase64, "base64"))),
    );
    assert.deepEqual(
      [letters[2].body, letters[2].properties],
      ['"small"', { due: due.toISOString() }],
    );
    const decoded = rhea.message.decode(Buffer.from(letters[2].amqpBase64, "base64"));
    const { due: decodedDue, DeadLetterReason } = decoded.application_properties;
    assert.deepEqual([decodedDue, DeadLetterReason], [due, "Bad"]);
  });
}

function defineMessageTests(server) {
  it("entities shows what each holds, and the age of its oldest message", async () => {
    const topic = await openTopic(server, { s: {} });
    const path = `${topic.name}/Subscriptions/s`;
    await topic.sender.sendMessages(numbered(3));
    await topic.sender.scheduleMessages({ body: "later" }, fromNow(HOUR_MS));
    await reject(topic.receivers.s, 1);
    await eventually("it to age", async () => (await entityNamed(server, path)).oldestSeconds > 0);

    const entities = (await report(server, "entities")).filter((each) =>
      each.path.startsWith(topic.name),
    );
    assert.deepEqual(
      entities.map((each) => [
        each.kind,
        each.status,
        each.active,
        each.scheduled,
        each.deadLetters,
        each.sizeBytes > 0,
      ]),
      [
        ["topic", "Active", 0, 1, 0, true],
        ["subscription", "Active", 2, 0, 1, false],
      ],
    );
    assert.equal(entities[0].oldestSeconds, 0);
  });

  it("send reaches an SDK, and peek shows every state without taking anything", async () => {
    const queue = await openQueue(server);
    const options = ["--subject", "s", "--properties", '{"n":2,"ok":true}'];
    const { messageId } = await report(server, "send", queue.name, '{"total":12}', ...options);
    await queue.sender.scheduleMessages({ body: "later" }, fromNow(HOUR_MS));
    await queue.sender.sendMessages({ body: "last" });
    assert.deepEqual(bodies(await report(server, "peek", queue.name, "--limit", "1")), [
      '{"total":12}',
    ]);

    const [message] = await receive(queue.receiver, 1);
    assert.deepEqual(
      [
        message.messageId,
        message.body,
        message.subject,
        message.applicationProperties,
        message.deliveryCount,
      ],
      [messageId, { total: 12 }, "s", { n: 2, ok: true }, 0],
    );
    await queue.receiver.deferMessage(message);
    const states = (await report(server, "peek", queue.name)).map(({ state }) => state);
    assert.deepEqual(states, ["deferred", "scheduled", "active"]);
  });

  it("send and peek work on a hub's partitions", async () => {
    const { hub, producer } = await openHub(server, { PartitionCount: 2 });
    await producer.sendBatch(numbered(3), { partitionId: "1" });
    await report(server, "send", hub, "3", "--partition", "1");
    assert.deepEqual(bodies(await read(server, hub, 1, 4)), [0, 1, 2, 3]);
    const events = await report(server, "peek", hub, "--partition", "1", "--from", "2");
    assert.deepEqual(
      [sequencesOf(events), bodies(events)],
      [
        [2, 3],
        ["2", "3"],
      ],
    );
    assert.deepEqual(await report(server, "peek", hub, "--partition", "0"), []);
    assert.match(
      (await server.command("peek", hub)).stderr,
      /name one of the hub's partitions, 0 to 1/,
    );
  });
}

describeOnEachEngine(
  "looking at messages",
  (server) => {
    defineLetterTests(server);
    defineMessageTests(server);
  },
  { concurrency: true },
);
