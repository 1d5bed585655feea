// Topics, the rules of their subscriptions, and the rule manager.
import assert from "node:assert/strict";
import { it } from "node:test";
import { describeOnEachEngine, describeWithServer } from "../support/server.js";
import {
  administrationClient,
  bodies,
  bodiesIn,
  deadLetterReceiver,
  numbered,
  openTopic,
  peekAll,
  receive,
} from "../support/servicebus.js";
import { Wire } from "../support/wire.js";

const ORDERS = [
  { body: "small", subject: "order", applicationProperties: { total: 5, region: "north" } },
  { body: "large", subject: "order", applicationProperties: { total: 500, region: "south" } },
  { body: "refund", subject: "refund", correlationId: "c", applicationProperties: { total: 5 } },
];

function withRule(filter, action) {
  return { defaultRuleOptions: { name: "only", filter, action } };
}

/** A topic whose one subscription has no rules yet. */
async function openRuleManager(server) {
  const topic = await openTopic(server, { own: {} });
  const rules = topic.client.createRuleManager(topic.name, "own");
  await rules.deleteRule("$Default");
  return { ...topic, rules, receiver: topic.receivers.own };
}

async function listed(rules) {
  const all = [];
  for await (const rule of rules.listRules()) {
    all.push(rule);
  }
  return all;
}

function defineFanOutTests(server) {
  it("each subscription settles its own copy", async () => {
    const { name, client, sender, receivers } = await openTopic(server, { a: {}, b: {}, c: {} });
    await sender.sendMessages({ body: "shared" });
    await receivers.a.completeMessage((await receive(receivers.a, 1))[0]);
    await receivers.b.deadLetterMessage((await receive(receivers.b, 1))[0], { note: "b's own" });

    const [untouched] = await receive(receivers.c, 1);
    assert.deepEqual(
      [untouched.body, untouched.applicationProperties?.note],
      ["shared", undefined],
    );
    await receivers.c.completeMessage(untouched);
    const [letter] = await receive(
      deadLetterReceiver({ client, name: `${name}/Subscriptions/b` }),
      1,
    );
    assert.deepEqual([letter.body, letter.applicationProperties.note], ["shared", "b's own"]);
    assert.deepEqual(await peekAll(receivers.a), []);
  });

  it("a subscription gets what is sent after it is made, with the topic's numbers", async () => {
    const { name, client, sender } = await openTopic(server, {});
    await sender.sendMessages({ body: "unheard" });
    await administrationClient(server).createSubscription(name, "late");
    await sender.sendMessages(numbered(2));
    const messages = await receive(client.createReceiver(name, "late"), 2);
    assert.deepEqual(bodies(messages), [0, 1]);
    assert.deepEqual(
      messages.map(({ enqueuedSequenceNumber }) => enqueuedSequenceNumber),
      [2, 3],
    );
  });

  it("a topic takes no receiver, and a subscription no sender", async () => {
    const { name, client } = await openTopic(server, { all: {} });
    const wire = await Wire.open(server);
    await assert.rejects(wire.receiver(name), { condition: "amqp:not-allowed" });
    await assert.rejects(wire.sender(`${name}/Subscriptions/all`), {
      condition: "amqp:not-allowed",
    });
    const absent = client.createReceiver(name, "absent").receiveMessages(1);
    await assert.rejects(absent, { code: "MessagingEntityNotFound" });
  });
}

