// Every route of the catalog, under both layouts of partition keys.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { before, it } from "node:test";
import {
  Api,
  API_KEY,
  ask,
  CONTAINERS,
  ITEMS,
  sampleItems,
  SETTINGS,
  settingsKeyedById,
  setUpCatalog,
  Worker,
} from "../support/catalog.js";
import { times } from "../support/items.js";
import { describeWithServer } from "../support/server.js";
import { settingsFile } from "../support/settings.js";
import { eventuallyEqual } from "../support/waiting.js";

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$/;
// These sort after the samples, which the test of lists relies on.
const ITEM = { name: "Winch", description: "Two speeds.", price: 19.99 };
const FEEDBACK = { comments: { authorName: "deck", text: "Holds." }, ratings: { rating: 4 } };

function newItemPath() {
  return `${ITEMS}/${randomUUID()}`;
}

function assertAnswer({ status, json }, expected, body) {
  assert.deepEqual({ status, json }, { status: expected, json: body });
}

function defineItemTests(api) {
  it("lists items by name, without their descriptions", async () => {
    const samples = sampleItems()
      .map(({ id, name, price, lastUpdated }) => ({ id, name, price, lastUpdated }))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
    assertAnswer(await api.get(`${ITEMS}?limit=3`), 200, samples.slice(0, 3));
    assert.deepEqual((await api.get(`${ITEMS}/`)).json.slice(0, samples.length), samples);
  });

  it("lists 100 items unless it is asked for more", async () => {
    await Promise.all(times(100, () => api.request("POST", ITEMS, ITEM)));
    assert.equal((await api.get(ITEMS)).json.length, 100);
    assert.ok((await api.get(`${ITEMS}?limit=1000`)).json.length >= 120);
  });

  it("stores an item, and gives it back without the database's properties", async () => {
    const item = { ...ITEM, imageUrl: "https://example.com/winch.jpg", rating: 4.5 };
    const created = await api.request("POST", ITEMS, item);
    const { id, lastUpdated } = created.json;
    assert.match(id, UUID);
    assert.match(lastUpdated, TIME);
    assertAnswer(created, 201, { ...item, id, lastUpdated });
    assert.match(created.text, /"price":19.99,/);
    assert.equal(created.headers.location, `${ITEMS}/${id}`);
    assertAnswer(await api.get(`${ITEMS}/${id.toUpperCase()}`), 200, created.json);
  });

  it("replaces the item whose id is in the body or is the Idempotency-Key", async () => {
    const id = randomUUID();
    await api.request("POST", ITEMS, { ...ITEM, id, rating: 2 });
    const headers = { "x-api-key": API_KEY, "idempotency-key": id };
    await api.request("POST", ITEMS, { ...ITEM, price: 5, imageUrl: null }, headers);
    const { json } = await api.get(`${ITEMS}/${id}`);
    assert.deepEqual(json, { ...ITEM, price: 5, id, lastUpdated: json.lastUpdated });
  });

  it("merges changes to an item, and loses none that are made at once", async () => {
    const { json: first, headers } = await api.request("POST", ITEMS, ITEM);
    const changes = [{ name: "Windlass" }, { price: 7 }, { description: "One." }, { rating: 3 }];
    await Promise.all(changes.map((change) => api.request("PUT", headers.location, change)));
    const { json } = await api.get(headers.location);
    assert.deepEqual(
      json,
      Object.assign({ id: first.id, lastUpdated: json.lastUpdated }, ...changes),
    );
    assert.ok(json.lastUpdated > first.lastUpdated);

    const sentBack = await api.request("PUT", headers.location, { ...json, price: 8 });
    assertAnswer(sentBack, 201, { ...json, price: 8, lastUpdated: sentBack.json.lastUpdated });
  });

  it("answers 404 for an item that is not there", async () => {
    const id = randomUUID();
    const missing = { error: `there is no item ${id}` };
    assertAnswer(await api.request("PUT", `${ITEMS}/${id}`, ITEM), 404, missing);
    assertAnswer(await api.get(`${ITEMS}/${id}`), 404, missing);
  });

  it("deletes an item, and leaves its ratings", async () => {
    const { location } = (await api.request("POST", ITEMS, ITEM)).headers;
    const rating = (await api.request("POST", `${location}/ratings`, FEEDBACK.ratings)).headers;
    await api.untilStatus(rating.location, 200);
    assertAnswer(await api.request("DELETE", location), 202, {});
    await api.untilStatus(location, 404);
    assert.equal((await api.get(rating.location)).status, 200);
  });
}

