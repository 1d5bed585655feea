// The administration API without the JavaScript SDK: other SDKs' requests, and bad ones.
import assert from "node:assert/strict";
import { it } from "node:test";
import {
  atomOrigin,
  atomRequest,
  createSubscription,
  createTopic,
  elements,
  entry,
  INSTANCE,
  SERVICE_BUS,
} from "../support/atom.js";
import { uniqueName } from "../support/names.js";
import { LOOPBACK } from "../support/ports.js";
import { describeWithServer } from "../support/server.js";
import { administrationClient, createQueue, serviceBusClient } from "../support/servicebus.js";

const UPDATE = { "if-match": "*" };
const LOCK_TOKEN = "00112233-4455-6677-8899-aabbccddeeff";

function pair(key, type, text) {
  const attributes = `i:type="l28:${type}" xmlns:l28="http://www.w3.org/2001/XMLSchema"`;
  const value = `<Value ${attributes}>${text}</Value>`;
  return elements({ KeyValueOfstringanyType: elements({ Key: key }) + value });
}

const filter = (type, members = {}) => `<Filter i:type="${type}">${elements(members)}</Filter>`;
const correlation = (...pairs) => filter("CorrelationFilter", { Properties: pairs.join("") });

function assertHas(text, part) {
  assert.ok(text.includes(part), `${part} is not in ${text}`);
}

describeWithServer("administration as other SDKs do it", (server) => {
  async function put(path, body, headers) {
    const { status, text } = await atomRequest(server, "PUT", path, { body, headers });
    assert.equal(status, headers === UPDATE ? 200 : 201, text);
    return text;
  }

  async function putRule(xml) {
    const { path } = await createSubscription(server);
    return put(`${path}/rules/r`, entry("Rule", xml));
  }

  it(".NET states what is off, and forwards to a URL without a port", async () => {
    const off = { IsAnonymousAccessible: false, AuthorizationRules: "", EnableExpress: false };
    const topic = uniqueName("topic");
    const topicOnly = {
      FilteringMessagesBeforePublishing: false,
      EnableSubscriptionPartitioning: false,
    };
    await put(topic, entry("Topic", elements({ ...off, ...topicOnly, SupportOrdering: false })));
    const forwarding = { ForwardTo: `http://${LOOPBACK}/${topic}` };
    const body = entry("Queue", elements({ ...off, ...forwarding }));
    const text = await put(uniqueName("queue"), body);
    assertHas(text, elements({ ForwardTo: `${atomOrigin(server)}/${topic}` }));
  });

  it("Java sends back all that it was told, counts and times included", async () => {
    const authorizationRules = [{ keyName: "k", accessRights: ["Send"] }];
    const forwardTo = await createTopic(server);
    const queue = await createQueue(server, { authorizationRules, forwardTo });
    const { topic, path } = await createSubscription(server);
    for (const entity of [queue, topic, path, `${path}/Rules/$Default`]) {
      const { text } = await atomRequest(server, "GET", `${entity}?enrich=true`);
      const withoutTimes = (xml) => xml.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, "");
      assert.equal(withoutTimes(await put(entity, text, UPDATE)), withoutTimes(text));
    }
  });

  it("Java spells for ever in hours, and may prefix every element", async () => {
    const settings = elements({ "n:AutoDeleteOnIdle": "PT256204778H48M5.4775807S" });
    const content = `<n:TopicDescription xmlns:n="${SERVICE_BUS}">${settings}</n:TopicDescription>`;
    const text = await put(uniqueName("topic"), elements({ entry: elements({ content }) }));
    assertHas(text, elements({ AutoDeleteOnIdle: "P10675199DT2H48M5.4775807S" }));
  });

  it("Java leaves out the type of a value, and calls its false filter true", async () => {
    const untyped = elements({ KeyValueOfstringanyType: elements({ Key: "k", Value: 1 }) });
    assert.match(await putRule(correlation(untyped)), /<Value i:type="d6p1:string"[^>]*>1</);
    assertHas(await putRule(filter("TrueFilter", { SqlExpression: "1=0" })), `"FalseFilter"`);
  });

  it("Go puts an unnamed rule to the list, with a prefix of its own", async () => {
    const { path } = await createSubscription(server);
    await atomRequest(server, "DELETE", `${path}/Rules/%24Default`);
    const type = `xmlns:_XMLSchema-instance="${INSTANCE}" _XMLSchema-instance:type="FalseFilter"`;
    const body = entry("Rule", `<Filter ${type}/><Name>$Default</Name>`);
    const text = await put(`${path}/Rules/`, body);
    assertHas(text, `<Filter i:type="FalseFilter"><SqlExpression>1=0</SqlExpression>`);
    assertHas(text, `<Action i:type="EmptyRuleAction"/>`);
    assertHas(text, `<title type="text">$Default</title>`);
  });

  it("Go knows a missing queue by the title of a feed", async () => {
    const { status, text } = await atomRequest(server, "GET", "absent");
    assert.equal(status, 200);
    assert.match(text, /^<feed [^>]*><title type="text">Publicly Listed Services</);
  });

  it("Go lists past the end, with an empty parameter first", async () => {
    await createQueue(server);
    const count = async (query) => {
      const { text } = await atomRequest(server, "GET", `$Resources/Queues?${query}`);
      return text.split("<entry ").length - 1;
    };
    assert.deepEqual([await count("&$top=1"), await count("&$skip=1000000")], [1, 0]);
  });

  for (const [type, sent, returned = sent] of [
    ["string", " a &amp; b "],
    ["int", "-2147483648"],
    ["long", "9223372036854775807"],
    ["double", "1.500000", "1.5"],
    ["dateTime", "2024-01-01T02:00:00.123456789+02:00", "2024-01-01T00:00:00.123Z"],
    ["dateTime", "2024-01-01T00:00:00.5Z", "2024-01-01T00:00:00.500Z"],
    ["dateTime", "0001-01-01T00:00:00", "0001-01-01T00:00:00.000Z"],
    ["duration", "-P1DT0.25S"],
  ]) {
    it(`the ${type} ${sent} keeps its type`, async () => {
      const attributes = `i:type="d6p1:${type}" xmlns:d6p1="http://www.w3.org/2001/XMLSchema"`;
      const text = await putRule(correlation(pair("k", type, sent)));
      assertHas(text, `<Value ${attributes}>${returned}</Value>`);
    });
  }

  it("a nil element is as good as none", async () => {
    const labelled = filter("CorrelationFilter", { Label: "a" });
    assertHas(await putRule(labelled.replace("<Label>", `<To i:nil="true"/><Label>`)), labelled);
  });

  it("a rule from AMQP cannot break the XML", async () => {
    const { topic, name } = await createSubscription(server);
    const applicationProperties = { "<k>": "\u0000</Value>", count: 5 };
    const manager = serviceBusClient(server).createRuleManager(topic, name);
    await manager.createRule("odd", { subject: "\u001b\uffff", applicationProperties });

    const rule = await administrationClient(server).getRule(topic, name, "odd");
    assert.equal(rule.filter.subject, "\ufffd\ufffd");
    assert.deepEqual(rule.filter.applicationProperties, { "<k>": "\ufffd</Value>", count: 5 });
  });
});