function defineRuleTests(server) {
  it("correlation and SQL filters choose messages", async () => {
    const cases = [
      [{ subject: "order", applicationProperties: { region: "south" } }, ["large"]],
      [{ correlationId: "c" }, ["refund"]],
      [{ subject: "ORDER" }, []],
      [{ applicationProperties: { total: 5 } }, ["small", "refund"]],
      [{ sqlExpression: "total < 100 AND sys.Label = 'order'" }, ["small"]],
      [{ sqlExpression: "region NOT LIKE 'n%'" }, ["large"]],
      [
        { sqlExpression: "region IS NULL OR total > @n", sqlParameters: { "@n": 9 } },
        ["large", "refund"],
      ],
    ];
    const subscriptions = cases.map(([filter], index) => [`s${index}`, withRule(filter)]);
    const { sender, receivers } = await openTopic(server, Object.fromEntries(subscriptions));
    await sender.sendMessages(ORDERS);
    for (const [index, [filter, expected]] of cases.entries()) {
      assert.deepEqual(
        bodies(await peekAll(receivers[`s${index}`])),
        expected,
        JSON.stringify(filter),
      );
    }
  });

  it("an action changes its own subscription's copy", async () => {
    const action = { sqlExpression: "SET total = total * 2; SET sys.Label = 'big'; REMOVE region" };
    const acting = withRule({ sqlExpression: "total > 100" }, action);
    const { sender, receivers } = await openTopic(server, { acting, plain: {} });
    await sender.sendMessages(ORDERS[1]);

    const [changed] = await receive(receivers.acting, 1);
    assert.equal(changed.subject, "big");
    assert.deepEqual(changed.applicationProperties, { total: 1000, RuleName: "only" });
    const [plain] = await receive(receivers.plain, 1);
    assert.deepEqual(plain.applicationProperties, ORDERS[1].applicationProperties);
  });

  it("plain rules give one copy together, and each with an action another", async () => {
    const { sender, receiver, rules } = await openRuleManager(server);
    await sender.sendMessages({ body: "no rules" });
    await rules.createRule("sql", { sqlExpression: "total = 5" });
    await rules.createRule("correlation", { subject: "order" });
    await rules.createRule("acting", { subject: "order" }, { sqlExpression: "SET seen = TRUE" });
    await sender.sendMessages(ORDERS[0]);

    const copies = await peekAll(receiver);
    const names = copies.map(({ applicationProperties }) => applicationProperties.RuleName);
    assert.deepEqual(names.sort(), ["acting", undefined]);
  });

  it("a filter that fails on a message makes a dead letter of it", async () => {
    const { name, sender } = await openTopic(server, {
      own: withRule({ sqlExpression: "1 / n = 1" }),
    });
    await sender.sendMessages([0, 1].map((n) => ({ body: n, applicationProperties: { n } })));
    assert.deepEqual(await bodiesIn(server, `${name}/Subscriptions/own`), [1]);
    assert.deepEqual(await bodiesIn(server, `${name}/Subscriptions/own/$DeadLetterQueue`), [0]);
  });
}

describeOnEachEngine("topics", (server) => {
  defineFanOutTests(server);
  defineRuleTests(server);
});

describeWithServer("the rule manager", (server) => {
  it("lists rules as they were made, as administration does", async () => {
    const { name, client } = await openTopic(server, { own: {} });
    const rules = client.createRuleManager(name, "own");
    const correlation = {
      ...{ correlationId: "1", messageId: "2", to: "3", replyTo: "4", subject: "5" },
      ...{ sessionId: "6", replyToSessionId: "7", contentType: "8" },
      applicationProperties: { text: "a", whole: 1, flag: true },
    };
    const action = { sqlExpression: "SET a = 1" };
    await rules.createRule("correlation", correlation);
    await rules.createRule("sql", { sqlExpression: "a > 1" }, action);

    assert.deepEqual(await listed(rules), [
      { name: "$Default", filter: { sqlExpression: "1=1" }, action: {} },
      { name: "correlation", filter: correlation, action: {} },
      { name: "sql", filter: { sqlExpression: "a > 1" }, action },
    ]);
    const { filter } = await administrationClient(server).getRule(name, "own", "correlation");
    assert.deepEqual(filter, correlation);
  });

  it("refuses a bad rule, a name in use and an unknown name, and changes nothing", async () => {
    const { rules } = await openRuleManager(server);
    const all = { sqlExpression: "1=1" };
    await rules.createRule("first", all);
    await assert.rejects(rules.createRule("FIRST", all), { code: "MessagingEntityAlreadyExists" });
    await assert.rejects(rules.createRule("bad", { sqlExpression: "a >" }), { message: /filter/ });
    await assert.rejects(rules.createRule("bad", all, { sqlExpression: "SET" }), {
      message: /action/,
    });
    const notFound = { code: "MessagingEntityNotFound", message: /absent/ };
    await assert.rejects(rules.deleteRule("absent"), notFound);
    assert.deepEqual(
      (await listed(rules)).map(({ name }) => name),
      ["first"],
    );
  });

  it("gives all rules to a client that asks for all at once, as Java's does", async () => {
    const count = 1100;
    const { name } = await openTopic(server, { own: {} });
    const node = await (await Wire.open(server)).management(`${name}/Subscriptions/own`);
    for (let i = 1; i < count; i++) {
      const description = { "correlation-filter": { label: `${i}` } };
      await node.request("add-rule", { "rule-name": `r${i}`, "rule-description": description });
    }
    const { body } = await node.request("enumerate-rules", { skip: 0, top: 2 ** 31 - 1 });
    assert.equal(body.rules.length, count);
  });
});
