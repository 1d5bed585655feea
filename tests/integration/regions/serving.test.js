// `serve --regions`, and the options of `serve` that concern regions.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { cosmosClient, cosmosRequest, createContainer } from "../support/cosmos.js";
import { times } from "../support/items.js";
import { LOOPBACK, randomPortOffset } from "../support/ports.js";
import { temporaryDirectory } from "../support/process.js";
import { advertisedBy, assertRefused, item, untilAllHold } from "../support/regions.js";
import { holdfast, startServer } from "../support/server.js";
import { eventually } from "../support/waiting.js";

const NAMES = ["north", "south", "west"];
const PORT_STEP = 10;
const MAX_REGIONS = 16;

function startThree(t, ...args) {
  return startServer(t, { engine: "embedded", args: ["--regions", NAMES.join(), ...args] });
}

async function envOf(server, name) {
  const { stdout, stderr } = await server.command("env", "--region", name, "--json");
  assert.equal(stderr, "");
  return JSON.parse(stdout);
}

/** The container in each region, through clients that prefer it. */
async function copiesOf(server, container) {
  const copies = {};
  for (const name of NAMES) {
    const client = cosmosClient(server, { connectionPolicy: { preferredLocations: [name] } });
    copies[name] = client.database(container.database.id).container(container.id);
    await eventually("the container", () => copies[name].read().catch(() => false));
  }
  return copies;
}

describe("serve --regions", () => {
  it("is ready with every region, each on ports of its own", async (t) => {
    const server = await startThree(t);
    for (const [index, name] of NAMES.entries()) {
      const env = await envOf(server, name);
      const port = server.port("documents") + index * PORT_STEP;
      assert.equal(new URL(env.COSMOS_ENDPOINT).port, String(port));
      assert.deepEqual(await advertisedBy({ env }), NAMES);
      assert.equal(existsSync(join(server.data, "regions", name)), index > 0);
    }
    assertRefused(await server.command("env", "--region", "east"), /no region 'east'/);
  });

  it("replicates, takes drills, and keeps all over a crash", async (t) => {
    const server = await startThree(t);
    const copies = await copiesOf(server, await createContainer(server));
    assert.equal((await server.command("region", "isolate", "west")).status, 0);
    for (const name of NAMES) {
      await copies[name].items.create(item(name));
    }

    await server.kill();
    await server.start();
    await untilAllHold([copies.north, copies.south], [item("north"), item("south")]);
    await untilAllHold([copies.west], [item("west")]);
    assert.equal((await server.command("region", "heal", "west")).status, 0);
    await untilAllHold(
      copies,
      NAMES.map((name) => item(name)),
    );
  });

  it("gives every region the public key under --emulator", async (t) => {
    const server = await startThree(t, "--emulator");
    const env = { ...(await envOf(server, "west")), COSMOS_KEY: server.env.COSMOS_KEY };
    assert.equal((await cosmosRequest({ env }, "GET", "/dbs")).status, 200);
  });
});

describe("a lone server", () => {
  it("is the region 'local', and its own hub", async (t) => {
    const server = await startServer(t);
    const [only, ...others] = JSON.parse((await server.command("status", "--json")).stdout);
    assert.deepEqual([only.region, only.state, only.hub, others], ["local", "active", true, []]);
    const { json } = await cosmosRequest(server, "GET", "/");
    assert.equal(json.enableMultipleWriteLocations, false);
  });
});

describe("serve refuses", () => {
  const tooMany = times(MAX_REGIONS + 1, (n) => `r${n}`).join();
  for (const [args, cause] of [
    [["--regions", "a,a"], /twice|already/],
    [["--regions", "a,,b"], /name/],
    [["--regions", "a,../b"], /name/],
    [["--regions", tooMany], /16/],
    [["--regions", "a,b", "--region", "a"], /--regions/],
    [["--regions", "a,b", "--join", `${LOOPBACK}:1`], /--regions/],
    [["--regions", "a,b", "--store", `postgresql://${LOOPBACK}:1/none`], /--regions/],
    [["--region", "a/b"], /name/],
    [["--region", "a".repeat(300)], /name/],
    [["--region-address", `${LOOPBACK}:99999`], /port|PORT/],
    [["--region-address", "nothing after the colon:"], /port|PORT/],
    [["--region", "a", "--join", `${LOOPBACK}:1`, "--secret-file", "absent"], /absent/],
  ]) {
    it(args.join(" ").slice(0, 80), async () => {
      const cwd = temporaryDirectory();
      const place = ["--data", "data", "--port-offset", String(randomPortOffset())];
      assertRefused(await holdfast(["serve", ...place, ...args], { cwd }), cause);
    });
  }
});
