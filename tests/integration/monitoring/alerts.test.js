// Each shipped alert, from its real cause: promtool runs the rules over what a server reported.
import assert from "node:assert/strict";
import { readFileSync, statfsSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { createBlobContainer, putBlob } from "../support/blobs.js";
import { cosmosRequest, createContainer, itemsPath } from "../support/cosmos.js";
import { openHub } from "../support/events.js";
import { times } from "../support/items.js";
import {
  ask,
  assertAllHold,
  MONITORING,
  promtool,
  replay,
  scrape,
  scrapeWhen,
  untilReason,
} from "../support/monitoring.js";
import { openOutbox, records } from "../support/outbox.js";
import { order, pair } from "../support/pairing.js";
import { Child, OWN_USER_NAMESPACE, run, temporaryDirectory } from "../support/process.js";
import { always, item, newAccount, startAccount } from "../support/regions.js";
import { BINARY, describeWithServer, newServer, startServer } from "../support/server.js";
import { administrationClient, numbered, openQueue, receive } from "../support/servicebus.js";
import { settingsFile } from "../support/settings.js";
import { startServerWithSyncs } from "../support/syncs.js";
import { eventually, sleep } from "../support/waiting.js";

const KIB = 1024;
const PAUSE_MS = 300;
const QUICK_COMMIT_SECONDS = 0.05;
const SLOW_REQUEST_MS = 500;
const CROWDED_DISK = 0.16;

const untested = new Set(
  readFileSync(join(MONITORING, "alerts.yml"), "utf8").match(/(?<=- alert: Holdfast)\w+/g),
);

/** `cause` resolves to series. Each of the alerts must fire once, with the labels that it gives. */
function itFires(names, circumstance, cause) {
  names.forEach((name) => untested.delete(name));
  it(`${names.join(" and ")}: ${circumstance}`, async (t) => {
    const outcome = await cause(t);
    if (outcome) {
      const firing = (name) => {
        const labels = { ...outcome.labels, ...outcome[name], alertname: `Holdfast${name}` };
        const matchers = Object.entries(labels).map(([key, is]) => `${key}=${JSON.stringify(is)}`);
        return `count(ALERTS{alertstate="firing",${matchers.join()}})`;
      };
      await assertAllHold(outcome.series, names.map(firing));
    }
  });
}

/** Resolves to series in which the action is repeated for as long as it takes. */
async function during(server, action) {
  const before = await scrape(server);
  await action();
  return replay(before, await scrape(server));
}

/** Resolves to series in which the metric stays as it is, once it is as expected. */
async function standing(server, ...condition) {
  const first = await scrapeWhen(server, ...condition);
  return replay(first, await scrape(server));
}

/** Resolves to series in which the metric, once it has begun to, goes on rising. */
async function rising(server, name, labels, { action, also = [] } = {}) {
  const before = await scrapeWhen(server, name, labels, (value) => value > 0);
  await action?.();
  const after = await scrapeWhen(server, name, labels, (age) => age > before.value(name, labels));
  return replay(before, after, [name, ...also]);
}

function write(server, container, body) {
  const headers = { "x-ms-documentdb-is-upsert": "true" };
  return cosmosRequest(server, "POST", itemsPath(container), { body, headers, partitionKey: "p" });
}

function labelsOf(container) {
  return { database: container.database.id, container: container.id };
}

/** A hub with three events in one partition, and a checkpoint at that one of them. */
async function checkpointedHub(server, sequence) {
  const { hub, producer } = await openHub(server, { PartitionCount: 2 });
  await producer.sendBatch(numbered(3), { partitionId: "1" });
  const metadata = { sequencenumber: String(sequence), offset: String(sequence) };
  const name = `localhost/${hub}/$default/checkpoint/1`;
  await putBlob(await createBlobContainer(server), name, "", { metadata });
  return `${hub}/ConsumerGroups/$Default`;
}

describeWithServer("alerts about entities and containers", (server) => {
  itFires(["DeadLetters"], "a receiver gives up on a message", async () => {
    const { name: entity, sender, receiver } = await openQueue(server);
    await sender.sendMessages({ body: "poison" });
    await receiver.deadLetterMessage((await receive(receiver, 1))[0]);
    const series = await standing(server, "holdfast_dead_letters", { entity }, 1);
    return { series, labels: { entity } };
  });

  itFires(["ConsumersStopped"], "nobody receives", async () => {
    const { name: entity, sender } = await openQueue(server);
    await sender.sendMessages({ body: "waiting" });
    const series = await rising(server, "holdfast_oldest_message_age_seconds", { entity });
    return { series, labels: { entity } };
  });

  itFires(["BacklogGrowing"], "more is sent than completed", async () => {
    const { name: entity, sender, receiver } = await openQueue(server);
    await sender.sendMessages(numbered(10));
    const action = async () => {
      await sender.sendMessages(numbered(5));
      await receiver.completeMessage((await receive(receiver, 1))[0]);
      await scrapeWhen(server, "holdfast_active_messages", { entity }, 14);
    };
    const options = { action, also: ["holdfast_active_messages"] };
    const series = await rising(server, "holdfast_oldest_message_age_seconds", { entity }, options);
    await assertAllHold(series, [
      `count(absent(ALERTS{alertname="HoldfastConsumersStopped",entity="${entity}"}))`,
    ]);
    return { series, labels: { entity } };
  });

  itFires(["EntityNearlyFull", "HealthRed"], "a queue fills up", async () => {
    const { name: entity, sender } = await openQueue(server, { maxSizeInMegabytes: 1 });
    await Promise.all(times(5, () => sender.sendMessages({ body: Buffer.alloc(200 * KIB) })));
    const series = await standing(server, "holdfast_active_messages", { entity }, 5);
    await administrationClient(server).deleteQueue(entity);
    return { series, EntityNearlyFull: { entity }, HealthRed: { check: "size" } };
  });

  itFires(["ConsumerLag"], "a checkpoint stays behind", async () => {
    const entity = await checkpointedHub(server, 0);
    const labels = { entity, partition: "1" };
    const series = await rising(server, "holdfast_consumer_lag_seconds", labels);
    return { series, labels: { entity } };
  });

  itFires(["RequestsThrottled", "ThroughputNearlyUsed"], "writes cost too much", async () => {
    const container = await createContainer(server, { throughput: 400 });
    const { database, container: name } = labelsOf(container);
    await scrapeWhen(server, "holdfast_node_request_units_total", { container: name }, 0);
    const series = await during(server, async () => {
      const costly = item("costly", { terms: times(100_000, (number) => number) });
      assert.equal((await write(server, container, costly)).status, 201);
      assert.equal((await write(server, container, item("late"))).status, 429);
    });
    const payer = `${database}/${name}`;
    return { series, RequestsThrottled: labelsOf(container), ThroughputNearlyUsed: { payer } };
  });

  itFires(["OutboxStuck"], "its queue is disabled", async () => {
    const { container, queue } = await openOutbox(server, { settings: { status: "SendDisabled" } });
    await container.items.create(item("order", { $outbox: records(queue, 1) }));
    const labels = labelsOf(container);
    return { series: await rising(server, "holdfast_outbox_oldest_age_seconds", labels), labels };
  });

  itFires(["OutboxParked"], "a record lacks its session", async () => {
    const { container, queue } = await openOutbox(server, { settings: { requiresSession: true } });
    await container.items.create(item("order", { $outbox: records(queue, 1) }));
    const labels = labelsOf(container);
    return { series: await standing(server, "holdfast_outbox_parked_records", labels, 1), labels };
  });

  itFires(["BackupsStopped"], "the command that takes them has ended", async (t) => {
    const args = ["backup", temporaryDirectory(), "--data", server.data, "--continuous"];
    const child = new Child(BINARY, args);
    t.after(() => child.stop("SIGKILL"));
    await scrapeWhen(server, "holdfast_backup_interval_seconds", {}, 1);
    await child.stop("SIGTERM");
    return { series: await rising(server, "holdfast_backup_age_seconds", {}) };
  });

  itFires(["Drained"], "a drain is forgotten", async (t) => {
    t.after(() => server.api("POST", "drain/end"));
    await server.api("POST", "drain");
    return { series: await standing(server, "holdfast_draining", {}, 1) };
  });
});

/** It is told of a small share of a core and of little memory, and its disk is nearly full. */
async function startCrampedServer(t) {
  const mounts = [...OWN_USER_NAMESPACE, "--mount", "sh", "-ec"];
  const trial = await run("unshare", [...mounts, "mount -t tmpfs none /sys/fs/cgroup"]);
  if (trial.status !== 0) {
    t.skip(`nothing can be mounted here: ${trial.stderr}`);
    return undefined;
  }
  // Its operands are the program, "serve", "--data" and the directory.
  const script = `
    mount -t tmpfs none /sys/fs/cgroup
    echo "1 1000000" > /sys/fs/cgroup/cpu.max
    echo 20000000 > /sys/fs/cgroup/memory.max
    mkdir -p -m 700 "$3" "$3/store"
    mount -t tmpfs -o size=32m none "$3/store"
    exec 9> "$3/store/filler"
    fallocate --length 28M "$3/store/filler"
    rm "$3/store/filler"
    exec "$0" "$@"`;
  return startServer(t, { engine: "embedded", wrapper: ["unshare", ...mounts, script] });
}

async function underDrill(t, action, settings) {
  const region = await newAccount(t).add("north");
  const container = await createContainer(region);
  await region.drill(action, settings);
  return during(region, () => write(region, container, item("a")));
}

describe("alerts about servers and regions", { concurrency: 3 }, () => {
  itFires(["NotServing", "MetricsIncomplete"], "the disk is stuck", async (t) => {
    const { server, syncs } = await startServerWithSyncs(t, "embedded");
    syncs.hold();
    const series = await standing(server, "holdfast_sample_complete", {}, 0);
    syncs.restore();
    return { series };
  });

  itFires(["SlowCommits"], "the disk is slow", async (t) => {
    const { server, syncs } = await startServerWithSyncs(t, "embedded");
    const container = await createContainer(server);
    const series = await during(server, () => {
      syncs.slowDown();
      return write(server, container, item("a"));
    });
    syncs.restore();
    return { series };
  });

  itFires(["CpuHigh", "MemoryHigh", "DiskFilling"], "the machine is too small", async (t) => {
    const server = await startCrampedServer(t);
    if (!server) {
      return undefined;
    }
    assert.equal((await untilReason(server, "disk", "local")).level, "yellow");
    assert.equal((await untilReason(server, "memory", "local")).level, "red");
    return { series: await during(server, () => createContainer(server)) };
  });

  itFires(["Down"], "the server has stopped", async (t) => {
    const server = await newServer(t).start();
    await server.stop();
    // Prometheus itself records whether a scrape has worked.
    const up = await scrape(server).then(
      () => 1,
      () => 0,
    );
    return { series: [{ series: 'up{job="holdfast-nodes",instance="a"}', values: `${up}+0x40` }] };
  });

  itFires(["StoreAtRisk"], "PostgreSQL has no standby", async (t) => {
    const server = await startServer(t, { engine: "postgresql" });
    return { series: await standing(server, "holdfast_node_health", { check: "store" }, 1) };
  });

  itFires(["ServerErrors"], "requests get 503", async (t) => ({
    series: await underDrill(t, "inject", always("503")),
  }));

  itFires(["SlowRequests"], "requests are held up", async (t) => ({
    series: await underDrill(t, "inject", { ...always("latency"), ms: SLOW_REQUEST_MS + 1 }),
    labels: { operation: "write" },
  }));

  itFires(["NamespaceThrottled"], "a sender outruns its units", async (t) => {
    const server = await startServer(t, {
      args: ["--config", settingsFile({ ThroughputUnits: 1 })],
    });
    const { producer } = await openHub(server);
    const send = () => producer.sendBatch(numbered(5000), { partitionId: "0" });
    const series = await during(server, () =>
      assert.rejects(Promise.all(times(3, send)), { code: "ServerBusyError" }),
    );
    const [{ name }] = await ask(server, "namespaces");
    assert.match((await untilReason(server, "throttling", name)).text, /throughput units/);
    return { series, labels: { units: "throughput" } };
  });

  itFires(["ReplicationLag"], "a region is cut off", async (t) => {
    const { north, south } = await startAccount(t);
    await south.drill("isolate");
    await scrapeWhen(north, "holdfast_replication_connected", {}, 0);
    const series = await rising(north, "holdfast_replication_lag_seconds", { from: "south" });
    return { series, labels: { region: "north", from: "south" } };
  });

  itFires(["PairingLag", "PairingSplit"], "a side is promoted while it is cut off", async (t) => {
    const { north, south } = await startAccount(t);
    await pair(north, south);
    await south.drill("isolate");
    const { sender } = await openQueue(north);
    await sender.sendMessages(numbered(3));
    await scrapeWhen(north, "holdfast_pairing_lag_messages", { partner: "south" }, 3);
    assert.match(
      (await untilReason(north, "pairing", "default")).text,
      /out of touch.* 3 messages/,
    );
    const norths = await rising(north, "holdfast_pairing_lag_seconds", { namespace: "default" });
    const passive = await standing(south, "holdfast_pairing_active", {}, 0);
    const isQuiet = 'count(absent(ALERTS{alertname="HoldfastPairingSplit"}))';
    await assertAllHold([...norths, ...passive], [isQuiet]);

    await order(south, "promote", { force: true });
    const souths = await standing(south, "holdfast_pairing_active", {}, 1);
    return { series: [...norths, ...souths], labels: { region: "north", partner: "south" } };
  });

  itFires(["Conflicts"], "two regions write one item", async (t) => {
    const account = await startAccount(t);
    const { north, south } = await account.createContainer();
    const conflicts = [account.north, "holdfast_node_conflicts_total", labelsOf(north)];
    const before = await scrapeWhen(...conflicts, 0);
    await account.apart(...[north, south].map((copy) => () => copy.items.create(item("a"))));
    return { series: replay(before, await scrapeWhen(...conflicts, 1)), labels: labelsOf(north) };
  });
});

/** Its `work` uses one of everything, and leaves nothing undone. */
async function startHealthyRegion(t) {
  const account = newAccount(t);
  const args = ["--config", settingsFile({ MessagingUnits: 1 })];
  const server = await account.add("north", { args });
  await pair(server, await account.add("south"));
  await account.untilLinked();
  const { container, queue } = await openOutbox(server, { definition: { throughput: 100_000 } });
  const { sender, receiver } = await openQueue(server);
  const entity = await checkpointedHub(server, 2);
  await scrapeWhen(server, "holdfast_consumer_lag_events", { entity, partition: "1" }, 0);
  await server.json("backup", temporaryDirectory());
  await scrapeWhen(server, "holdfast_backup_age_seconds", {}, (age) => age > 0);
  const work = async () => {
    await container.items.upsert(item("order", { $outbox: records(queue, 1) }));
    await container.item("order", "p").read();
    await sender.sendMessages({ body: "work" });
    await receiver.completeMessage((await receive(receiver, 1))[0]);
    await scrapeWhen(server, "holdfast_outbox_waiting_records", {}, 0);
  };
  return { server, work };
}

/** Resolves to nothing if a busy machine has held the work up, which is rightly called slow. */
async function seriesIfQuick(server, work) {
  const before = await scrape(server);
  await work();
  const tookMs = performance.now() - before.timeMs;
  await sleep(PAUSE_MS);
  const after = await scrape(server);
  const commits = (part) => {
    const name = `holdfast_node_commit_duration_seconds_${part}`;
    return after.value(name) - before.value(name);
  };
  const isQuick = commits("sum") / commits("count") < QUICK_COMMIT_SECONDS;
  return isQuick && tookMs < SLOW_REQUEST_MS && replay(before, after);
}

/** A pattern for those that rightly fire if the disk of the tests is nearly full. */
function alertsOfThisMachine(server) {
  const { bavail, blocks } = statfsSync(server.data);
  const isCrowded = bavail / blocks < CROWDED_DISK;
  return isCrowded ? "HoldfastDiskFilling|HoldfastHealthRed" : "";
}

describe("the shipped files", () => {
  it("have no alert without a test", () => assert.deepEqual([...untested], []));

  it("are a valid configuration for Prometheus", () =>
    promtool(["check", "config", "--syntax-only", join(MONITORING, "prometheus.yml")]));

  it("raise no alert on a healthy region, and fill every panel of the dashboard", async (t) => {
    const { server, work } = await startHealthyRegion(t);
    const dashboard = JSON.parse(readFileSync(join(MONITORING, "dashboard.json")));
    const queries = dashboard.panels
      .flatMap(({ targets = [] }) => targets)
      .map(({ expr }) => expr.replaceAll("$region", ".+").replaceAll("$__rate_interval", "5m"));
    const series = await eventually("work without a hitch", () => seriesIfQuick(server, work));
    await assertAllHold(series, [
      `count(absent(ALERTS{alertname!~"${alertsOfThisMachine(server)}"}))`,
      ...queries.map((query) => `count(${query}) > bool 0`),
    ]);
  });
});