describeWithServer("bad administration requests", (server) => {
  async function assertRefused(method, path, options, expectedStatus, cause) {
    const { status, text } = await atomRequest(server, method, path, options);
    assert.equal(status, expectedStatus, text);
    assert.match(text, new RegExp(`^<Error><Code>${status}</Code><Detail>.*</Detail></Error>$`));
    assert.match(text, cause);
  }

  const setting = (kind, name, value) => entry(kind, elements({ [name]: value }));
  const accessRule = (members) =>
    setting("Queue", "AuthorizationRules", elements({ AuthorizationRule: elements(members) }));

  for (const [body, status, cause] of [
    ["", 400, /malformed XML/],
    [`<!DOCTYPE entry [<!ENTITY a "b">]>${entry("Queue")}`, 400, /document type/],
    ["<entry/>", 400, /one description/],
    [entry("Subscription"), 400, /takes a QueueDescription, TopicDescription or EventHub/],
    [setting("EventHub", "CaptureDescription", ""), 501, /CaptureDescription in EventHubDesc/],
    [setting("EventHub", "PartitionCount", 1025), 400, /PartitionCount must be from 1 to 1024/],
    [setting("EventHub", "MessageRetentionInDays", 0), 400, /MessageRetentionInDays must be/],
    [setting("EventHub", "RetentionTime", "PT0S"), 400, /RetentionTime must be at least/],
    [entry("Queue", "PT1M"), 400, /QueueDescription must hold elements/],
    [entry("Queue", "<Status>Active</Status>".repeat(2)), 400, /Status is given twice/],
    [setting("Queue", "UserMetadata", "<b/>"), 400, /UserMetadata must hold text/],
    [setting("Queue", "Colour", "red"), 501, /Colour in QueueDescription/],
    [setting("Topic", "LockDuration", "PT1M"), 501, /LockDuration in TopicDescription/],
    [setting("Queue", "IsAnonymousAccessible", true), 501, /IsAnonymousAccessible/],
    [setting("Queue", "EntityAvailabilityStatus", "Limited"), 501, /EntityAvailabilityStatus/],
    [setting("Topic", "FilteringMessagesBeforePublishing", true), 501, /FilteringMessages/],
    [setting("Topic", "EnableSubscriptionPartitioning", true), 501, /SubscriptionPartitioning/],
    [accessRule({ ClaimType: "Role" }), 501, /ClaimType/],
    [accessRule({ IssuerName: "someone" }), 501, /IssuerName in AuthorizationRule/],
  ]) {
    it(`an entity: ${cause.source}`, async () => {
      await assertRefused("PUT", "refused", { body }, status, cause);
      assert.equal((await atomRequest(server, "DELETE", "refused")).status, 404);
    });
  }

  const sql = { SqlExpression: "a = 1" };
  for (const [xml, status, cause] of [
    [filter("XPathFilter"), 501, /Filter of type 'XPathFilter'/],
    [filter("SqlFilter"), 400, /SqlFilter needs a SqlExpression/],
    [filter("SqlFilter", { ...sql, Label: "a" }), 501, /Label in Filter/],
    [filter("SqlFilter", { ...sql, CompatibilityLevel: 30 }), 501, /CompatibilityLevel/],
    [`<Action i:type="SqlRuleAction"/>`, 400, /SqlRuleAction needs a SqlExpression/],
    [elements({ Action: elements(sql) }), 501, /SqlExpression in Action/],
    [elements({ Name: "other" }), 400, /Name is 'other', but its path says 'r'/],
    [correlation(pair("k", "int", 2 ** 31)), 400, /not a Value of type int/],
    [correlation(pair("k", "dateTime", "2023-02-29T00:00:00Z")), 400, /of type dateTime/],
    [correlation(pair("k", "duration", "P99999999D")), 400, /of type duration/],
    [correlation(pair("k", "QName", "a")), 501, /Value of type QName/],
    [correlation(pair("", "int", 1)), 400, /needs a Key and a Value/],
    [correlation(pair("k", "int", 1), pair("k", "int", 2)), 400, /Key 'k' is given twice/],
  ]) {
    it(`a rule: ${cause.source}`, async () => {
      const path = `${(await createSubscription(server)).path}/Rules/r`;
      await assertRefused("PUT", path, { body: entry("Rule", xml) }, status, cause);
      assert.equal((await atomRequest(server, "GET", path)).status, 404);
    });
  }

  for (const [method, path, status, cause] of [
    ["POST", "q/messages", 501, /messages over HTTP/],
    ["DELETE", "q/messages/head", 501, /messages over HTTP/],
    ["PUT", `t/subscriptions/s/messages/1/${LOCK_TOKEN}`, 501, /messages over HTTP/],
    ["POST", "hub/partitions/0/messages", 501, /messages over HTTP/],
    ["GET", "hub/ConsumerGroups/g", 404, /hub\/ConsumerGroups\/g' could not be found/],
    ["GET", "hub/Partitions", 501, /administering \/hub\/Partitions/],
    ["GET", "hub/ConsumerGroups/g/Rules", 501, /administering/],
    ["DELETE", "hub/ConsumerGroups/g/Partitions/0", 400, /can only be read/],
    ["GET", "$Resources/Relays", 501, /administering \/\$Resources\/Relays/],
    ["DELETE", "q/$DeadLetterQueue", 501, /administering/],
    ["DELETE", "t/Subscriptions/s/other", 501, /administering/],
    ["DELETE", "t/Subscriptions//Rules/r", 501, /administering/],
    ["DELETE", "t/Subscriptions", 400, /can only be read/],
    ["PATCH", "q", 501, /method PATCH/],
    ["GET", "$Resources/topics?$top=0", 400, /\$top/],
    ["GET", "$Resources/topics?$skip=-1", 400, /\$skip/],
    ["GET", "$Resources/topics?$filter=a", 501, /\$filter/],
    ["GET", "%zz", 400, /malformed escape/],
    ["DELETE", "%3Cb%3E%00%FF", 404, /&lt;b&gt;/],
  ]) {
    it(`${method} /${path}`, () => assertRefused(method, path, {}, status, cause));
  }

  it("an update cannot depend on an ETag, or bring a default rule", async () => {
    const { path } = await createSubscription(server);
    const conditional = { body: entry("Subscription"), headers: { "if-match": '"1"' } };
    await assertRefused("PUT", path, conditional, 501, /If-Match/);
    const body = setting("Subscription", "DefaultRuleDescription", filter("FalseFilter"));
    await assertRefused("PUT", path, { body, headers: UPDATE }, 400, /DefaultRuleDescription/);
  });
});
