// Settings files that `serve` refuses, and what it says of them.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { describe, it } from "node:test";
import { newServer } from "../support/server.js";
import { emulatorSettings, hubEmulatorSettings, settingsFile } from "../support/settings.js";

const KEY = "a-key-that-no-message-may-show";

const queue = (Properties) => ({ Queues: [{ Name: "q", Properties }] });
const subscription = (rest) => ({
  Topics: [{ Name: "t", Subscriptions: [{ Name: "s", ...rest }] }],
});
const rule = (Properties) => subscription({ Rules: [{ Name: "r", Properties }] });
const hub = (rest) => ({ EventHubs: [{ Name: "h", ...rest }] });
const sql = (SqlExpression) => ({ SqlExpression });
const container = (rest) => ({
  Databases: [{ Name: "d", Containers: [{ Name: "c", PartitionKey: "/id", ...rest }] }],
});
const access = (rest) => ({ AuthorizationRules: [{ Name: "app", Rights: ["Send"], ...rest }] });
const spaces = (...Namespaces) => ({ Namespaces });

const RULE = "Topics[0].Subscriptions[0].Rules[0].Properties";
const EMULATED = "UserConfig.NamespaceConfig[0]";
const CONTAINER = "Databases[0].Containers[0]";

// Each has a title, the settings, and how the message goes on after the file's name.
const MISTAKES = [
  ["a missing comma", '{\n"Queues": []\n"Topics": []\n}', "line 3: object value separator"],
  ["an unclosed object", '{\n"Queues": [\n{"Name": "q"}', "line 3: the file ends inside"],
  ["an unclosed comment", "{}\n/* and then", "line 2: the file ends inside"],
  ["a brace too many", '{"Queues": []}\n}\n', "line 2: there is more after"],
  ["a second object", "{}\n{}", "line 2: there is more after"],
  ["an empty file", "// nothing\n", "line 2: the file must hold one JSON object"],
  ["a list at the top", "[]", "it must be an object"],
  ["UTF-16", Buffer.from("\ufeff{}", "utf16le"), "it is not a text file in UTF-8"],
  [
    "Latin-1 in a value",
    Buffer.from(JSON.stringify(queue({ UserMetadata: "café" })), "latin1"),
    "Queues[0].Properties.UserMetadata: it is not UTF-8",
  ],
  ["a repeated name", '{"Queues": [],\n\n"Queues": []}', "line 3: Queues is given twice"],
  ["a name repeated in another case", { Queues: [], queues: [] }, "queues: it repeats Queues"],
  ["an unknown list", { Queue: [] }, "Queue: there is no such setting; here you may give Queues,"],
  ["an object for a list", { Queues: { Name: "q" } }, "Queues: it must be a list"],
  ["a queue without a name", { Queues: [{}] }, "Queues[0]: it needs a Name"],
  ["a bad name", { Queues: [{ Name: "a b" }] }, "Queues[0].Name: a queue's name has"],
  [
    "a queue and a topic of one name",
    { Queues: [{ Name: "a" }], Topics: [{ Name: "A" }] },
    "Topics[0]: 'A' is declared already, in ",
  ],
  [
    "a misspelt property",
    emulatorSettings(queue({ LockDurations: "PT1M" })),
    "UserConfig.Namespaces[0].Queues[0].Properties.LockDurations: a queue has no such setting",
  ],
  [
    "a property of another kind of entity",
    subscription({ Properties: { RequiresDuplicateDetection: true } }),
    "Topics[0].Subscriptions[0].Properties.RequiresDuplicateDetection: a subscription has no such",
  ],
  [
    "a duration in another form",
    queue({ LockDuration: "00:01:00" }),
    "Queues[0].Properties.LockDuration: LockDuration must be a duration such as PT30S",
  ],
  [
    "a number out of range",
    queue({ LockDuration: "PT1M", MaxDeliveryCount: 0 }),
    "Queues[0].Properties.MaxDeliveryCount: MaxDeliveryCount must be from 1",
  ],
  [
    "forwarding to nowhere",
    queue({ ForwardTo: "missing" }),
    "Queues[0].Properties.ForwardTo: this namespace has no queue or topic 'missing'",
  ],
  ["forwarding to itself", queue({ ForwardTo: "Q" }), "Queues[0].Properties.ForwardTo: it would"],
  ["a filter that does not parse", rule({ SqlFilter: sql("a = = 1") }), `${RULE}.SqlFilter: `],
  [
    "an action that does not parse",
    rule({ SqlFilter: sql("a = 1"), Action: sql("SET") }),
    `${RULE}.Action: `,
  ],
  ["an empty filter", rule({ CorrelationFilter: { To: "" } }), `${RULE}: it needs`],
  [
    "a filter of the other type",
    rule({ FilterType: "Correlation", SqlFilter: sql("a = 1") }),
    `${RULE}.FilterType: it must be Sql`,
  ],
  [
    "two namespaces in the emulator's file",
    { UserConfig: spaces({ Name: "a" }, { Name: "b" }) },
    "UserConfig.Namespaces[1]: the emulator's file has one namespace",
  ],
  [
    "another type of namespace in the Event Hubs emulator's file",
    hubEmulatorSettings([], { Type: "Relay" }),
    `${EMULATED}.Type: it must be EventHub`,
  ],
  [
    "a partition count in words",
    hubEmulatorSettings([{ Name: "h", PartitionCount: "two" }]),
    `${EMULATED}.Entities[0].PartitionCount: PartitionCount must be a whole number, and is 'two'`,
  ],
  [
    "no partitions",
    hub({ PartitionCount: 0 }),
    "EventHubs[0].PartitionCount: PartitionCount must be from 1 to 1024",
  ],
  [
    "two partition counts",
    hub({ PartitionCount: 2, Properties: { PartitionCount: 3 } }),
    "EventHubs[0].PartitionCount: it is given in Properties too",
  ],
  [
    "Capture",
    hub({ Properties: { CaptureDescription: { Enabled: true } } }),
    "EventHubs[0].Properties.CaptureDescription: a hub has no such setting",
  ],
  [
    "a consumer group twice",
    hub({ ConsumerGroups: [{ Name: "g" }, { Name: "G" }] }),
    "EventHubs[0].ConsumerGroups[1]: 'h/ConsumerGroups/G' is declared already",
  ],
  [
    "a queue and a hub of one name",
    { ...queue({}), ...hub({ Name: "q" }) },
    "EventHubs[0]: 'q' is declared already",
  ],
  [
    "forwarding to a hub",
    { ...queue({ ForwardTo: "h" }), ...hub({}) },
    "Queues[0].Properties.ForwardTo: this namespace has no queue or topic 'h'",
  ],
  [
    "a ceiling without units",
    { MaximumThroughputUnits: 4 },
    "MaximumThroughputUnits: it needs ThroughputUnits",
  ],
  [
    "a ceiling below the units",
    { ThroughputUnits: 5, MaximumThroughputUnits: 4 },
    "MaximumThroughputUnits: it must not be below ThroughputUnits",
  ],
  ["no partition key", container({ PartitionKey: null }), `${CONTAINER}: it needs a PartitionKey`],
  ["a bad partition key", container({ PartitionKey: "id" }), `${CONTAINER}: partition key: `],
  [
    "a misspelt part of a policy",
    container({ IndexingPolicy: { IncludedPaths: [{ Paht: "/*" }] } }),
    `${CONTAINER}.IndexingPolicy.IncludedPaths[0].Paht: there is no such setting`,
  ],
  ["too little throughput", container({ Throughput: 50 }), `${CONTAINER}.Throughput: manual`],
  [
    "a ceiling alone",
    { MaximumMessagingUnits: 2 },
    "MaximumMessagingUnits: it needs MessagingUnits beside it",
  ],
  [
    "a rule without a ceiling",
    { MessagingUnits: 1, Autoscale: { Window: "PT1M" } },
    "Autoscale: it needs MaximumMessagingUnits",
  ],
  [
    "thresholds that would swing",
    { MessagingUnits: 1, MaximumMessagingUnits: 2, Autoscale: { Cpu: { LowPercent: 40 } } },
    "Autoscale.Cpu: LowPercent (40) must be under half of HighPercent (75)",
  ],
  [
    "a window of no time",
    { MessagingUnits: 1, MaximumMessagingUnits: 2, Autoscale: { Window: "PT0S" } },
    "Autoscale.Window: it must be a duration from",
  ],
  ["no units", { MessagingUnits: 0 }, "MessagingUnits: it must be a whole number above zero"],
  ["an unknown right", access({ Rights: ["Read"] }), "AuthorizationRules[0].Rights[0]: it must be"],
  ["no rights", access({ Rights: [], PrimaryKey: KEY }), "AuthorizationRules[0]: the auth"],
  ["a malformed key", access({ PrimaryKey: `${KEY};` }), "AuthorizationRules[0].PrimaryKey: a"],
  [
    "the public key",
    access({ SecondaryKey: "SAS_KEY_VALUE" }),
    "AuthorizationRules[0].SecondaryKey: it is one of Microsoft's public development keys",
  ],
  [
    "the default namespace's root key",
    access({ Name: "RootManageSharedAccessKey", Rights: ["Manage"], PrimaryKey: KEY }),
    "AuthorizationRules[0]: the default namespace's root key is kept in the data directory",
  ],
  [
    "too many authorization rules",
    { AuthorizationRules: [..."abcdefghijkl"].map((Name) => ({ Name, Rights: ["Send"] })) },
    "AuthorizationRules[11]: a namespace may have 12 rules",
  ],
  ["a namespace twice", spaces({ Name: "a" }, { Name: "A" }), "Namespaces[1]: 'A' is declared"],
  [
    "two namespaces with one key",
    { ...access({ PrimaryKey: KEY }), ...spaces({ Name: "a", ...access({ SecondaryKey: KEY }) }) },
    "Namespaces[0].AuthorizationRules[0].SecondaryKey: the namespace 'default' has the same key",
  ],
  [
    "two namespaces with one host name",
    spaces({ Name: "a", HostNames: ["mq.localhost"] }, { Name: "b", HostNames: ["MQ.localhost"] }),
    "Namespaces[0].HostNames[0]: 'mq.localhost' also means the namespace 'b'",
  ],
  [
    "a host name that starts with another namespace's name",
    spaces({ Name: "a", HostNames: ["b.localhost"] }, { Name: "b" }),
    "Namespaces[0].HostNames[0]: 'b.localhost' also means the namespace 'b'",
  ],
  [
    "a namespace that takes the server's own host name",
    spaces({ Name: "a", HostNames: ["127.0.0.1"] }),
    "Namespaces[0].HostNames[0]: the server's own host name, 127.0.0.1, would mean",
  ],
];

