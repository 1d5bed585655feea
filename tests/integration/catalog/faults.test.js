// The catalog's health, and what becomes of writes when its parts fail.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { audit, untilSettled } from "../../../examples/catalog/demo/audit.js";
import { Api, ITEMS, sampleItems, SETTINGS, setUpCatalog, Worker } from "../support/catalog.js";
import { cosmosClient } from "../support/cosmos.js";
import { producerClient } from "../support/events.js";
import { times } from "../support/items.js";
import { temporaryDirectory } from "../support/process.js";
import { always, newAccount } from "../support/regions.js";
import { startServer } from "../support/server.js";
import { createReceiver, receive, serviceBusClient } from "../support/servicebus.js";
import { eventuallyEqual } from "../support/waiting.js";

const [SAMPLE] = sampleItems();
const ITEM_PATH = `${ITEMS}/${SAMPLE.id}`;
const QUICK_HEALTH = ["--health-interval-ms", "20", "--health-deadline-ms", "500"];
const ALL_PASSED = { drain: "passed", database: "passed", broker: "passed", worker: "passed" };

async function startCatalog(t, ...apiArgs) {
  const server = await newAccount(t).add("north", { args: ["--config", SETTINGS] });
  await setUpCatalog(server);
  const worker = await new Worker(server).start();
  return { server, worker, api: await new Api(server, ...apiArgs).start() };
}

/** Resolves to its id. */
async function rate(api) {
  const { status, headers } = await api.request("POST", `${ITEM_PATH}/ratings`, { rating: 3 });
  assert.equal(status, 202);
  return headers.location.split("/").at(-1);
}

function untilHealth(api, status, expected) {
  const report = async () => {
    const answer = await api.get("/health/stamp");
    return { code: answer.status, ...answer.json };
  };
  const checks = { ...ALL_PASSED, ...expected };
  return eventuallyEqual(report, { code: status === "healthy" ? 200 : 503, status, checks });
}

async function assertAudit(server, ratings, expected) {
  await untilSettled([server]);
  const findings = await audit([server], { ratings, comments: [] });
  const faults = ({ lost, doubled }) => ({ lost, doubled });
  assert.deepEqual([faults(findings.ratings), faults(findings.announcements)], expected);
}

const SOUND = { lost: 0, doubled: 0 };

