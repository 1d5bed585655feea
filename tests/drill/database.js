// The drill's own view of PostgreSQL, which goes through no Holdfast node.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { signalPostgres, sql } from "../integration/support/postgres.js";
import { Child } from "../integration/support/process.js";
import { eventually, sleep } from "../integration/support/waiting.js";
import { endOfLastStall, now } from "./clock.js";

const RECONNECT_DELAY_MS = 500;

// A primary answers each time that a synchronous commit has gone through.
const COMMIT_REPEATEDLY = `
  SELECT pg_logical_emit_message(true, 'drill', '') WHERE NOT pg_is_in_recovery() \\watch 0.05
`;
const LOG_POSITION = /^[0-9A-F]+\/[0-9A-F]+$/;

// Every claim and commit updates its shard's row, so this sees who made each one that took effect.
// Term 0 is no lease: a node that is starting claims the shard of the cluster's keys in it.
const RECORD_WRITERS = `
  CREATE TABLE public.writers (arrival serial, shard bigint, term bigint, address inet,
    PRIMARY KEY (shard, term, address));
  CREATE FUNCTION public.record_writer() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS $$
    BEGIN
      INSERT INTO public.writers (shard, term, address)
        VALUES (NEW.shard, NEW.term, inet_client_addr()) ON CONFLICT DO NOTHING;
      RETURN NULL;
    END $$;
  CREATE TRIGGER record_writer AFTER UPDATE ON holdfast.shards
    FOR EACH ROW WHEN (NEW.term > 0) EXECUTE FUNCTION public.record_writer();
`;
const LIST_WRITERS = "SELECT json_agg(writers ORDER BY arrival) FROM public.writers";

const WAITING_COMMITS = `
  FROM pg_stat_activity
  WHERE wait_event = 'SyncRep' AND usename = 'holdfast' AND query LIKE '%holdfast.commit%'
`;

export class Database {
  #cluster;
  #commitTimes = [];

  constructor(cluster) {
    this.#cluster = cluster;
    cluster.zones.forEach((zone) => this.#watchCommits(zone));
  }

  /** Resolves once PostgreSQL has committed again, after the moment `fromMs`. */
  async commitsAfter(fromMs) {
    await eventually("PostgreSQL to commit again", () => this.#commitTimes.at(-1) > fromMs);
  }

  /** It can stall twice: a standby that was ahead of the new primary has to be rewound. */
  recoveredAt(fromMs) {
    return endOfLastStall(fromMs, this.#commitTimes) ?? fromMs;
  }

  /** As a power cut would, so that Patroni has no chance to give up its lock. */
  async kill(zone) {
    const lockFile = join(zone.state, "holdfast-patroni", "data", "postmaster.pid");
    const killed = zone.patroni.stop("SIGKILL");
    signalPostgres(parseInt(readFileSync(lockFile, "utf8")), "SIGKILL");
    await killed;
  }

  /** Stops the standbys from receiving. Resolves to a function that lets them start afresh. */
  async pauseStandbys(standbys) {
    const ask = (zone) => this.#sql(zone, "SELECT pid FROM pg_stat_wal_receiver");
    const receivers = (await Promise.all(standbys.map(ask))).map((pid) => parseInt(pid));
    receivers.forEach((pid) => process.kill(pid, "SIGSTOP"));
    return () => {
      // Told to end first, a receiver never stores what has piled up in its socket.
      receivers.forEach((pid) => process.kill(pid, "SIGTERM"));
      receivers.forEach((pid) => process.kill(pid, "SIGCONT"));
    };
  }

  /**
   * Waits until two of Holdfast's commits wait for a standby, and cancels the wait of one.
   * PostgreSQL then shows that commit and calls it a success, with only a warning.
   */
  async cancelOneWaitingCommit(primary) {
    const count = () => this.#sql(primary, `SELECT count(*) ${WAITING_COMMITS}`);
    await eventually("commits to wait for a standby", async () => (await count()) >= 2);
    await this.#sql(primary, `SELECT pg_cancel_backend(min(pid)) ${WAITING_COMMITS}`);
  }

  async recordWriters(primary) {
    await this.#sql(primary, RECORD_WRITERS);
  }

  /** Resolves to each {shard, term, address} that has written, in the order of its first write. */
  async writers(primary) {
    return JSON.parse(await this.#sql(primary, LIST_WRITERS));
  }

  #url({ address }) {
    const password = this.#cluster.secrets.password("postgres");
    return `postgresql://postgres:${password}@${address}/holdfast?connect_timeout=5`;
  }

  #sql(zone, statements) {
    return sql(this.#url(zone), statements);
  }

  // A session on a standby outlives its promotion, so no time is lost in connecting.
  async #watchCommits(zone) {
    const args = ["--no-psqlrc", "--tuples-only", "--no-align", this.#url(zone)];
    for (;;) {
      const watcher = new Child("psql", args, { input: COMMIT_REPEATEDLY });
      createInterface(watcher.process.stdout).on("line", (line) => {
        if (LOG_POSITION.test(line)) {
          this.#commitTimes.push(now());
        }
      });
      await watcher.ended;
      await sleep(RECONNECT_DELAY_MS);
    }
  }
}
