// An account of several regions, each of which is a process of its own.
import assert from "node:assert/strict";
import { cpSync, rmSync } from "node:fs";
import { after, afterEach, before, describe } from "node:test";
import { itemsIn } from "./commands.js";
import { cosmosClient, cosmosRequest, itemsPath } from "./cosmos.js";
import { uniqueName } from "./names.js";
import { healthOf } from "./nodes.js";
import { failTheRun, Server } from "./server.js";
import { eventually, eventuallyEqual, sleep } from "./waiting.js";

// Long enough for the clock to tell two writes apart.
const CLOCK_TICK_MS = 5;

export class Region extends Server {
  /** `invitation` makes it join. The other options are a Server's. */
  constructor(name, { invitation, engine = "embedded", args = [], env, ...options } = {}) {
    super({
      engine,
      args: ["--region", name, ...(invitation ? ["--join", invitation.address] : []), ...args],
      env: { HOLDFAST_REGION_SECRET: invitation?.secret, ...env },
      ...options,
    });
    this.name = name;
  }

  /** Runs a command that must succeed, and resolves to what it prints with --json. */
  async json(...args) {
    const { status, stdout, stderr } = await this.command(...args, "--json");
    assert.equal(status, 0, stderr);
    return JSON.parse(stdout);
  }

  // What is called often goes to the API, since a command costs a process.
  async #ask(method, path, parameters) {
    const { status, text, json } = await this.api(
      method,
      `${path}?${new URLSearchParams(parameters)}`,
    );
    assert.equal(status, 200, text);
    return json;
  }

  /** Puts it through a drill, or heals it. */
  drill(action, settings) {
    return this.#ask("POST", `regions/${this.name}/${action}`, settings);
  }

  invitation() {
    return this.#ask("GET", "invitation");
  }

  members() {
    return this.#ask("GET", "regions");
  }

  /** Resolves to what it says of one region, which is itself by default. */
  async status(name = this.name) {
    return (await this.members()).find(({ region }) => region === name);
  }

  /** The first page of them. */
  conflicts(container) {
    return this.#ask("GET", "conflicts", {
      database: container.database.id,
      container: container.id,
    });
  }

  /** An SDK client that talks to this region alone, and so does not move on from it. */
  client(options) {
    return cosmosClient(this, { connectionPolicy: { enableEndpointDiscovery: false }, ...options });
  }

  /** The same container, through such a client. */
  open(container, options) {
    return this.client(options).database(container.database.id).container(container.id);
  }

  /** Resolves to it, once this region serves its items. */
  async untilHas(container) {
    const status = async () => (await cosmosRequest(this, "GET", itemsPath(container))).status;
    await eventuallyEqual(status, 200);
    return this.open(container);
  }

  untilHealthy() {
    return eventuallyEqual(async () => (await healthOf(this)).status, 200);
  }
}

/** Each region is also a property, under its name. */
export class Account {
  regions = [];
  #servers = [];

  /** A region, or another node of one, which is not started and is closed with the account. */
  prepare(name, options) {
    const server = new Region(name, options);
    this.#servers.push(server);
    return server;
  }

  /** The first region founds the account. The others join through it, or through `via`. */
  async add(name, { via = this.regions[0], ...options } = {}) {
    const region = this.prepare(name, {
      invitation: await via?.invitation(),
      ...options,
    });
    this[name] = region;
    await region.start();
    await region.untilHealthy();
    this.regions.push(region);
    return region;
  }

  /** `engines` has each region's engine under its name. */
  async addAll(engines) {
    for (const [name, engine] of Object.entries(engines)) {
      await this.add(name, { engine });
    }
    await this.untilLinked();
    return this;
  }

  /** Waits until each region is active, and follows all the others. */
  async untilLinked() {
    const isLinked = ({ state, links = [] }) =>
      state === "active" &&
      links.filter(({ connected }) => connected).length === this.regions.length - 1;
    await eventually("the regions to be linked", async () => {
      const members = await this.regions[0].members();
      return members.filter(isLinked).length === this.regions.length;
    });
  }

  /** A new container, as each region's client has it, by the region's name. */
  async createContainer(definition) {
    const { database } = await this.regions[0].client().databases.create({ id: uniqueName("db") });
    const body = { id: "items", partitionKey: { paths: ["/pk"] }, ...definition };
    const { container } = await database.containers.create(body);
    const copies = {};
    for (const region of this.regions) {
      copies[region.name] = await region.untilHas(container);
    }
    return copies;
  }

  /** Runs the writes one after the other, while no region hears of another's. */
  async apart(...writes) {
    const others = this.regions.slice(1);
    await Promise.all(others.map((region) => region.drill("isolate")));
    for (const write of writes) {
      await write();
      await sleep(CLOCK_TICK_MS);
    }
    await Promise.all(others.map((region) => region.drill("heal")));
  }

  async heal() {
    await Promise.all(this.regions.map((region) => region.drill("heal")));
    await this.untilLinked();
  }

  async close() {
    const endings = await Promise.allSettled(this.#servers.map((server) => server.close()));
    const failure = endings.find(({ status }) => status === "rejected");
    if (failure) {
      throw failure.reason;
    }
  }
}

/** An account without regions yet, which is closed when test `t` ends. */
export function newAccount(t) {
  const account = new Account();
  t.after(() => account.close());
  return account;
}

export const TWO_REGIONS = { north: "embedded", south: "embedded" };
export const THREE_REGIONS = { ...TWO_REGIONS, west: "embedded" };
export const MIXED_REGIONS = { north: "embedded", south: "postgresql" };

export function startAccount(t, engines = TWO_REGIONS) {
  return newAccount(t).addAll(engines);
}

/** A suite whose tests share an account, which is healed after each. */
export function describeWithAccount(title, engines, define) {
  describe(title, () => {
    const account = new Account();
    before(() => account.addAll(engines));
    afterEach(() => account.heal());
    define(account);
    after(() => account.close().catch(failTheRun));
  });
}

/** Resolves to a function that puts the region back as it is now. */
export async function backUp(region) {
  const copy = `${region.data}-copy`;
  await region.stop();
  cpSync(region.data, copy, { recursive: true });
  await region.start();
  return async () => {
    await region.kill();
    rmSync(region.data, { recursive: true });
    cpSync(copy, region.data, { recursive: true });
    await region.start();
  };
}

/** An item under the partition key "p". */
export function item(id, properties) {
  return { id, pk: "p", ...properties };
}

/** Waits until every copy of a container has just these items, given in the order of ids. */
export async function untilAllHold(copies, items) {
  for (const container of Object.values(copies)) {
    await eventuallyEqual(() => itemsIn(container), items);
  }
}

/** The container through an SDK client that learns the regions from `entry`, and prefers these. */
export function roaming(entry, container, preferredLocations, options) {
  return entry.open(container, { connectionPolicy: { preferredLocations }, ...options });
}

/** The names of the regions that the account document offers to clients. */
export async function advertisedBy(region) {
  const { json } = await cosmosRequest(region, "GET", "/");
  assert.deepEqual(json.readableLocations, json.writableLocations);
  return json.writableLocations.map(({ name }) => name);
}

/** Settings for `inject` that give every request for items a fault. */
export function always(fault) {
  return { fault, rate: 1, seconds: 600 };
}

export { assertFailed as assertRefused } from "./commands.js";
