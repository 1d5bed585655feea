// What the catalog refuses: requests, options and surroundings.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { before, it } from "node:test";
import { Api, API, API_KEY, ask, ITEMS, SETTINGS, WORKER } from "../support/catalog.js";
import { run } from "../support/process.js";
import { describeWithServer, startServer } from "../support/server.js";
import { settingsFile } from "../support/settings.js";

const ITEM = { name: "Winch", description: "Two speeds.", price: 19.99 };
const ITEM_PATH = `${ITEMS}/${randomUUID()}`;
const COMMENTS = `${ITEM_PATH}/comments`;
const RATINGS = `${ITEM_PATH}/ratings`;
const MAX_BODY_SIZE = 65536;

const PRICE = "price must be a number from 0 to 1000000000";
const RATING = "rating must be a whole number from 1 to 5";
const ONE_OBJECT = "the body must be one whole JSON object";

const BAD_BODIES = [
  [ITEMS, { ...ITEM, name: undefined }, "name is missing"],
  [ITEMS, { ...ITEM, description: null }, "description is missing"],
  [ITEMS, { ...ITEM, price: undefined }, "price is missing"],
  [ITEMS, { ...ITEM, price: "12" }, PRICE],
  [ITEMS, { ...ITEM, price: -1 }, PRICE],
  [ITEMS, '{"name":"a","description":"b","price":NaN}', PRICE],
  [ITEMS, '{"name":"a","description":"b","price":1e999}', PRICE],
  [ITEMS, { ...ITEM, name: 7 }, "name must be a string"],
  [ITEMS, { ...ITEM, name: "" }, "name must have 1 to 200 characters"],
  [ITEMS, { ...ITEM, name: "⚓".repeat(201) }, "name must have 1 to 200 characters"],
  [ITEMS, { ...ITEM, name: "a\0b" }, "name must not hold a NUL"],
  [ITEMS, { ...ITEM, imageUrl: "javascript:x" }, "imageUrl must begin with https:// or http://"],
  [ITEMS, { ...ITEM, id: "../x" }, "id must be a UUID"],
  [ITEMS, { ...ITEM, id: {} }, "id must be a UUID"],
  [ITEMS, { ...ITEM, prize: 1 }, "items have no field prize"],
  [ITEMS, { ...ITEM, ["⚓".repeat(500)]: 1 }, "items have no field of so long a name"],
  [COMMENTS, { text: "a" }, "authorName is missing"],
  [COMMENTS, { authorName: "a" }, "text is missing"],
  [COMMENTS, { authorName: "a", text: "a".repeat(4001) }, "text must have 1 to 4000 characters"],
  [RATINGS, {}, "rating is missing"],
  ...[0, 6, 2.5, "3", true, 2 ** 64].map((rating) => [RATINGS, { rating }, RATING]),
  [RATINGS, { rating: 3, $outbox: [] }, "ratings have no field $outbox"],
  [RATINGS, "", "the body is empty"],
  [RATINGS, "rating=3", "the body is not JSON: unexpected character at byte 0"],
  [RATINGS, '{"rating":3}{}', "the body is not JSON: unexpected character at byte 12"],
  [RATINGS, "[".repeat(1000), "the body is not JSON: nesting too deep at byte 32"],
  [RATINGS, '{"rating":3', ONE_OBJECT],
  [RATINGS, '{"rating":3}\0more', ONE_OBJECT],
  [RATINGS, "[]", ONE_OBJECT],
  [
    COMMENTS,
    Buffer.from('{"authorName":"a","text":"\xc0\x80"}', "latin1"),
    "the body is not UTF-8",
  ],
];

function assertRefusal({ status, json }, expected, error) {
  assert.deepEqual({ status, json }, { status: expected, json: { error } });
}

