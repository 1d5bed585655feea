// `holdfast hub`.
import assert from "node:assert/strict";
import { it } from "node:test";
import { pick } from "../support/atom.js";
import { assertFailed, holdfastOnTerminal } from "../support/commands.js";
import {
  accessRule,
  createHub,
  describePath,
  fillFirstPartition,
} from "../support/hub-administration.js";
import { uniqueName } from "../support/names.js";
import { describeWithServer } from "../support/server.js";
import { administrationClient, createQueue } from "../support/servicebus.js";
import { startWithSettings } from "../support/settings.js";

const MOST_PARTITIONS = 1024;

async function hubCommand(server, ...args) {
  const { status, stdout, stderr } = await server.command("hub", ...args);
  assert.equal(status, 0, stderr);
  return stdout;
}

async function hubJson(server, ...args) {
  return JSON.parse(await hubCommand(server, ...args, "--json"));
}

const namesOf = (items) => items.map(({ name }) => name);

describeWithServer("holdfast hub", (server) => {
  const json = (...args) => hubJson(server, ...args);
  const exists = async (name) => namesOf(await json("list")).includes(name);

  async function create(...options) {
    const name = uniqueName("hub");
    const printed = await hubCommand(server, "create", name, ...options);
    assert.equal(printed, `Created the hub '${name}'.\n`);
    return name;
  }

  async function assertFails(args, cause) {
    assertFailed(await server.command("hub", ...args), cause);
  }

  it("creates a hub that the SDK can use, and shows it", async () => {
    const settings = ["--partitions=2", "--retention=36h", "--retention-size=50"];
    const name = await create(...settings, "--group=b", "--group=$default", "--group=a");
    await fillFirstPartition(server, name, 3);
    const shown = await json("show", name);
    const expected = { name, partitionCount: 2, retentionTime: "P1DT12H" };
    assert.deepEqual(pick(shown, expected), expected);
    assert.equal(shown.retentionSizeInMegabytes, 50);
    assert.deepEqual(namesOf(shown.consumerGroups), ["$Default", "a", "b"]);
    const ends = shown.partitions.map(({ endSequenceNumber }) => endSequenceNumber);
    assert.deepEqual(ends, [2, -1]);

    const text = await hubCommand(server, "show", name);
    assert.match(text, /^retentionTime +P1DT12H$[^]*^\$Default +0 [^]*^0 +0 +2 /m);
    assert.match(await hubCommand(server, "list"), new RegExp(`^${name} +2 +P1DT12H +50 `, "m"));
  });

  it("shows more partitions than fit on one page", async () => {
    const { partitions } = await json("show", await create(`--partitions=${MOST_PARTITIONS}`));
    const expected = Array.from({ length: MOST_PARTITIONS }, (_, index) => String(index));
    const ids = partitions.map(({ id }) => id);
    assert.deepEqual(ids, expected);
  });

  it("updates what is given and nothing else, keys included", async () => {
    const name = await createHub(server, {
      AuthorizationRules: accessRule("sender", "a-key", ["Send"]),
      Status: "SendDisabled",
      UserMetadata: "&lt;é&gt;",
      PartitionCount: 2,
      RetentionSizeInMegabytes: 10,
    });
    const settingsNow = async () => {
      return { ...(await describePath(server, name)), UpdatedAt: null, updated: null };
    };
    const before = await settingsNow();
    await json("update", name, "--retention=P2D");
    const changed = { RetentionTime: "P2D", MessageRetentionInDays: "2" };
    assert.deepEqual(await settingsNow(), { ...before, ...changed });

    const updated = await json("update", name, "--status=active", "--retention-size=0");
    const expected = { status: "Active", retentionSizeInMegabytes: 0, userMetadata: "<é>" };
    assert.deepEqual(pick(updated, expected), expected);
    await assertFails(["update", name, "--partitions=3"], /400: PartitionCount cannot be changed/);
    await assertFails(["update", name], /give a setting to change/);
  });

  it("adds and removes consumer groups", async () => {
    const name = await create();
    const added = await json("add-group", name, "g");
    assert.deepEqual(namesOf(added.consumerGroups), ["$Default", "g"]);
    await assertFails(["add-group", name, "G"], /already exists/);
    await assertFails(["remove-group", name, "g"], /with its dead letters; give --yes/);
    await assertFails(["remove-group", name, "$Default", "--yes"], /cannot be deleted/);
    const { consumerGroups } = await json("remove-group", name, "g", "--yes");
    assert.deepEqual(namesOf(consumerGroups), ["$Default"]);
  });

  it("deletes only with --yes, or a yes at the terminal", async () => {
    const [name, other] = [await create(), await create()];
    const answer = (input) =>
      holdfastOnTerminal(["hub", "delete", name, "--data", server.data], { input });
    await assertFails(["delete", name], /all its events and dead letters; give --yes/);
    assert.match((await answer("\n")).stdout, /\[y\/N\][^]*nothing was changed/);
    assert.equal(await exists(name), true);
    assert.equal((await answer("y\n")).status, 0);
    assert.deepEqual(await json("delete", other, "--yes"), { name: other, deleted: true });
    assert.deepEqual([await exists(name), await exists(other)], [false, false]);
  });

  it("leaves a queue of that name alone", async () => {
    const queue = await createQueue(server);
    await assertFails(["delete", queue, "--yes"], /there is no hub/);
    assert.equal(await administrationClient(server).queueExists(queue), true);
  });

  it("names a mistake, and makes nothing", async () => {
    for (const [args, cause] of [
      [["make", "h"], /there is no action 'make'/],
      [["create"], /usage: holdfast hub create \[options\] NAME/],
      [["create", "h", "--partitions=0"], /--partitions: PartitionCount must be from 1 to 1024/],
      [["create", "h", "--retention=7"], /--retention: .* must be a duration/],
      [["create", "h", "--group=a b"], /a consumer group's name has/],
      [["create", "h", "--group=g", "--group=G"], /--group G is given twice/],
      [["create", "h", "--namespace=missing"], /there is no namespace 'missing'/],
      [["update", "h", "--group=g"], /hub update has no option --group/],
      [["show", "h"], /there is no hub 'h'/],
      [["delete", "h/ConsumerGroups/g", "--yes"], /a hub's name has/],
    ]) {
      await assertFails(args, cause);
    }
    assert.equal(await exists("h"), false);
  });
});

it("holdfast hub reaches a namespace whose host name does not resolve", async (t) => {
  const Namespaces = [{ Name: "courier", HostNames: ["courier.invalid"] }];
  const { server } = await startWithSettings(t, { Namespaces });
  await hubCommand(server, "create", "scans", "--namespace=courier");
  assert.deepEqual(namesOf(await hubJson(server, "list", "--namespace=courier")), ["scans"]);
  assert.deepEqual(await hubJson(server, "list"), []);
});
