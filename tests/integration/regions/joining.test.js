// A region joins an account that is already in use.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { fileWith, itemsIn, plainItems } from "../support/commands.js";
import { cosmosRequest, createContainer } from "../support/cosmos.js";
import { fill, keyRangesOf, rowsOf, times } from "../support/items.js";
import { healthOf } from "../support/nodes.js";
import { LOOPBACK, REGION_PORT } from "../support/ports.js";
import { output } from "../support/process.js";
import {
  advertisedBy,
  item,
  newAccount,
  startAccount,
  THREE_REGIONS,
  untilAllHold,
} from "../support/regions.js";
import { ENGINES } from "../support/server.js";
import { messagingKey } from "../support/servicebus.js";
import { exchange, RawConnection } from "../support/socket.js";
import { eventuallyEqual } from "../support/waiting.js";

const ITEMS = times(300, (n) => ({ id: `item-${n}`, pk: `p${n % 7}`, n }));
const DEFINITION = { uniqueKeyPolicy: { uniqueKeys: [{ paths: ["/n"] }] } };

/** Keeps creating items until `work` is done. Resolves to them. */
async function writeDuring(work, container) {
  let isDone = false;
  const written = [];
  const writing = async () => {
    while (!isDone) {
      written.push(item(`live-${written.length}`, { n: -1 - written.length }));
      await container.items.create(written.at(-1));
    }
  };
  await Promise.all([work.finally(() => (isDone = true)), writing()]);
  return written;
}

describe("joining", { concurrency: 2 }, () => {
  it("turns clients away until it has caught up, even over a crash", async (t) => {
    const account = await startAccount(t, { north: "embedded" });
    const { north } = await account.createContainer();
    await north.items.create(item("a"));
    await account.north.drill("delay", { ms: 10_000 });
    const region = account.prepare("south", { invitation: await account.north.invitation() });
    await region.start();
    await account.north.drill("isolate");

    const south = region.open(north);
    await assert.rejects(itemsIn(south), { code: 403, substatus: 1008 });
    assert.equal((await healthOf(region)).status, 503);
    assert.equal((await account.north.status("south")).state, "joining");
    assert.deepEqual(await advertisedBy(region), ["north"]);

    await region.kill();
    await account.north.drill("heal");
    await region.start();
    await region.untilHealthy();
    assert.deepEqual(await itemsIn(south), [item("a")]);
  });

  for (const [first, second] of ENGINES.flatMap((a) => ENGINES.map((b) => [a, b]))) {
    it(`copies a live account, and then writes flow both ways (${first}, ${second})`, async (t) => {
      const account = newAccount(t);
      await account.add("north", { engine: first, args: ["--ranges", "3"] });
      const { north } = await account.createContainer(DEFINITION);
      const [deleted, ...kept] = ITEMS;
      await fill(account.north, north, ITEMS);
      await north.item(deleted.id, deleted.pk).delete();

      const live = await writeDuring(account.add("south", { engine: second }), north);
      const south = await account.south.untilHas(north);
      await untilAllHold({ south }, plainItems([...kept, ...live]));
      const versions = "SELECT c.id, c._etag, c._rid, c._ts FROM c ORDER BY c.n";
      assert.deepEqual(await rowsOf(south, versions), await rowsOf(north, versions));
      assert.deepEqual(await keyRangesOf(south), await keyRangesOf(north));
      await assert.rejects(south.items.create({ ...kept[0], id: "twin" }), { code: 409 });

      await south.items.create(deleted);
      await untilAllHold({ north, south }, plainItems([...ITEMS, ...live]));
      assert.deepEqual(await account.south.conflicts(south), []);
    });
  }

  it("gives it the account's keys and authority, and leaves it its other keys", async (t) => {
    const { north, south } = await startAccount(t);
    assert.deepEqual(await south.json("keys"), await north.json("keys"));
    assert.notEqual(south.env.HOLDFAST_KEY, north.env.HOLDFAST_KEY);
    assert.notEqual(messagingKey(south), messagingKey(north));

    const overTls = { env: { ...south.env } };
    overTls.env.COSMOS_ENDPOINT = south.env.COSMOS_ENDPOINT.replace("http:", "https:");
    assert.equal((await cosmosRequest(overTls, "GET", "/dbs", { ca: north.ca })).status, 200);
    const { HOLDFAST_CA_FILE } = north.env;
    assert.deepEqual(await north.json("env", "--region", "south"), {
      ...south.env,
      HOLDFAST_CA_FILE,
    });
  });

  it("works through a region that is not the hub, with the secret in a file", async (t) => {
    const account = await startAccount(t);
    const { address, secret } = await account.south.json("region", "invite");
    const args = ["--join", address, "--secret-file", fileWith(`${secret}\n`)];
    const west = await account.prepare("west", { args }).start();

    for (const region of [account.north, account.south, west]) {
      await eventuallyEqual(() => advertisedBy(region), ["north", "south", "west"]);
      assert.ok(!(region.stdout + region.stderr).includes(secret));
    }
  });

  it("is what the line from `region invite` asks of a shell", async (t) => {
    const { north } = await startAccount(t, { north: "embedded" });
    const { secret } = await north.json("region", "invite");
    const { stdout } = await north.command("region", "invite");
    const standIn = 'holdfast() { printenv HOLDFAST_REGION_SECRET; echo "$@"; }';
    const address = `${LOOPBACK}:${REGION_PORT + north.portOffset}`;
    assert.equal(
      await output("bash", ["-c", `${standIn}; ${stdout}`]),
      `${secret}\nserve --join ${address} --region NAME --data DIR\n`,
    );
  });

  it("is remembered when all regions restart, even if the hub comes last", async (t) => {
    const account = await startAccount(t, THREE_REGIONS);
    const copies = await account.createContainer();
    await Promise.all(account.regions.map((region) => region.stop()));

    await account.west.start();
    await copies.west.items.create(item("early"));
    await account.south.start();
    await untilAllHold([copies.south], [item("early")]);
    await account.north.start();
    await untilAllHold(copies, [item("early")]);
    await account.untilLinked();
  });
});

