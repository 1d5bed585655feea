// The rules of subscriptions, through the JavaScript SDK's administration client.
import assert from "node:assert/strict";
import { it } from "node:test";
import { createSubscription } from "../support/atom.js";
import { describeOnEachEngine } from "../support/server.js";
import { administrationClient, receive, serviceBusClient } from "../support/servicebus.js";

const VALUES = {
  text: `<a b="c">&amp;</a>`,
  whole: -7,
  real: 0.1 + 0.2,
  flag: false,
  moment: new Date("1969-07-20T20:17:40.123Z"),
};
const PARAMETERS = Object.fromEntries(Object.entries(VALUES).map(([k, v]) => [`@${k}`, v]));

const CORRELATION = {
  correlationId: "c",
  messageId: "m",
  to: "t",
  replyTo: "r",
  subject: "<s>",
  sessionId: "s",
  replyToSessionId: "rs",
  contentType: "text/plain",
  applicationProperties: VALUES,
};

describeOnEachEngine("administration of rules", (server) => {
  async function rulesOf({ topic, name }) {
    const rules = [];
    const pages = administrationClient(server).listRules(topic, name).byPage({ maxPageSize: 2 });
    for await (const page of pages) {
      rules.push(...page);
    }
    return rules;
  }

  it("gives a new subscription the rule that takes everything", async () => {
    const rules = await rulesOf(await createSubscription(server));
    const summaries = rules.map((rule) => [rule.name, rule.filter.sqlExpression]);
    assert.deepEqual(summaries, [["$Default", "1=1"]]);
  });

  it("starts a subscription with a rule of the client's instead", async () => {
    const defaultRuleOptions = {
      name: "large",
      filter: { sqlExpression: "size > @least", sqlParameters: { "@least": 10 } },
      action: { sqlExpression: "SET label = @label", sqlParameters: { "@label": "large" } },
    };
    const subscription = await createSubscription(server, { defaultRuleOptions });
    assert.deepEqual(await rulesOf(subscription), [defaultRuleOptions]);

    const client = serviceBusClient(server);
    const messages = [5, 20].map((size) => ({ body: size, applicationProperties: { size } }));
    await client.createSender(subscription.topic).sendMessages(messages);
    const [taken] = await receive(client.createReceiver(subscription.topic, subscription.name), 1);
    assert.deepEqual([taken.body, taken.applicationProperties.label], [20, "large"]);
  });

  it("keeps every field and type of value over a restart", async () => {
    const { topic, name } = await createSubscription(server);
    const uses = Object.keys(PARAMETERS).map((parameter) => `a <> ${parameter}`);
    const filter = { sqlExpression: uses.join(" AND "), sqlParameters: PARAMETERS };
    const action = { sqlExpression: "SET c = '<&>' + @end", sqlParameters: { "@end": "." } };
    await administrationClient(server).createRule(topic, name, "sql", filter, action);
    await administrationClient(server).createRule(topic, name, "correlation", CORRELATION);

    await server.restart();

    const client = administrationClient(server);
    assert.deepEqual(await client.getRule(topic, name, "SQL"), { name: "sql", filter, action });
    assert.deepEqual((await client.getRule(topic, name, "correlation")).filter, CORRELATION);
  });

  it("matches a correlation filter's values with those of a message", async () => {
    const defaultRuleOptions = { name: "typed", filter: { applicationProperties: VALUES } };
    const { topic, name } = await createSubscription(server, { defaultRuleOptions });
    const client = serviceBusClient(server);
    await client.createSender(topic).sendMessages([
      { body: "other", applicationProperties: { ...VALUES, flag: true } },
      { body: "same", applicationProperties: VALUES },
    ]);
    assert.equal((await receive(client.createReceiver(topic, name), 1))[0].body, "same");
  });

  it("creates, replaces and deletes a rule", async () => {
    const client = administrationClient(server);
    const { topic, name } = await createSubscription(server);
    const missing = { code: "MessageEntityNotFoundError", statusCode: 404 };
    const rule = await client.createRule(topic, name, "r", { subject: "a" });
    await assert.rejects(client.createRule(topic, name, "R", rule.filter), { statusCode: 409 });

    await client.updateRule(topic, name, { ...rule, filter: { sqlExpression: "a = 1" } });
    assert.equal((await client.getRule(topic, name, "r")).filter.sqlExpression, "a = 1");

    await client.deleteRule(topic, name, "r");
    await assert.rejects(client.getRule(topic, name, "r"), missing);
    await assert.rejects(client.updateRule(topic, name, rule), missing);
    await assert.rejects(client.deleteRule(topic, name, "r"), missing);
    await assert.rejects(client.createRule(topic, "absent", "r", rule.filter), missing);
  });

  it("lists every rule once, in pages", async () => {
    const client = administrationClient(server);
    const subscription = await createSubscription(server);
    const { topic, name } = subscription;
    await client.deleteRule(topic, name, "$Default");
    assert.deepEqual(await rulesOf(subscription), []);

    const names = ["a", "b", "c", "d", "e"];
    await Promise.all(names.map((rule) => client.createRule(topic, name, rule, { to: rule })));
    const listed = await rulesOf(subscription);
    assert.deepEqual(listed.map((rule) => rule.name), names);
  });

  it("refuses SQL that does not parse, and creates nothing", async () => {
    const client = administrationClient(server);
    const subscription = await createSubscription(server);
    const { topic, name } = subscription;
    const [good, bad] = [{ sqlExpression: "a = 1" }, { sqlExpression: "a = = 1" }];
    const invalid = { statusCode: 400 };
    await assert.rejects(client.createRule(topic, name, "r", bad), invalid);
    await assert.rejects(client.createRule(topic, name, "r", good, bad), invalid);
    assert.equal((await rulesOf(subscription)).length, 1);

    const defaultRuleOptions = { name: "r", filter: bad };
    await assert.rejects(client.createSubscription(topic, "new", { defaultRuleOptions }), invalid);
    assert.equal(await client.subscriptionExists(topic, "new"), false);
  });
});
