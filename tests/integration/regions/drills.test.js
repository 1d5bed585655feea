// `holdfast region` and `holdfast status`, and what clients make of each drill.
import assert from "node:assert/strict";
import { it } from "node:test";
import { itemsIn } from "../support/commands.js";
import { cosmosRequest, itemsPath, signedRequestHead } from "../support/cosmos.js";
import { stored, times } from "../support/items.js";
import { healthOf } from "../support/nodes.js";
import {
  advertisedBy,
  always,
  assertRefused,
  describeWithAccount,
  item,
  roaming,
  THREE_REGIONS,
  untilAllHold,
} from "../support/regions.js";
import { RawConnection } from "../support/socket.js";
import { eventually, eventuallyEqual } from "../support/waiting.js";

const NO_DRILLS = { isolated: false, failed: false, delayMs: 0, fault: null };
const FOR_LONG = ["--seconds", "600"];

function drillsOf({ isolated, failed, delayMs, fault }) {
  return { isolated, failed, delayMs, fault };
}

function readFrom(region, container) {
  return cosmosRequest(region, "GET", `${itemsPath(container)}/a`, { partitionKey: "p" });
}

describeWithAccount("drills", THREE_REGIONS, (account) => {
  function drillSouth(action, ...options) {
    return account.north.json("region", action, "south", ...options);
  }

  async function lineAbout(name) {
    const { stdout } = await account.north.command("status");
    return stdout.split("\n").find((line) => line.startsWith(name));
  }

  async function containerWithItem() {
    const copies = await account.createContainer();
    await copies.north.items.create(item("a"));
    await untilAllHold(copies, [item("a")]);
    return copies;
  }

  it("status and the account document list the regions in their order", async () => {
    const members = await account.south.json("status");
    assert.deepEqual(
      members.map(({ region, hub, here }) => [region, hub, here]),
      [
        ["north", true, false],
        ["south", false, true],
        ["west", false, false],
      ],
    );
    members.forEach((member) => assert.deepEqual(drillsOf(member), NO_DRILLS));
    assert.match(
      await lineAbout("north"),
      /^north +active, hub, here +[\d.]+ m?s +127\.0\.0\.1:\d+$/,
    );

    const { resource } = await account.west.client().getDatabaseAccount();
    assert.equal(resource.enableMultipleWritableLocations, true);
    assert.deepEqual(
      resource.writableLocations.map(
        ({ databaseAccountEndpoint }) => new URL(databaseAccountEndpoint).href,
      ),
      account.regions.map(({ env }) => new URL(env.COSMOS_ENDPOINT).href),
    );
  });

  it("isolate keeps a region's writes to itself, and its lag grows", async () => {
    const LAG_MS = 500;
    const copies = await account.createContainer();
    await drillSouth("isolate");
    await roaming(account.north, copies.north, ["south"]).items.create(item("inside"));
    await copies.north.items.create(item("outside"));
    await untilAllHold([copies.west], [item("outside")]);

    const lag = async () => (await account.north.status("south")).lagMs;
    await eventually("the lag to grow", async () => (await lag()) > LAG_MS);
    assert.deepEqual(await itemsIn(copies.south), [item("inside")]);
    assert.deepEqual(await itemsIn(copies.north), [item("outside")]);
    assert.match(await lineAbout("south"), / north, west +isolated /);
    assert.equal((await healthOf(account.south)).status, 200);

    await account.west.json("region", "heal", "south");
    await untilAllHold(copies, [item("inside"), item("outside")]);
    await eventually("the lag to shrink", async () => (await lag()) < LAG_MS);
  });

  it("fail turns clients away, and ends their other connections", async () => {
    const { south } = await containerWithItem();
    const ports = ["amqp", "blobs"].map((name) => account.south.port(name));
    const connections = await Promise.all(ports.map((port) => RawConnection.open(port)));
    await drillSouth("fail");

    await assert.rejects(south.item("a", "p").read(), { code: 403, substatus: 1008 });
    await assert.rejects(itemsIn(south), { code: 403, substatus: 1008 });
    await assert.rejects(south.item("a", "p").delete(), { code: 403, substatus: 3 });
    assert.deepEqual(await advertisedBy(account.south), ["north", "west"]);
    assert.equal((await healthOf(account.south)).status, 503);
    assert.match(await lineAbout("south"), / failed /);
    connections.push(...(await Promise.all(ports.map((port) => RawConnection.open(port)))));
    for (const connection of connections) {
      await connection.write("GET / HTTP/1.1\r\nhost: localhost\r\n\r\n");
      assert.equal(await connection.untilClosed(), "");
    }

    await account.heal();
    assert.deepEqual(await itemsIn(south), [item("a")]);
    assert.equal((await account.south.command("hub", "list")).status, 0);
  });

  it("the SDK moves on from a failed region to the next that it prefers", async () => {
    const copies = await containerWithItem();
    const open = () => roaming(account.south, copies.north, ["south", "west", "north"]);
    const [reader, writer] = [open(), open()];
    await Promise.all([stored(reader, "a"), stored(writer, "a")]);
    await account.south.drill("fail");
    await account.west.drill("isolate");

    const newcomer = open();
    const [found] = await Promise.all([
      stored(reader, "a"),
      writer.items.create(item("b")),
      newcomer.items.create(item("c")),
    ]);
    assert.deepEqual(found, item("a"));
    assert.deepEqual(await itemsIn(copies.west), [item("a"), item("b"), item("c")]);
    assert.deepEqual(await itemsIn(copies.north), [item("a")]);
  });

  it("delay holds back what a region sends and receives, and not its clients", async () => {
    const copies = await account.createContainer();
    await drillSouth("delay", "--ms", "10000");
    await copies.south.items.create(item("from"));
    await copies.north.items.create(item("to"));
    await eventually("west to have it", () => stored(copies.west, "to"));
    assert.deepEqual(await itemsIn(copies.south), [item("from")]);
    assert.deepEqual(await itemsIn(copies.north), [item("to")]);
    assert.match(await lineAbout("south"), / delay 10000 ms /);

    await account.south.drill("heal");
    await untilAllHold(copies, [item("from"), item("to")]);
  });

  it("inject 429 refuses a share of the requests for items, which the SDK retries", async () => {
    const { south } = await containerWithItem();
    await drillSouth("inject", "--fault", "429", "--rate", "0.5", ...FOR_LONG);
    const answers = await Promise.all(times(60, () => readFrom(account.south, south)));
    assert.deepEqual([...new Set(answers.map(({ status }) => status))].sort(), [200, 429]);
    assert.ok(answers.find(({ status }) => status === 429).headers["x-ms-retry-after-ms"] > 0);
    assert.match(await lineAbout("south"), / 429 on 50% for \d+ s /);

    const retryOptions = { maxRetryAttemptCount: 100, fixedRetryIntervalInMilliseconds: 1 };
    const connectionPolicy = { enableEndpointDiscovery: false, retryOptions };
    const patient = account.south.open(south, { connectionPolicy });
    const created = await Promise.all(times(20, (n) => patient.items.create(item(`new-${n}`))));
    assert.ok(created.some(({ headers }) => headers["x-ms-throttle-retry-count"] > 0));
  });

  it("inject 503 sends the SDK to another region, and spares containers", async () => {
    const { south, west } = await containerWithItem();
    await drillSouth("inject", "--fault", "503", "--rate", "1", ...FOR_LONG);
    await assert.rejects(south.items.create(item("refused")), { code: 503 });
    assert.equal((await south.read()).statusCode, 200);

    await roaming(account.south, south, ["south", "west"]).items.create(item("b"));
    assert.deepEqual(await itemsIn(west), [item("a"), item("b")]);
  });

  it("inject latency holds an answer back", async () => {
    const LATENCY_MS = 200;
    const TIMER_SLACK_MS = 10;
    const { south } = await containerWithItem();
    const fault = ["--fault", "latency", "--ms", String(LATENCY_MS), "--rate", "1"];
    await drillSouth("inject", ...fault, ...FOR_LONG);
    const start = performance.now();
    assert.deepEqual(await stored(south, "a"), item("a"));
    assert.ok(performance.now() - start > LATENCY_MS - TIMER_SLACK_MS);
    assert.match(await lineAbout("south"), / 200 ms latency on 100% /);
  });

  for (const [event, release] of [
    ["healed", (region) => region.drill("heal")],
    ["stopped", (region) => region.restart()],
  ]) {
    it(`a request that is held back is answered when the region is ${event}`, async () => {
      const { south } = await containerWithItem();
      await account.south.drill("inject", { ...always("latency"), ms: 30_000 });
      const connection = await RawConnection.open(account.south.port("documents"));
      const request = (path) => signedRequestHead(account.south, "GET", path);
      // The answer to the first shows that the second has arrived.
      await connection.write(request("/dbs") + request(`${itemsPath(south)}/a`));
      await connection.waitFor(/"Databases"/);

      await release(account.south);
      await connection.waitFor(/"id":"a"/);
      connection.close();
    });
  }

  it("an injected fault ends by itself", async () => {
    const { south } = await containerWithItem();
    await drillSouth("inject", "--fault", "503", "--rate", "1", "--seconds", "1");
    await eventuallyEqual(async () => drillsOf(await account.south.status()), NO_DRILLS);
    assert.equal((await readFrom(account.south, south)).status, 200);
  });

  it("drills last over a restart, and heal ends them all", async () => {
    const { south } = account;
    await drillSouth("delay", "--ms", "20");
    await drillSouth("inject", "--fault", "429", "--rate", "0.25", ...FOR_LONG);
    await south.drill("fail");
    await south.kill();
    await eventually("south to be missed", async () =>
      /unreachable/.test(await lineAbout("south")),
    );
    assertRefused(await account.north.command("region", "heal", "south"), /503/);
    await south.start();

    const { failed, delayMs, fault } = await south.status();
    assert.deepEqual([failed, delayMs, fault.kind, fault.rate], [true, 20, "429", 0.25]);
    const [, healed] = await south.drill("heal");
    assert.deepEqual(drillsOf(healed), NO_DRILLS);
  });

  it("all of it needs that region's operator key", async () => {
    const { north, south } = account;
    const actions = ["isolate", "fail", "heal", "delay?ms=1", "inject", "remove?force=true"];
    const calls = [
      ...["regions", "invitation", "env?region=south", "conflicts"].map((path) => ["GET", path]),
      ...actions.map((action) => ["POST", `regions/south/${action}`]),
      ...["restore", "dismiss"].map((action) => ["POST", `conflicts/${action}`]),
    ];
    const { secret } = await north.json("region", "invite");
    for (const key of ["", north.env.COSMOS_KEY, south.env.HOLDFAST_KEY, secret]) {
      for (const [method, path] of calls) {
        assert.equal((await north.api(method, path, key)).status, 401, path);
      }
    }
    assert.notEqual((await north.api("GET", "regions/south/fail")).status, 200);
    assert.deepEqual(drillsOf(await south.status()), NO_DRILLS);
  });

  it("a drill that is not understood changes nothing", async () => {
    const inject = (fault, rate, seconds) => {
      return ["inject", "south", "--fault", fault, "--rate", rate, "--seconds", seconds];
    };
    for (const [args, cause] of [
      [["explode", "south"], /no action 'explode'/],
      [["isolate"], /usage/],
      [["invite", "south"], /usage/],
      [["isolate", "east"], /no region 'east'/],
      [["isolate", "south/fail?"], /no region/],
      [["isolate", "south", "--ms", "1"], /has no option --ms/],
      [["delay", "south"], /needs --ms/],
      [["delay", "south", "--ms", "-1"], /ms/],
      [["delay", "south", "--ms", "10001"], /10000/],
      [["inject", "south", "--fault", "429"], /needs --rate/],
      [inject("500", "1", "1"), /fault/],
      [inject("429", "1.5", "1"), /rate/],
      [inject("429", "nan", "1"), /rate/],
      [inject("429", "1", "soon"), /seconds/],
      [inject("429", "1", "9".repeat(19)), /seconds/],
      [inject("latency", "1", "1"), /ms/],
    ]) {
      assertRefused(await account.north.command("region", ...args), cause);
    }
    assert.deepEqual(drillsOf(await account.south.status()), NO_DRILLS);
  });
});