describe("a join that cannot work", () => {
  async function invitingAccount(t) {
    const account = await startAccount(t, { north: "embedded" });
    return { account, invitation: await account.north.invitation() };
  }

  async function assertNotAdmitted(account, applicant, cause) {
    await assert.rejects(applicant.start(), cause);
    const members = await account.north.members();
    const names = account.regions.map(({ name }) => name);
    assert.deepEqual(
      members.map(({ region }) => region),
      names,
    );
  }

  it("another account's secret; the directory can then be used to try again", async (t) => {
    const { account, invitation } = await invitingAccount(t);
    const { secret } = (await invitingAccount(t)).invitation;
    const applicant = account.prepare("south", { invitation: { ...invitation, secret } });
    await assertNotAdmitted(account, applicant, /ended with 1: .*secret/);

    const second = account.prepare("south", { invitation });
    second.data = applicant.data;
    await second.start();
    await eventuallyEqual(() => advertisedBy(account.north), ["north", "south"]);
  });

  it("no secret, or one that is cut short", async (t) => {
    const { account, invitation } = await invitingAccount(t);
    for (const secret of [undefined, "", "short", invitation.secret.slice(1)]) {
      const applicant = account.prepare("south", { invitation: { ...invitation, secret } });
      await assertNotAdmitted(account, applicant, /ended with 1: .*secret/i);
    }
  });

  it("a name that is in use", async (t) => {
    const { account, invitation } = await invitingAccount(t);
    await account.add("south");
    for (const name of ["north", "south", "South"]) {
      const applicant = account.prepare(name, { invitation });
      await assertNotAdmitted(account, applicant, /has a region named/);
    }
  });

  for (const engine of ENGINES) {
    it(`a store that has been used, which keeps its data (${engine})`, async (t) => {
      const { account, invitation } = await invitingAccount(t);
      const loner = await account.prepare("south", { engine }).start();
      const container = await createContainer(loner);
      await container.items.create(item("mine"));
      await loner.stop();

      const applicant = account.prepare("south", { invitation, storeUrl: loner.storeUrl });
      applicant.data = loner.storeUrl ? applicant.data : loner.data;
      await assertNotAdmitted(account, applicant, /joins with a new data directory and store/);
      await loner.start();
      assert.deepEqual(await itemsIn(container), [item("mine")]);
    });
  }

  it("an address where no region is", async (t) => {
    const { account, invitation } = await invitingAccount(t);
    const address = `${LOOPBACK}:${account.north.port("operations")}`;
    const applicant = account.prepare("south", { invitation: { ...invitation, address } });
    await assertNotAdmitted(account, applicant, /ended with 1: .*join/);
  });

  it("a directory of another region's", async (t) => {
    const account = await startAccount(t);
    await account.south.stop();
    const renamed = account.prepare("west");
    renamed.data = account.south.data;
    await assertNotAdmitted(account, renamed, /ended with 1: .*south/);
  });
});

describe("the port for regions", () => {
  it("tells a stranger nothing, and goes on serving regions", async (t) => {
    const account = await startAccount(t, { north: "embedded" });
    const port = REGION_PORT + account.north.portOffset;
    const silent = await RawConnection.open(port);
    t.after(() => silent.close());

    const brokenHello = "\x16\x03\x01\x00\x08\x01\x00\x00\x04junk";
    for (const garbage of ["GET / HTTP/1.1\r\n\r\n", "\xff".repeat(4096), brokenHello]) {
      assert.doesNotMatch(await exchange(port, garbage), /north|HTTP/);
    }
    await account.add("south");
    await account.untilLinked();
  });
});