async function refusalOf(server) {
  const { message } = await server.start().then(
    () => assert.fail("the server started"),
    (error) => error,
  );
  return message.replace(/^holdfast serve ended with [13]: holdfast: /, "");
}

describe("a settings file is refused for", () => {
  for (const [title, settings, expected] of MISTAKES) {
    it(title, async (t) => {
      const path = settingsFile(settings);
      const refusal = await refusalOf(newServer(t, { args: ["--config", path] }));
      const start = `${path}: ${expected}`;
      assert.equal(refusal.slice(0, start.length), start);
      assert.ok(!refusal.includes(KEY), refusal);
    });
  }

  it("not being there", async (t) => {
    const path = `${settingsFile({})}.missing`;
    const refusal = await refusalOf(newServer(t, { args: ["--config", path] }));
    assert.equal(refusal, `open ${path}: No such file or directory\n`);
  });

  it("declaring what another does, before anything is made", async (t) => {
    const first = settingsFile(emulatorSettings(queue({})));
    const second = settingsFile(queue({}));
    const server = newServer(t, { args: ["--config", first, "--config", second] });
    const cause = `'q' is declared already, in ${first}: UserConfig.Namespaces[0].Queues[0]`;
    assert.equal(await refusalOf(server), `${second}: Queues[0]: ${cause}\n`);
    assert.ok(!existsSync(server.data));
  });
});