function defineFeedbackTests(server, api, kind) {
  const fields = FEEDBACK[kind];
  const post = (item, headers = {}) => api.request("POST", `${item}/${kind}`, fields, headers);

  // A document's events are handled in order, so this waits for those that were sent before.
  async function untilHandled(id) {
    const other = kind === "ratings" ? "comments" : "ratings";
    const path = `${newItemPath()}/${other}`;
    const { headers } = await api.request("POST", path, FEEDBACK[other], { "idempotency-key": id });
    await api.untilStatus(headers.location, 200);
  }

  it(`accepts, stores and deletes ${kind}`, async () => {
    const catalogItemId = randomUUID();
    const accepted = await post(`${ITEMS}/${catalogItemId}`);
    assertAnswer(accepted, 202, {});
    const { location } = accepted.headers;
    await api.untilStatus(location, 200);
    const { json } = await api.get(location);
    assert.equal(location, `${ITEMS}/${catalogItemId}/${kind}/${json.id}`);
    assert.match(json.creationDate, TIME);
    assert.deepEqual(json, {
      ...fields,
      catalogItemId,
      id: json.id,
      creationDate: json.creationDate,
    });

    assertAnswer(await api.request("DELETE", location), 202, {});
    await api.untilStatus(location, 404);
  });

  it(`keeps the first of ${kind} with the same Idempotency-Key`, async () => {
    const [item, id] = [newItemPath(), randomUUID()];
    const { location } = (await post(item, { "idempotency-key": id })).headers;
    assert.equal(location, `${item}/${kind}/${id}`);
    await api.untilStatus(location, 200);
    const first = (await api.get(location)).json;

    const repeat = await post(item, { "idempotency-key": id.toUpperCase() });
    assert.deepEqual([repeat.status, repeat.headers.location], [202, location]);
    await untilHandled(id);
    assertAnswer(await api.get(location), 200, first);
  });

  it(`does not bring back deleted ${kind} for a late repeat`, async () => {
    const [item, id] = [newItemPath(), randomUUID()];
    const { location } = (await post(item, { "idempotency-key": id })).headers;
    await api.request("DELETE", location);
    await post(item, { "idempotency-key": id });
    await untilHandled(id);
    assert.equal((await api.get(location)).status, 404);
  });

  it(`neither shows nor deletes ${kind} under another item`, async () => {
    const id = randomUUID();
    const { location } = (await post(newItemPath(), { "idempotency-key": id })).headers;
    const elsewhere = `${newItemPath()}/${kind}/${id}`;
    assert.equal((await api.request("DELETE", elsewhere)).status, 202);
    await untilHandled(id);
    assert.equal((await api.get(location)).status, 200);
    assertAnswer(await api.get(elsewhere), 404, {
      error: `there is no ${kind.slice(0, -1)} ${id}`,
    });
  });

  it(`lets ${kind} that are test data expire`, async () => {
    const id = randomUUID();
    await post(newItemPath(), { "x-test-data": "True", "idempotency-key": id });
    await untilHandled(id);
    const sql = "SELECT VALUE c.ttl FROM c WHERE c.id = @id";
    assert.deepEqual(await ask(server, "query", CONTAINERS[kind], sql, `@id="${id}"`), [30]);
  });
}

function defineSummaryTests(api) {
  it("lists an item's newest comments, whatever their text", async () => {
    const path = `${newItemPath()}/comments`;
    assertAnswer(await api.get(path), 200, []);
    await api.request("POST", `${newItemPath()}/comments`, FEEDBACK.comments);
    const texts = times(12, (n) => `${n}' OR 1=1 -- "\\\r\n</script> ⚓ 🌊`);
    for (const text of texts) {
      await api.request("POST", path, { authorName: "@item", text });
    }
    const listed = async (query) => (await api.get(path + query)).json.map(({ text }) => text);
    await eventuallyEqual(() => listed("?limit=20"), texts.reverse());
    assert.deepEqual(await listed(""), texts.slice(0, 10));
    const [newest] = (await api.get(path)).json;
    assertAnswer(await api.get(`${path}/${newest.id}`), 200, newest);
  });

  it("sums up an item's ratings", async () => {
    const path = `${newItemPath()}/ratings`;
    assertAnswer(await api.get(path), 200, { numberOfVotes: 0 });
    await api.request("POST", `${newItemPath()}/ratings`, { rating: 1 });
    await Promise.all([1, 4, 5, 5].map((rating) => api.request("POST", path, { rating })));
    const summary = { averageRating: 3.75, numberOfVotes: 4 };
    await eventuallyEqual(async () => (await api.get(path)).json, summary);
  });
}

const LAYOUTS = {
  "/catalogItemId": SETTINGS,
  "/id": settingsFile(settingsKeyedById()),
};

for (const [key, settings] of Object.entries(LAYOUTS)) {
  describeWithServer(
    `the catalog, with the partition key ${key}`,
    (server) => {
      const api = new Api(server);
      const worker = new Worker(server);
      before(async () => {
        await setUpCatalog(server);
        await Promise.all([api.start(), worker.start()]);
      });
      defineItemTests(api);
      defineFeedbackTests(server, api, "comments");
      defineFeedbackTests(server, api, "ratings");
      defineSummaryTests(api);
    },
    { args: ["--config", settings], concurrency: true },
  );
}
