// Nodes and PostgreSQL servers fail in the middle of moves, under load through a gateway.
import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { Postgres, sql } from "../support/postgres.js";
import { Server } from "../support/server.js";
import { eventually } from "../support/waiting.js";
import { assertTidy, report, Writers } from "./region.js";

// Of a namespace, of items and of events.
const SHARDS = "1,2,100";

// Where a trigger in the target can hold a move.
const GATES = {
  copying: { table: "log", event: "INSERT", condition: "true" },
  sealed: {
    table: "shards",
    event: "UPDATE",
    condition: "NEW.brought_by_move IS DISTINCT FROM OLD.brought_by_move",
  },
  decided: { table: "shards", event: "UPDATE", condition: "NEW.is_here AND NOT OLD.is_here" },
};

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
    for (const url of urls) {
      await sql(
        url,
        `CREATE TABLE closed_gates (name text);
         CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           WHILE EXISTS (SELECT FROM public.closed_gates WHERE name = TG_NAME) LOOP
             PERFORM pg_sleep(0.02);
           END LOOP;
           RETURN NULL;
         END $$`,
      );
    }
    for (const [name, { table, event, condition }] of Object.entries(GATES)) {
      const mode = name === "copying" ? "REPLICA" : "";
      const trigger = `CREATE TRIGGER ${name} AFTER ${event} ON holdfast.${table}
        FOR EACH ROW WHEN (${condition}) EXECUTE FUNCTION gate();
        ALTER TABLE holdfast.${table} ENABLE ${mode} TRIGGER ${name}`;
      await Promise.all(urls.map((url) => sql(url, trigger)));
    }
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
    await sql(target.url, `INSERT INTO closed_gates VALUES ('${gate}')`);
    const args = ["shard", "move", SHARDS, "--to", String(to), "--no-wait"];
    const [{ move }] = await report(gateway, ...args);
    const sleepers = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    await eventually("the move to reach the gate", () => sql(target.url, sleepers));
    const isMover = ({ stderr }) => stderr.includes(`move ${move}: copying`);
    const mover = await eventually("the mover to show", () => nodes.find(isMover));

    const openGate = () => sql(target.url, "DELETE FROM closed_gates");
    await strike({ mover, source, target, openGate });
    const outcome = await eventually("the move to end", async () => {
      const { status, stdout } = await gateway.command("shard", "moves", "--json");
      return status === 0 && JSON.parse(stdout).find((each) => each.move === move && each.over);
    });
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
