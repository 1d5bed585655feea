import assert from "node:assert/strict";
import { cpSync, rmSync } from "node:fs";
import { describe, it } from "node:test";
import { Ledger, NO_FAULTS } from "./support/ledger.js";
import { NO_PIPELINE_FAULTS, Pipeline } from "./support/pipeline.js";
import { Postgres } from "./support/postgres.js";
import { temporaryDirectory } from "./support/process.js";
import { SEED, SeededRandom } from "./support/random.js";
import { ENGINES, startServer } from "./support/server.js";
import { eventually, sleep } from "./support/waiting.js";

const KILLS = 50;
const PIPELINE_KILLS = 15;
const GRACEFUL_STOPS = 3;
const POSTGRES_CRASHES = 3;
const LONGEST_DELAY_MS = 60;

/** Runs the load, and calls `interrupt` at a random moment once it is under way. */
async function interruptLoad(ledger, random, interrupt) {
  await ledger.startLoad();
  await ledger.untilMore(ledger.completed);
  await sleep(random.below(LONGEST_DELAY_MS));
  await interrupt();
  await ledger.stopLoad();
}

async function auditAfterRestarts(t, engine, rounds, end) {
  const server = await startServer(t, { engine });
  const ledger = await Ledger.open(server);
  const random = new SeededRandom(t.name);
  for (let round = 0; round < rounds; round++) {
    await interruptLoad(ledger, random, () => end(server));
    await server.start();
    await ledger.checkDocuments();
  }
  const faults = await ledger.audit();
  t.diagnostic(`seed ${SEED}: ${ledger.sent.size} sent, ${ledger.completed.size} completed`);
  return faults;
}

describe("under the quickstart's load", () => {
  for (const engine of ENGINES) {
    it(`${KILLS} kills undo nothing that was acknowledged (${engine})`, async (t) => {
      const faults = await auditAfterRestarts(t, engine, KILLS, (server) => server.kill());
      assert.deepEqual(faults, NO_FAULTS);
    });

    it(`SIGTERM ends the server cleanly and undoes nothing (${engine})`, async (t) => {
      const faults = await auditAfterRestarts(t, engine, GRACEFUL_STOPS, (server) => server.stop());
      assert.deepEqual(faults, NO_FAULTS);
    });
  }

  it("the server outlives crashes of PostgreSQL, and they undo nothing", async (t) => {
    // Unless the server overrides these, a crash loses the latest commits.
    const settings = { synchronous_commit: "off", wal_writer_delay: "10s" };
    const postgres = await Postgres.create({ settings });
    const server = await startServer(t, { storeUrl: postgres.url });
    t.after(() => postgres.destroy());
    const ledger = await Ledger.open(server);
    const random = new SeededRandom(t.name);
    const count = (pattern) => server.stderr.match(pattern)?.length ?? 0;

    for (let round = 0; round < POSTGRES_CRASHES; round++) {
      await interruptLoad(ledger, random, () => postgres.crash());
      await postgres.start();
      await eventually("the shards to reload", () => count(/will reload/g) === count(/reloaded/g));
      await ledger.checkDocuments();
    }
    await interruptLoad(ledger, random, () => server.stop());
    await server.start();

    assert.deepEqual(await ledger.audit(), NO_FAULTS);
  });

  it("the audit notices every kind of fault when the data is rolled back", async (t) => {
    const server = await startServer(t);
    const ledger = await Ledger.open(server);
    const earlierData = temporaryDirectory();
    const sendAndKill = async () => {
      await ledger.startLoad({ workers: 0 });
      await ledger.untilMore(ledger.sent);
      await server.kill();
      await ledger.stopLoad();
    };
    await sendAndKill();
    cpSync(server.data, earlierData, { recursive: true });
    await server.start();
    assert.deepEqual(await ledger.audit(), NO_FAULTS);
    await sendAndKill();

    rmSync(server.data, { recursive: true });
    cpSync(earlierData, server.data, { recursive: true });
    await server.start();

    for (const [kind, ids] of Object.entries(await ledger.audit())) {
      assert.notDeepEqual(ids, [], kind);
    }
  });
});

describe("under a load of topics, sessions and transactions", () => {
  for (const engine of ENGINES) {
    it(`${PIPELINE_KILLS} kills undo nothing and tear nothing (${engine})`, async (t) => {
      const server = await startServer(t, { engine });
      const pipeline = await Pipeline.create(server);
      const random = new SeededRandom(t.name);
      for (let round = 0; round < PIPELINE_KILLS; round++) {
        await pipeline.runUntil(async () => {
          await sleep(random.below(LONGEST_DELAY_MS));
          await server.kill();
        });
        await server.start();
      }
      assert.deepEqual(await pipeline.audit(), NO_PIPELINE_FAULTS);
      t.diagnostic(
        `seed ${SEED}: ${pipeline.sent.size} sent, ${pipeline.committed.size} committed`,
      );
    });
  }

  it("the audit notices every kind of fault", async (t) => {
    const server = await startServer(t);
    const pipeline = await Pipeline.create(server);
    await pipeline.runUntil(() => server.kill());
    await server.start();
    await pipeline.damage();

    for (const [kind, found] of Object.entries(await pipeline.audit())) {
      assert.notDeepEqual(found, [], kind);
    }
  });
});
