// Nodes and PostgreSQL servers fail in the middle of moves, under load through a gateway.
import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { Postgres } from "../support/postgres.js";
import { Server } from "../support/server.js";
import { eventually } from "../support/waiting.js";
import { buildGates, closeGate, openGates, untilHeldAtGate } from "./gates.js";
import { assertTidy, outcomeOf, report, Writers } from "./region.js";

// Of a namespace, of items and of events.
const SHARDS = "1,2,100";

describe("a move that is interrupted", () => {
  let clusters;
  let urls;
  let nodes;
  let gateway;
  let writers;

  before(async () => {
    clusters = await Promise.all([Postgres.create(), Postgres.create()]);
    urls = clusters.map(({ url }) => url);
    nodes = [new Server({ storeUrl: urls[0] }), new Server({ storeUrl: urls[0] })];
    gateway = new Server({ storeUrl: urls[0], args: ["--gateway"] });
    await nodes[0].start();
    await nodes[0].stop();
    for (const server of [...nodes, gateway]) {
      server.moreStoreUrls = [urls[1]];
      await server.start();
    }
    await Promise.all(urls.map(buildGates));
    writers = await Writers.open(gateway);
    writers.start();
  });

  after(async () => {
    await gateway.close();
    await Promise.all(nodes.map((node) => node.close()));
    await Promise.all(clusters.map((cluster) => cluster.destroy()));
  });

  /** Holds a move at a gate, has `strike` do its worst, and resolves to how the move ends. */
  async function interrupt(gate, strike) {
    await writers.untilMore(5);
    const places = await report(gateway, "shard", "list");
    const from = places.find(({ shard }) => shard === 1).store;
    const to = 3 - from;
    const [source, target] = [clusters[from - 1], clusters[to - 1]];
    await closeGate(target.url, gate);
    const args = ["shard", "move", SHARDS, "--to", String(to), "--no-wait"];
    const [{ move }] = await report(gateway, ...args);
    await untilHeldAtGate(target.url);
    const isMover = ({ stderr }) => stderr.includes(`move ${move}: copying`);
    const mover = await eventually("the mover to show", () => nodes.find(isMover));

    const openGate = () => openGates(target.url);
    await strike({ mover, source, target, openGate });
    const outcome = await outcomeOf(gateway, move);
    await writers.untilMore(5);
    await assertTidy(gateway, urls);
    return outcome.stage;
  }

  async function crashAndStart(postgres) {
    await postgres.crash();
    await postgres.start();
  }

  it("is undone if its node is killed with the source sealed", async () => {
    const stage = await interrupt("sealed", async ({ mover, openGate }) => {
      await mover.kill();
      await openGate();
      await writers.untilMore(5);
      await mover.start();
    });
    assert.equal(stage, "undone");
  });

  it("is undone by another node if its own freezes, and wakes to no effect", async () => {
    const stage = await interrupt("sealed", async ({ mover, openGate }) => {
      process.kill(mover.pid, "SIGSTOP");
      await openGate();
      await writers.untilMore(5).finally(() => process.kill(mover.pid, "SIGCONT"));
    });
    assert.equal(stage, "undone");
  });

  it("is finished if the target crashes after the decision", async () => {
    const stage = await interrupt("decided", async ({ target, openGate }) => {
      await crashAndStart(target);
      await openGate();
    });
    assert.equal(stage, "switched");
  });

  it("is undone if the source crashes during the copy", async () => {
    const stage = await interrupt("copying", async ({ source, openGate }) => {
      await crashAndStart(source);
      await openGate();
    });
    assert.equal(stage, "undone");
  });

  it("has lost nothing that was acknowledged", async () => {
    assert.deepEqual(await writers.audit(), []);
  });
});
