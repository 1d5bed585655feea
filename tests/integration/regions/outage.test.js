// Three processes under load, while a link is cut and a region is killed.
import assert from "node:assert/strict";
import { it } from "node:test";
import { nameOf } from "../support/commands.js";
import { ifMatch, rowsOf, stored, times } from "../support/items.js";
import { newAccount } from "../support/regions.js";
import { Relay } from "../support/relay.js";
import { eventually, eventuallyEqual } from "../support/waiting.js";

const ENGINES = { north: "embedded", south: "postgresql", west: "embedded" };
const WRITERS_PER_REGION = 3;
const SHARED_ITEMS = 12;
const PARTITIONS = 5;
const WRITES_PER_PHASE = 60;
const LOST_A_RACE = [409, 412];

/**
 * Writers in one region. Each write adds its name to the `history` that it read, and is made only
 * if that is still current. So a version's history is exactly the writes that led to it.
 */
class Load {
  acknowledged = [];
  failures = [];
  #running = true;
  #writers;

  constructor(name, container) {
    this.#writers = times(WRITERS_PER_REGION, (n) => this.#repeat(`${name}-${n}`, container));
  }

  async untilWrittenMore() {
    const goal = this.acknowledged.length + WRITES_PER_PHASE;
    await eventually("writes", () => this.failures.length || this.acknowledged.length >= goal);
    assert.deepEqual(this.failures, []);
  }

  stop() {
    this.#running = false;
    return Promise.all(this.#writers);
  }

  async #repeat(writer, container) {
    for (let n = 0; this.#running; n++) {
      const write = `${writer}-${n}`;
      const shared = (n >> 1) % SHARED_ITEMS;
      const [id, pk] = n % 2 ? [write, n % PARTITIONS] : [`shared-${shared}`, shared % PARTITIONS];
      try {
        await this.#extend(container, { id, pk }, write);
        this.acknowledged.push(write);
      } catch (error) {
        if (!LOST_A_RACE.includes(error.code)) {
          this.failures.push(error.message);
          return;
        }
      }
    }
  }

  async #extend(container, { id, pk }, write) {
    const { resource } = await container.item(id, pk).read();
    const body = { id, pk, history: [...(resource?.history ?? []), write] };
    await (resource
      ? container.item(id, pk).replace(body, ifMatch(resource._etag))
      : container.items.create(body));
  }
}

async function startBehindRelays(t) {
  const account = newAccount(t);
  const relays = {};
  for (const [name, engine] of Object.entries(ENGINES)) {
    relays[name] = await Relay.open(t);
    const args = ["--region-address", relays[name].address, "--ranges", "4"];
    relays[name].target = await account.add(name, { engine, args });
  }
  await account.untilLinked();
  return { account, relays };
}

// The SDK does not clear a request's timeout if its connection fails, and Node.js waits for it.
function ignoreLeftoverTimers(t) {
  const { mock } = t.mock.method(globalThis, "setTimeout");
  t.after(() => mock.calls.forEach(({ result }) => result.unref()));
}

function untilLinksOf(region, expected) {
  return eventuallyEqual(async () => {
    const { links } = await region.status();
    return Object.fromEntries(links.map(({ from, connected }) => [from, connected]));
  }, expected);
}

/** Resolves once each region has all that the others had written. */
async function settle(copies, round) {
  for (const [name, container] of Object.entries(copies)) {
    const markers = times(PARTITIONS, (pk) => ({ id: `${round}-${name}`, pk, history: [] }));
    await Promise.all(markers.map((marker) => container.items.create(marker)));
    for (const other of Object.values(copies)) {
      for (const { id, pk } of markers) {
        await eventually(`${id} to arrive`, () => stored(other, id, pk));
      }
    }
  }
}

it("the others refuse no write, and after healing all agree and none is lost", async (t) => {
  ignoreLeftoverTimers(t);
  const { account, relays } = await startBehindRelays(t);
  const { north, south, west } = account;
  const copies = await account.createContainer();
  const survivors = [new Load("north", copies.north), new Load("south", copies.south)];
  const doomed = new Load("west", copies.west);
  const loads = [...survivors, doomed];
  const stopAll = () => Promise.all(loads.map((load) => load.stop()));
  const untilWritten = (some) => Promise.all(some.map((load) => load.untilWrittenMore()));

  try {
    await untilWritten(loads);
    relays.north.cutOff(south);
    relays.south.cutOff(north);
    await untilLinksOf(north, { south: false, west: true });
    await untilLinksOf(south, { north: false, west: true });
    await untilWritten(loads);
    await settle(copies, "through-west");

    await west.kill();
    await untilWritten(survivors);
    await doomed.stop();

    await west.start();
    loads.push(new Load("west-again", copies.west));
    Object.values(relays).forEach((relay) => relay.mend());
    await account.untilLinked();
    await untilWritten([...survivors, loads.at(-1)]);
  } finally {
    await stopAll();
  }
  assert.deepEqual(
    survivors.flatMap(({ failures }) => failures),
    [],
  );
  await settle(copies, "healed");

  const everything = "SELECT * FROM c ORDER BY c.id";
  const agreed = await rowsOf(copies.north, everything);
  const acknowledged = loads.flatMap((load) => load.acknowledged);
  for (const region of account.regions) {
    assert.deepEqual(await rowsOf(copies[region.name], everything), agreed);
    const losers = (await region.json("conflicts", nameOf(copies.north))).map(
      (conflict) => conflict.item,
    );
    assert.ok(losers.length > 0);
    const traced = new Set([...agreed, ...losers].flatMap(({ history }) => history));
    assert.deepEqual(
      acknowledged.filter((write) => !traced.has(write)),
      [],
    );
  }
  t.diagnostic(`${acknowledged.length} acknowledged writes`);
});
