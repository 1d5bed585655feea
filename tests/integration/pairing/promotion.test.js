// Promotions under load from the SDKs, which reach two processes through a load balancer.
import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import {
  Balancer,
  lettersIn,
  pair,
  Traffic,
  UNSHIPPED,
  untilRole,
  untilShipped,
} from "../support/pairing.js";
import { Account } from "../support/regions.js";
import { failTheRun } from "../support/server.js";
import { eventuallyEqual } from "../support/waiting.js";

// A gateway's shards are spread over two other nodes. Each side serves, follows and is promoted.
const ENGINES = { north: "embedded", south: "gateway" };

/** Resolves to the ids that are acknowledged, not delivered, and no dead letters of the region. */
async function lostIn(region, traffic) {
  const lost = {};
  for (const [path, missing] of Object.entries(traffic.faults("missing"))) {
    const letters = new Set((await lettersIn(region, path)).map(({ body }) => body));
    lost[path] = missing.filter((id) => !letters.has(id));
  }
  return Object.values(lost).flat();
}

// An SDK that is closed while it reconnects can leave a timer behind, which would hold the process.
const LINGER_MS = 3000;
after(() => setTimeout(() => process.exit(), LINGER_MS).unref());

describe("promotion under load", () => {
  const account = new Account();
  let balancer;
  let traffic;

  before(async () => {
    const { north, south } = await account.addAll(ENGINES);
    balancer = await Balancer.open(north, south);
    traffic = await Traffic.start(north, balancer);
    await traffic.untilMore("settled");
    await pair(north, south);
  });

  after(async () => {
    await balancer?.close().catch(failTheRun);
    await account.close().catch(failTheRun);
  });

  it("loses and repeats nothing when it is planned, there and back", async () => {
    const { north, south } = account;
    for (const [from, to] of [
      [north, south],
      [south, north],
    ]) {
      const sides = await from.json("broker", "promote");
      const roles = Object.fromEntries(sides.map(({ region, role }) => [region, role]));
      assert.deepEqual(roles, { [from.name]: "passive", [to.name]: "active" });
      await traffic.untilMore("settled");
    }
    await traffic.stopSending();
    await eventuallyEqual(() => traffic.faults("missing"), {});
    assert.deepEqual(traffic.faults("repeated"), {});
    assert.deepEqual(traffic.faults("renumbered"), {});
    for (const path of Object.keys(traffic.books)) {
      assert.deepEqual(await lettersIn(north, path), []);
    }
  });

  it("leaves every message delivered or dead after a forced one, and goes back", async () => {
    const { north, south } = account;
    traffic.startSending();
    await north.drill("delay", { ms: 10_000 });
    await traffic.untilMore("settled");
    traffic.isReceiving = false;
    await traffic.untilMore("acknowledged");
    await north.kill();
    await south.json("broker", "promote", "--force", "--yes");
    traffic.isReceiving = true;
    await traffic.untilMore("settled");

    await north.start();
    await untilRole(north, "passive");
    await north.drill("heal");
    await untilShipped(south);
    await south.json("broker", "promote", "north");
    await traffic.untilMore("settled");
    await traffic.stopSending();
    await eventuallyEqual(() => lostIn(north, traffic), []);
    assert.deepEqual(traffic.faults("renumbered"), {});
    for (const path of Object.keys(traffic.books)) {
      const letters = await lettersIn(north, path);
      const reasons = new Set(letters.map(({ deadLetterReason }) => deadLetterReason));
      assert.deepEqual([...reasons], [UNSHIPPED]);
      assert.equal(new Set(letters.map(({ body }) => body)).size, letters.length);
    }
  });
});
