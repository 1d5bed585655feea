// `holdfast bench`: the workloads on documents run, and clean up after themselves.
import assert from "node:assert/strict";
import { it } from "node:test";
import { cosmosClient } from "../support/cosmos.js";
import { page, startScriptedServer } from "../support/scripted.js";
import { describeWithServer, holdfast } from "../support/server.js";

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
});

it("holdfast bench fails on a query that gives too few rows", async (t) => {
  const { env } = await startScriptedServer(t, () => page([]));
  const { status, stderr } = await holdfast(["bench", "query", "--items", "10"], { env });
  assert.equal(status, 1);
  assert.match(stderr, /a query gave 0 rows instead of 10/);
});
