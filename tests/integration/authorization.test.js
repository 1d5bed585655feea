import assert from "node:assert/strict";
import { it } from "node:test";
import { amqpConnection, nextEvent } from "./support/amqp.js";
import { cosmosClient, cosmosRequest, masterKeySignature } from "./support/cosmos.js";
import { httpRequest } from "./support/http.js";
import { describeWithServer } from "./support/server.js";
import {
  administrationClient,
  connectionStringWithToken,
  createQueue,
  createReceiver,
  messageCounts,
  receive,
  sasToken,
  serviceBusClient,
} from "./support/servicebus.js";

const WRONG_KEY = Buffer.from("not the key").toString("base64");
const MINUTE_MS = 60_000;

describeWithServer("master-key signatures", (server) => {
  it("the signer that these tests use matches a known signature", () => {
    const request = { method: "GET", type: "docs", link: "dbs/d/colls/c/docs/1" };
    const date = "Mon, 01 Jan 2024 00:00:00 GMT";
    const signature = masterKeySignature({ ...request, date, key: "a2V5" });
    assert.equal(signature, "O4b67D2eGJvfHvT4ecYgLv5QpIrZ0EgDjXOj0qvlzjk=");
  });

  it("a wrong key changes nothing, and is told why", async () => {
    const { databases } = cosmosClient(server, { key: WRONG_KEY });
    await assert.rejects(databases.create({ id: "a" }), { code: 401, message: /key is wrong/ });
    assert.equal((await cosmosRequest(server, "GET", "dbs/a")).status, 404);
  });

  it("a request needs a signature", async () => {
    const { status, json } = await httpRequest(server.env.COSMOS_ENDPOINT);
    assert.deepEqual([status, json.code], [401, "Unauthorized"]);
    assert.match(json.message, /Authorization header is missing/);
  });

  it("a signature is good for its own resource only", async () => {
    for (const signing of [{ link: "dbs/other" }, { link: "dbs/A" }, { type: "colls" }]) {
      assert.equal((await cosmosRequest(server, "GET", "dbs/a", { signing })).status, 401);
    }
  });

  it("a signature is good for 15 minutes either way", async () => {
    const statuses = [];
    for (const minutes of [-16, -14, 14, 16]) {
      const date = new Date(Date.now() + minutes * MINUTE_MS).toUTCString();
      statuses.push((await cosmosRequest(server, "GET", "dbs", { signing: { date } })).status);
    }
    assert.deepEqual(statuses, [403, 200, 200, 403]);
  });
});

describeWithServer("shared access signatures", (server) => {
  const withToken = (options) => connectionStringWithToken(server, sasToken(server, options));

  for (const [fault, options, message] of [
    ["a wrong key", { key: WRONG_KEY }, /signature does not match/],
    ["an unknown key name", { keyName: "Other" }, /no shared access key named 'Other'/],
    ["an expired token", { lifeSeconds: -1 }, /expired/],
    ["another queue's token", { scope: "other" }, /scope does not cover/],
    ["a token for a mere prefix of the name", { scope: "queue" }, /scope does not cover/],
  ]) {
    it(`${fault} can neither send, receive nor administer`, async () => {
      const queue = await createQueue(server);
      const client = serviceBusClient(server, withToken(options));
      const refusal = { code: "UnauthorizedAccess", message };

      await assert.rejects(client.createSender(queue).sendMessages({ body: 1 }), refusal);
      await assert.rejects(client.createReceiver(queue).receiveMessages(1), refusal);
      const { status, text } = await httpRequest(
        `https://localhost:${server.port("administration")}/${queue}`,
        { method: "DELETE", ca: server.ca, headers: { authorization: sasToken(server, options) } },
      );
      assert.equal(status, 401);
      assert.match(text, message);
      assert.equal((await messageCounts(server, queue)).active, 0);
    });
  }

  it("the administration client is told of a wrong key", async () => {
    const original = server.env.SERVICEBUS_CONNECTION_STRING;
    const wrong = original.replace(/SharedAccessKey=[^;]+/, `SharedAccessKey=${WRONG_KEY}`);
    await assert.rejects(administrationClient(server, wrong).createQueue("a"), { statusCode: 401 });
  });

  it("a queue's token opens that queue and no other", async () => {
    const [own, other] = [await createQueue(server), await createQueue(server)];
    const client = serviceBusClient(server, withToken({ scope: own.toUpperCase() }));

    await client.createSender(own).sendMessages({ body: "a" });
    assert.equal((await receive(createReceiver(client, own), 1))[0].body, "a");
    const trespass = client.createSender(other).sendMessages({ body: "b" });
    await assert.rejects(trespass, { code: "UnauthorizedAccess" });
  });

  it("a link closes when its token expires", async () => {
    const queue = await createQueue(server);
    const client = serviceBusClient(server, withToken({ lifeSeconds: 3 }));
    await assert.rejects(createReceiver(client, queue).receiveMessages(1), {
      code: "UnauthorizedAccess",
      message: /the token for .* has expired/,
    });
  });

  it("an anonymous connection can attach to no queue", async () => {
    const queue = await createQueue(server);
    const connection = await amqpConnection(server, { password: undefined });
    for (const address of [queue, `${queue}/$management`, "absent"]) {
      const { sender } = await nextEvent(connection.open_sender(address), "sender_error");
      assert.equal(sender.error.condition, "amqp:unauthorized-access");
    }
  });
});

describeWithServer("the operator key", (server) => {
  const get = (path, headers) => httpRequest(server.env.HOLDFAST_URL + path, { headers });

  it("is not needed for /health/live", async () => {
    const { status, json } = await get("/health/live");
    assert.deepEqual([status, json], [200, { status: "live" }]);
  });

  it("guards the other keys", async () => {
    const statusWith = async (key) => (await get("/api/env", { authorization: key })).status;
    assert.equal(await statusWith(`Bearer ${server.env.HOLDFAST_KEY}`), 200);
    for (const wrong of ["", "Bearer ", `Bearer ${server.env.COSMOS_KEY}`]) {
      assert.equal(await statusWith(wrong), 401);
    }
  });
});
