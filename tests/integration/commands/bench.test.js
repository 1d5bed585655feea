// `holdfast bench`: the workloads run, and clean up after themselves.
import assert from "node:assert/strict";
import { it } from "node:test";
import { cosmosClient } from "../support/cosmos.js";
import { page, startScriptedServer } from "../support/scripted.js";
import { describeWithServer, holdfast } from "../support/server.js";
import { administrationClient } from "../support/servicebus.js";

describeWithServer("holdfast bench", (server) => {
  it("runs every workload on documents, with queries after the changes", async () => {
    const names = ["read", "replace", "patch", "query", "top", "group", "insert", "batch"];
    const options = ["--seconds", "1", "--items", "255", "--clients", "2", "--json"];
    const { stdout, stderr } = await server.command("bench", ...names, ...options);
    assert.equal(stderr, "");
    const busy = JSON.parse(stdout).filter(({ count }) => count > 0);
    const busyNames = busy.map(({ workload }) => workload);
    assert.deepEqual(busyNames, names);
    assert.equal(busy.at(-1).count % 100, 0);
    const { resources } = await cosmosClient(server).databases.readAll().fetchAll();
    assert.deepEqual(resources, []);
  });

  it("runs every workload on messages", async () => {
    const names = ["send", "queue", "sessions", "dedup", "topic", "fill", "drain"];
    const options = ["--seconds", "1", "--window", "20", "--backlog", "333", "--json"];
    const { stdout, stderr } = await server.command("bench", ...names, ...options);
    assert.equal(stderr, "");
    const busy = JSON.parse(stdout).filter(({ count }) => count > 0);
    const counts = Object.fromEntries(busy.map(({ workload, count }) => [workload, count]));
    assert.deepEqual(Object.keys(counts), names);
    assert.deepEqual([counts.topic % 10, counts.fill, counts.drain], [0, 333, 333]);
    const admin = administrationClient(server);
    assert.equal((await admin.listQueues().next()).done, true);
    assert.equal((await admin.listTopics().next()).done, true);
  });

  it("runs every workload through the library", async () => {
    const names = ["hf-read", "hf-send", "process", "unrelayed"];
    const options = ["--seconds", "1", "--items", "50", "--clients", "2", "--backlog", "120"];
    const { stdout, stderr } = await server.command("bench", ...names, ...options, "--json");
    assert.equal(stderr, "");
    const busy = JSON.parse(stdout).filter(({ count }) => count > 0);
    assert.deepEqual(
      busy.map(({ workload }) => workload),
      names,
    );
    assert.equal((await administrationClient(server).listQueues().next()).done, true);
  });

  it("runs every workload on events", async () => {
    const names = ["append", "event", "replay", "behind"];
    const options = ["--seconds", "1", "--window", "100", "--backlog", "700", "--json"];
    const { stdout, stderr } = await server.command("bench", ...names, ...options);
    assert.equal(stderr, "");
    const busy = JSON.parse(stdout).filter(({ count }) => count > 0);
    const counts = Object.fromEntries(busy.map(({ workload, count }) => [workload, count]));
    assert.deepEqual(Object.keys(counts), names);
    assert.deepEqual([counts.append % 100, counts.replay], [0, 700]);
  });
});

it("holdfast bench fails on a query that gives too few rows", async (t) => {
  const { env } = await startScriptedServer(t, () => page([]));
  const { status, stderr } = await holdfast(["bench", "query", "--items", "10"], { env });
  assert.equal(status, 1);
  assert.match(stderr, /a query gave 0 rows instead of 10/);
});