function defineRequestTests(api) {
  it("wants the key for changing items and for deleting", async () => {
    const routes = [
      ["POST", ITEMS, ITEM],
      ["PUT", ITEM_PATH, ITEM],
      ["DELETE", ITEM_PATH],
      ["DELETE", `${COMMENTS}/${randomUUID()}`],
      ["DELETE", `${RATINGS}/${randomUUID()}`],
    ];
    const wrongKeys = ["", API_KEY.slice(0, -1), `${API_KEY}0`, randomUUID()];
    for (const [method, path, body] of routes) {
      for (const headers of [{}, ...wrongKeys.map((key) => ({ "x-api-key": key }))]) {
        const answer = await api.request(method, path, body, headers);
        assertRefusal(answer, 401, "X-API-KEY is missing or wrong");
      }
    }
  });

  it("names what is wrong with a body", async () => {
    for (const [path, body, cause] of BAD_BODIES) {
      assertRefusal(await api.request("POST", path, body), 400, cause);
    }
    assertRefusal(await api.request("PUT", ITEM_PATH, { price: -1 }), 400, PRICE);
  });

  it("takes what is just within the limits", async () => {
    const item = { ...ITEM, name: "🌊".repeat(200), price: 0 };
    assert.equal((await api.request("POST", ITEMS, item)).json.name, item.name);
    const padded = JSON.stringify({ rating: 5 }).padEnd(MAX_BODY_SIZE);
    assert.equal((await api.request("POST", RATINGS, padded)).status, 202);
  });

  it("bounds a body, whether or not its length is given", async () => {
    const cause = `the body is over ${MAX_BODY_SIZE} bytes`;
    const announced = { "content-length": MAX_BODY_SIZE + 1 };
    assertRefusal(await api.request("POST", RATINGS, "", announced), 413, cause);
    const chunked = { "transfer-encoding": "chunked" };
    const body = "{}".padEnd(MAX_BODY_SIZE + 1);
    assertRefusal(await api.request("POST", RATINGS, body, chunked), 413, cause);
  });

  it("bounds a limit", async () => {
    for (const path of [ITEMS, COMMENTS]) {
      for (const limit of ["0", "1001", "-1", "", "1.5", "1%20OR%201", "9".repeat(30)]) {
        const answer = await api.get(`${path}?limit=${limit}`);
        assertRefusal(answer, 400, "limit must be a whole number from 1 to 1000");
      }
    }
  });

  it("takes only UUIDs as ids", async () => {
    const paths = [`${ITEMS}/7`, `${ITEM_PATH}0`, `${ITEMS}/a%0D%0Ab/ratings`, `${RATINGS}/x`];
    for (const path of paths) {
      assertRefusal(await api.get(path), 400, "an id in the path must be a UUID");
    }
    const answer = await api.request("POST", RATINGS, { rating: 3 }, { "idempotency-key": "7" });
    assertRefusal(answer, 400, "Idempotency-Key must be a UUID");
  });

  it("refuses ids that disagree", async () => {
    const item = { ...ITEM, id: randomUUID() };
    const headers = { "x-api-key": API_KEY, "idempotency-key": randomUUID() };
    const posted = await api.request("POST", ITEMS, item, headers);
    assertRefusal(posted, 400, "id and Idempotency-Key differ");
    assertRefusal(
      await api.request("PUT", ITEM_PATH, item),
      400,
      "id differs from that in the path",
    );
  });

  it("tells an unknown path from an unknown method", async () => {
    for (const path of ["/", `${ITEMS}s`, `${ITEM_PATH}/reviews`, `${ITEMS}//ratings`]) {
      assertRefusal(await api.get(path), 404, "there is no such path");
    }
    const answer = await api.request("PATCH", ITEM_PATH, {});
    assertRefusal(answer, 405, "this path takes GET, PUT, DELETE");
    assert.equal(answer.headers.allow, "GET, PUT, DELETE");
  });
}

async function assertWillNotStart(server, program, args, env, expected, cause) {
  const options = { env: { ...server.env, CATALOG_API_KEY: API_KEY, ...env } };
  const { status, stdout, stderr } = await run(program, args, options);
  assert.match(stderr, cause);
  assert.deepEqual({ status, stdout }, { status: expected, stdout: "" });
}

function defineStartTests(server, api) {
  const ANY_PORT = ["--port", "0"];

  it("will not start with bad options or variables", async () => {
    const taken = new URL(api.url).port;
    const wrongKey = Buffer.alloc(64).toString("base64");
    const cases = [
      [API, ["--port", "65536"], {}, 2, /--port must be a whole number from 0 to 65535/],
      [API, ["--colour"], {}, 2, /unrecognized option '--colour'/],
      [API, ["serve"], {}, 2, /serve is not an option/],
      [WORKER, ["serve"], {}, 2, /usage: catalog-worker/],
      [API, ["--listen", "here"], {}, 1, /here is not an IP address/],
      [API, ["--port", taken], {}, 1, /cannot listen on port \d+ of 127.0.0.1: Address already/],
      [API, ANY_PORT, { CATALOG_API_KEY: "" }, 1, /CATALOG_API_KEY is not set/],
      [API, ANY_PORT, { CATALOG_API_KEY: "short" }, 1, /must have at least 16 characters/],
      [API, ANY_PORT, { COSMOS_ENDPOINT: "" }, 1, /COSMOS_ENDPOINT is not set/],
      [API, ANY_PORT, { COSMOS_KEY: wrongKey }, 1, /key|signature/i],
      [WORKER, [], { BLOB_CONNECTION_STRING: "" }, 1, /BLOB_CONNECTION_STRING is not set/],
    ];
    await Promise.all(cases.map((each) => assertWillNotStart(server, ...each)));
  });

  it("will not start on a partition key that it does not know", async (t) => {
    const settings = readFileSync(SETTINGS, "utf8").replace('"/catalogItemId"', '"/authorName"');
    const other = await startServer(t, { args: ["--config", settingsFile(settings)] });
    const cause = /the partition key of itemComments must be \/id or \/catalogItemId/;
    await assertWillNotStart(other, API, ANY_PORT, {}, 1, cause);
  });

  it("answers 500, and logs why, when its hub is gone", async (t) => {
    const other = await startServer(t, { args: ["--config", SETTINGS] });
    await ask(other, "hub", "delete", "writes", "--yes");
    const orphan = await new Api(other).start();
    const { child } = orphan;
    const answer = await orphan.request("POST", RATINGS, { rating: 3 });
    assertRefusal(answer, 500, "the catalog failed; its log says why");
    await orphan.stop();
    assert.match(child.stderr, /a request failed: .*writes/);
  });
}

describeWithServer(
  "the catalog's refusals",
  (server) => {
    const api = new Api(server);
    before(() => api.start());
    defineRequestTests(api);
    defineStartTests(server, api);
  },
  { args: ["--config", SETTINGS], concurrency: true },
);
