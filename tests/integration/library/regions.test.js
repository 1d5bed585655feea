import assert from "node:assert/strict";
import { it } from "node:test";
import { itemsIn } from "../support/commands.js";
import { always, describeWithAccount, item, TWO_REGIONS } from "../support/regions.js";
import { eventually } from "../support/waiting.js";
import { Puppet } from "./puppet.js";

describeWithAccount("the library in several regions", TWO_REGIONS, (account) => {
  /** The regions are cut apart, so an item is only where it was written. */
  async function openApart(t, options) {
    const copies = await account.createContainer();
    const puppet = new Puppet(t);
    const ours = await puppet.container(account.north, copies.north, {
      eventual: true,
      ...options,
    });
    await account.south.drill("isolate");
    return { copies, ours, puppet };
  }

  it("uses its endpoint, unless it prefers another region", async (t) => {
    const { copies, ours, puppet } = await openApart(t);
    const preferring = await puppet.container(account.north, copies.north, {
      preferred: "mars, South",
    });
    await ours.run("create", { item: item("n") });
    await preferring.run("create", { item: item("s") });
    assert.deepEqual(await itemsIn(copies.north), [item("n")]);
    assert.deepEqual(await itemsIn(copies.south), [item("s")]);
  });

  const outages = {
    "has failed": [({ north }) => north.drill("fail"), ({ north }) => north.drill("heal")],
    "answers 503": [
      ({ north }) => north.drill("inject", always(503)),
      ({ north }) => north.drill("heal"),
    ],
    "is dead": [({ north }) => north.kill(), ({ north }) => north.start()],
    hangs: [
      ({ north }) => process.kill(north.pid, "SIGSTOP"),
      ({ north }) => process.kill(north.pid, "SIGCONT"),
    ],
  };
  for (const [outage, [begin, end]] of Object.entries(outages)) {
    it(`leaves a region that ${outage}, and comes back`, async (t) => {
      const { copies, ours, puppet } = await openApart(t, { timeoutMs: 1500 });
      await ours.run("create", { item: item("before") });
      await begin(account);
      try {
        await ours.run("create", { item: item("during") });
        assert.deepEqual(await ours.query({ sql: "SELECT VALUE c.id FROM c" }), ["during"]);
      } finally {
        await end(account);
      }
      assert.deepEqual(await itemsIn(copies.south), [item("during")]);
      await eventually("its own region's item", () => ours.read("before").catch(() => false));
      assert.match(puppet.warnings, /passing over the region at 127\.0\.0\.1/);
    });
  }

  it("starts while its first endpoint is dead, unless that is its only one", async (t) => {
    const copies = await account.createContainer();
    const puppet = new Puppet(t);
    const endpoint = account.regions.map(({ env }) => env.COSMOS_ENDPOINT).join();
    await account.north.kill();
    try {
      const ours = await puppet.container(account.north, copies.north, { endpoint });
      await ours.run("create", { item: item("a") });
      await assert.rejects(puppet.account(account.north, { patienceMs: 50 }), {
        code: "unavailable",
        message: /Connection refused/,
      });
    } finally {
      await account.north.start();
    }
    assert.deepEqual(await itemsIn(copies.south), [item("a")]);
  });

  it("stays at its endpoint if it is told to", async (t) => {
    const { copies, ours } = await openApart(t, { stays: true, patienceMs: 50 });
    await account.north.drill("fail");
    await assert.rejects(ours.run("create", { item: item("a") }), { code: "unavailable" });
    assert.deepEqual(await itemsIn(copies.south), []);
  });

  it("carries a session to another process and region", async (t) => {
    const copies = await account.createContainer();
    const writer = await new Puppet(t).container(account.north, copies.north);
    const reader = await new Puppet(t).container(account.south, copies.south, { stays: true });
    await account.south.drill("isolate");
    await writer.run("create", { item: item("a") });
    await assert.rejects(reader.read("a"), { code: "not found" });

    await reader.call("resumeSession", { token: await writer.call("sessionToken") });
    const reading = reader.read("a");
    await account.south.drill("delay", { ms: 200 });
    await account.heal();
    assert.equal((await reading).id, "a");
  });
});
