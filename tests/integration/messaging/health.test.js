// GET /health, which Testcontainers and Aspire wait for.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { atomOrigin } from "../support/atom.js";
import { httpRequest } from "../support/http.js";
import { Postgres } from "../support/postgres.js";
import { startServer } from "../support/server.js";
import { administrationClient, createQueue } from "../support/servicebus.js";
import { eventually } from "../support/waiting.js";

const health = (server) => httpRequest(`${atomOrigin(server)}/health`);

describe("/health on the messaging ports", () => {
  it("needs no token, and hides no queue of that name", async (t) => {
    const server = await startServer(t);
    const client = administrationClient(server);
    await client.createQueue("health", { maxDeliveryCount: 4 });
    const { status, json } = await health(server);
    assert.deepEqual([status, json], [200, { status: "healthy", message: "Service is healthy." }]);
    assert.equal((await client.getQueue("health")).maxDeliveryCount, 4);
  });

  it("is unhealthy while the broker has lost its store", async (t) => {
    const postgres = await Postgres.create();
    const server = await startServer(t, { storeUrl: postgres.url });
    t.after(() => postgres.destroy());
    await postgres.crash();
    await assert.rejects(createQueue(server), { statusCode: 503 });
    const { status, json } = await health(server);
    assert.deepEqual([status, json.status], [503, "unhealthy"]);

    await postgres.start();
    await eventually("health", async () => (await health(server)).status === 200);
  });
});