describe("the catalog under faults", { concurrency: true }, () => {
  it("is unhealthy while it is drained, or has no worker", async (t) => {
    const drainFile = join(temporaryDirectory(), "drain");
    const { api, worker } = await startCatalog(t, ...QUICK_HEALTH, "--drain-file", drainFile);
    await untilHealth(api, "healthy");

    writeFileSync(drainFile, "");
    const untried = { database: "unknown", broker: "unknown", worker: "unknown" };
    await untilHealth(api, "unhealthy", { drain: "failed", ...untried });
    const head = await api.request("HEAD", "/health/stamp");
    assert.deepEqual([head.status, head.text], [503, ""]);
    assert.equal((await api.get("/health/liveness")).status, 200);
    assert.equal((await api.get(ITEM_PATH)).status, 200);
    rmSync(drainFile);

    await worker.stop();
    await untilHealth(api, "unhealthy", { worker: "failed" });
    await worker.start();
    await untilHealth(api, "healthy");
  });

  it("serves a cached report, and not for ever if the checks hang", async (t) => {
    const { api, server } = await startCatalog(t, ...QUICK_HEALTH);
    // On a busy machine, the last round before the freeze may fail of itself.
    const statusWhileFrozen = async () => {
      await untilHealth(api, "healthy");
      process.kill(server.pid, "SIGSTOP");
      try {
        await api.untilStatus("/health/stamp", 503);
        return (await api.get("/health/stamp")).json.status;
      } finally {
        process.kill(server.pid, "SIGCONT");
      }
    };
    await eventuallyEqual(statusWhileFrozen, "overdue");
    await untilHealth(api, "healthy");
  });

  it("accepts ratings while the database throttles, and stores them afterwards", async (t) => {
    const { api, server } = await startCatalog(t, ...QUICK_HEALTH);
    await server.drill("inject", always("429"));
    const { status, headers, json } = await api.get(ITEM_PATH);
    assert.deepEqual([status, headers["retry-after"]], [503, "1"]);
    assert.deepEqual(json, { error: "try again: throttled" });
    const ratings = await Promise.all(times(10, () => rate(api)));
    const untried = { broker: "unknown", worker: "unknown" };
    await untilHealth(api, "unhealthy", { database: "failed", ...untried });

    await server.drill("heal");
    await untilHealth(api, "healthy");
    await assertAudit(server, ratings, [SOUND, SOUND]);
  });

  it("answers 503 to writes while the broker refuses them", async (t) => {
    const { api, server } = await startCatalog(t, ...QUICK_HEALTH);
    await server.json("hub", "update", "writes", "--status", "SendDisabled");
    const answers = await Promise.all([
      api.request("POST", `${ITEM_PATH}/ratings`, { rating: 3 }),
      api.request("DELETE", ITEM_PATH),
      api.get(ITEM_PATH),
    ]);
    assert.deepEqual(
      answers.map(({ status }) => status),
      [503, 503, 200],
    );
    await untilHealth(api, "unhealthy", { broker: "failed", worker: "unknown" });
  });

  it("stores and announces each write once, though the worker is killed", async (t) => {
    const { api, server, worker } = await startCatalog(t);
    const ratings = [];
    for (let round = 0; round < 3; round++) {
      ratings.push(...(await Promise.all(times(40, () => rate(api)))));
      await worker.kill();
      await worker.start();
    }
    await assertAudit(server, ratings, [SOUND, SOUND]);
  });

  it("works without the relay, and shows nothing of what the library keeps", async (t) => {
    const server = await startServer(t, { args: ["--config", SETTINGS] });
    const [api] = await Promise.all([new Api(server).start(), new Worker(server).start()]);
    const ratings = await Promise.all(times(10, () => rate(api)));
    await assertAudit(server, ratings, [SOUND, SOUND]);
    const { json } = await api.get(`${ITEM_PATH}/ratings/${ratings[0]}`);
    assert.deepEqual(Object.keys(json), ["rating", "id", "catalogItemId", "creationDate"]);
  });

  it("keeps an item that is stored again while its delete waits", async (t) => {
    const { api, server, worker } = await startCatalog(t);
    const other = `${ITEMS}/${sampleItems()[1].id}`;
    await worker.stop();
    await Promise.all([api.request("DELETE", ITEM_PATH), api.request("DELETE", other)]);
    assert.equal((await api.request("POST", ITEMS, SAMPLE)).status, 201);
    await worker.start();
    await untilSettled([server]);
    assert.deepEqual(
      [(await api.get(ITEM_PATH)).status, (await api.get(other)).status],
      [200, 404],
    );
  });

  it("makes dead letters of events that it does not understand", async (t) => {
    const { server } = await startCatalog(t);
    const deletion = { objectId: "a", partitionId: "a", requestedAt: "a", objectType: "Boat" };
    const events = [
      [{}, undefined, /has no action/],
      [{}, "Launch", /action is unknown/],
      ["text", "AddRating", /not a JSON object/],
      [{ id: randomUUID() }, "AddRating", /has no catalogItemId/],
      [deletion, "DeleteObject", /objectType is unknown/],
    ];
    const batch = events.map(([body, action]) => ({ body, properties: action && { action } }));
    await producerClient(server, "writes").sendBatch(batch, { partitionId: "0" });

    const path = "writes/ConsumerGroups/worker/$DeadLetterQueue";
    const letters = await receive(createReceiver(serviceBusClient(server), path), events.length);
    for (const [n, [body, , cause]] of events.entries()) {
      assert.deepEqual(letters[n].body, body);
      assert.match(letters[n].deadLetterErrorDescription, cause);
    }
  });

  it("has an audit that finds each kind of loss and doubling", async (t) => {
    const { api, server } = await startCatalog(t);
    const ratings = await Promise.all(times(4, () => rate(api)));
    await assertAudit(server, ratings, [SOUND, SOUND]);

    const container = cosmosClient(server).database("catalog").container("itemRatings");
    await container.item(ratings[0], SAMPLE.id).delete();
    await container.items.create({ id: randomUUID(), catalogItemId: SAMPLE.id, rating: 3 });
    await producerClient(server, "announcements").sendBatch([{ body: { id: ratings[1] } }]);
    const neverStored = randomUUID();
    const expected = [
      { lost: 2, doubled: 1 },
      { lost: 1, doubled: 1 },
    ];
    await assertAudit(server, [...ratings, neverStored], expected);
  });
});
