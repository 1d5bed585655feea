// What each key and each resource token may do.
import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { it } from "node:test";
import { cosmosClient, cosmosRequest, itemsPath } from "../support/cosmos.js";
import {
  BATCH_HEADERS,
  BULK_HEADERS,
  containerWith,
  creation,
  FEED_HEADERS,
  fill,
  HIERARCHICAL_KEY,
  idsOf,
  pagesOf,
  QUERY_HEADERS,
  rowsOf,
  statusesOf,
  stored,
} from "../support/items.js";
import { uniqueName } from "../support/names.js";
import { sql } from "../support/postgres.js";
import { describeOnEachEngine, startServer } from "../support/server.js";
import { eventually } from "../support/waiting.js";

const ITEMS = [
  { id: "a", pk: "p", n: 1 },
  { id: "b", pk: "p", n: 2 },
  { id: "a", pk: "q", n: 3 },
];

/** Requests by name, each as [method, path, options]. Those that destroy come last. */
function routesTo(container) {
  const items = itemsPath(container);
  const database = `/${container.database.url}`;
  const inP = (options) => ({ partitionKey: "p", ...options });
  const inQ = (options) => ({ partitionKey: "q", ...options });
  const query = { body: { query: "SELECT * FROM c" }, headers: QUERY_HEADERS };
  const plan = { ...query, headers: { "x-ms-cosmos-is-query-plan-request": "true" } };
  const upsert = { body: ITEMS[1], headers: { "x-ms-documentdb-is-upsert": "true" } };
  const operations = [{ operationType: "Upsert", resourceBody: ITEMS[1] }];
  const definition = { id: container.id, partitionKey: { paths: ["/pk"] } };
  const grant = { id: "more", permissionMode: "All", resource: container.url };
  return {
    account: ["GET", "/"],
    container: ["GET", `/${container.url}`],
    ranges: ["GET", `/${container.url}/pkranges`],
    plan: ["POST", items, plan],
    "read p/a": ["GET", `${items}/a`, inP()],
    "read p/b": ["GET", `${items}/b`, inP()],
    "query p": ["POST", items, inP(query)],
    "list p": ["GET", items, inP()],
    "feed p": ["GET", items, inP({ headers: FEED_HEADERS })],
    "read q/a": ["GET", `${items}/a`, inQ()],
    "query q": ["POST", items, inQ(query)],
    "query all": ["POST", items, query],
    "list all": ["GET", items],
    "feed range": [
      "GET",
      items,
      { headers: { ...FEED_HEADERS, "x-ms-documentdb-partitionkeyrangeid": "0" } },
    ],
    "other container": ["GET", `${database}/colls/other/docs`, inP()],
    containers: ["GET", `${database}/colls`],
    database: ["GET", database],
    databases: ["GET", "/dbs"],
    offers: ["GET", "/offers"],
    users: ["GET", `${database}/users`],
    permissions: ["GET", `${database}/users/user/permissions`],
    "replace p/a": ["PUT", `${items}/a`, inP({ body: ITEMS[0] })],
    "patch p/a": ["PATCH", `${items}/a`, inP({ body: [{ op: "set", path: "/n", value: 0 }] })],
    "create p": ["POST", items, inP({ body: { id: "new", pk: "p" } })],
    "upsert p": ["POST", items, inP(upsert)],
    "batch p": ["POST", items, inP({ body: operations, headers: BATCH_HEADERS })],
    "bulk p": ["POST", items, inP({ body: operations, headers: BULK_HEADERS })],
    "bulk all": ["POST", items, { body: operations, headers: BULK_HEADERS }],
    "delete p/a": ["DELETE", `${items}/a`, inP()],
    "delete q/a": ["DELETE", `${items}/a`, inQ()],
    "create permission": ["POST", `${database}/users/user/permissions`, { body: grant }],
    "create container": ["POST", `${database}/colls`, { body: { ...definition, id: "new" } }],
    "replace container": ["PUT", `/${container.url}`, { body: definition }],
    "delete container": ["DELETE", `/${container.url}`],
    "delete database": ["DELETE", database],
  };
}

const NEEDED_BY_SDKS = ["account", "container", "ranges", "plan"];
const READ_ITEM = [...NEEDED_BY_SDKS, "read p/a"];
const READ_PARTITION = [...READ_ITEM, "read p/b", "query p", "list p", "feed p"];
const READ_ALL = [...READ_PARTITION, "read q/a", "query q", "query all", "list all", "feed range"];
const READ_CATALOG = ["other container", "containers", "database", "databases", "offers", "users"];
const WRITE_ITEM = ["replace p/a", "patch p/a", "delete p/a"];
const WRITE_PARTITION = [...WRITE_ITEM, "create p", "upsert p", "batch p", "bulk p"];
const WRITE_ALL = [
  ...WRITE_PARTITION,
  "bulk all",
  "delete q/a",
  "replace container",
  "delete container",
];

const ONLY_P = { resourcePartitionKey: ["p"] };

// Each permission, what its link adds to the container's, and the routes that it opens.
const GRANTS = {
  "reading a container": [{ permissionMode: "Read" }, "", READ_ALL],
  "all of a container": [{ permissionMode: "All" }, "", [...READ_ALL, ...WRITE_ALL]],
  "reading a partition": [{ permissionMode: "Read", ...ONLY_P }, "", READ_PARTITION],
  "all of a partition": [
    { permissionMode: "All", ...ONLY_P },
    "",
    [...READ_PARTITION, ...WRITE_PARTITION],
  ],
  "reading an item": [{ permissionMode: "Read", ...ONLY_P }, "/docs/a", READ_ITEM],
  "all of an item": [
    { permissionMode: "All", ...ONLY_P },
    "/docs/a",
    [...READ_ITEM, ...WRITE_ITEM],
  ],
};

function bearing(token, options = {}) {
  return { ...options, headers: { ...options.headers, authorization: encodeURIComponent(token) } };
}

/** A container with ITEMS, another beside it, and a user. */
async function setUp(server) {
  const container = await containerWith(server, ITEMS);
  await container.database.containers.create({ id: "other", partitionKey: "/pk" });
  const { user } = await container.database.users.create({ id: "user" });
  return { container, user };
}

/** The names of the routes that succeed. All others must be forbidden. */
async function openRoutes(server, container, authorise) {
  const open = [];
  for (const [name, [method, path, options]] of Object.entries(routesTo(container))) {
    const { status, text } = await cosmosRequest(server, method, path, authorise(options));
    assert.ok([200, 201, 204, 304, 403].includes(status), `${name}: ${status} ${text}`);
    if (status !== 403) {
      open.push(name);
    }
  }
  return open.sort();
}

describeOnEachEngine("account keys", (server) => {
  async function keysAfter(...operands) {
    return JSON.parse((await server.command("keys", ...operands, "--json")).stdout);
  }

  const signedWith = (key) => (options) => ({ ...options, signing: { key } });

  it("open every route, or those that read and give no token", async () => {
    for (const [name, key] of Object.entries(await keysAfter())) {
      const { container } = await setUp(server);
      const everything = Object.keys(routesTo(container));
      const expected = name.endsWith("readonly") ? [...READ_ALL, ...READ_CATALOG] : everything;
      assert.deepEqual(await openRoutes(server, container, signedWith(key)), expected.sort(), name);
    }
  });

  it("are rotated at once and for good, and the primary takes its tokens with it", async () => {
    const { container, user } = await setUp(server);
    const grant = { id: "grant", permissionMode: "Read", resource: container.url };
    const { _token: token } = (await user.permissions.create(grant)).resource;
    const old = await keysAfter();
    const statusWith = async (authorised) =>
      (await cosmosRequest(server, "GET", `/${container.url}`, authorised)).status;

    await keysAfter("rotate", "secondary", "--yes");
    assert.equal(await statusWith(bearing(token)), 200);
    const fresh = await keysAfter("rotate", "primary", "--yes");
    const keys = [old.primary, old.secondary, fresh.primary, fresh.secondary];
    const attempts = [bearing(token), ...keys.map((key) => signedWith(key)())];
    assert.deepEqual(await Promise.all(attempts.map(statusWith)), [401, 401, 401, 200, 200]);

    await server.restart();

    assert.deepEqual(await Promise.all(attempts.map(statusWith)), [401, 401, 401, 200, 200]);
  });
});

describeOnEachEngine("resource tokens", (server) => {
  async function permit(user, resource, grant) {
    const body = { id: uniqueName("permission"), permissionMode: "All", resource, ...grant };
    const { permission, resource: created } = await user.permissions.create(body);
    return { permission, token: created._token };
  }

  function withToken(container, token) {
    const client = cosmosClient(server, { key: undefined, tokenProvider: async () => token });
    return client.database(container.database.id).container(container.id);
  }

  async function statusWith(container, token) {
    return (await cosmosRequest(server, "GET", itemsPath(container), bearing(token))).status;
  }

  for (const [name, [grant, suffix, routes]] of Object.entries(GRANTS)) {
    it(`for ${name} open those routes and no others`, async () => {
      const { container, user } = await setUp(server);
      const { token } = await permit(user, container.url + suffix, grant);
      const open = await openRoutes(server, container, (options) => bearing(token, options));
      assert.deepEqual(open, [...routes].sort());
    });
  }

  it("for a partition show nothing of another", async () => {
    const { container, user } = await setUp(server);
    const { token } = await permit(user, container.url, ONLY_P);
    const confined = withToken(container, token);
    for (const [query, rows] of [
      ["SELECT VALUE c.n FROM c ORDER BY c.n DESC", [2, 1]],
      ["SELECT VALUE c.n FROM c WHERE c.pk = 'q'", []],
      ["SELECT VALUE c.n FROM c WHERE c.pk = 'q' OR c.n = 3", []],
      ["SELECT VALUE c.n FROM c WHERE c.id = 'a'", [1]],
      ["SELECT VALUE COUNT(1) FROM c", [2]],
      ["SELECT VALUE COUNT(1) FROM c WHERE c.n = 3", [0]],
      ["SELECT VALUE COUNT(1) FROM c WHERE c.pk = 'q'", [0]],
    ]) {
      assert.deepEqual(await rowsOf(confined, query, { partitionKey: "p" }), rows, query);
    }

    const get = (path, headers) =>
      cosmosRequest(server, "GET", path, bearing(token, { partitionKey: "p", headers }));
    const everyKey = { "x-ms-start-epk": "", "x-ms-end-epk": "FF" };
    for (const headers of [everyKey, { ...everyKey, ...FEED_HEADERS }]) {
      assert.deepEqual(idsOf((await get(itemsPath(container), headers)).json.Documents), [
        "a",
        "b",
      ]);
    }
    const { resource: foreign } = await container.item("a", "q").read();
    assert.equal((await get(foreign._self)).status, 404);
  });

  it("for a partition change nothing in another", async () => {
    const { container, user } = await setUp(server);
    const { token } = await permit(user, container.url, ONLY_P);
    const post = (body, headers) =>
      cosmosRequest(
        server,
        "POST",
        itemsPath(container),
        bearing(token, { partitionKey: "p", body, headers }),
      );
    const stray = { id: "stray", pk: "q" };
    assert.equal((await post(stray)).status, 400);
    for (const operation of [
      creation(stray),
      { ...creation(stray), partitionKey: '["q"]' },
      { operationType: "Read", id: "a", partitionKey: '["q"]' },
      { operationType: "Delete", id: "a", partitionKey: '["q"]' },
    ]) {
      for (const headers of [BATCH_HEADERS, BULK_HEADERS]) {
        assert.deepEqual(statusesOf((await post([operation], headers)).json), [400]);
      }
    }
    const left = await rowsOf(container, "SELECT VALUE c.n FROM c", { partitionKey: "q" });
    assert.deepEqual(left, [3]);
  });

  it("for the first level of a key cover the keys below it, but no single item", async () => {
    const items = [1, 2].map((tenant) => ({ id: "a", tenant, user: "u" }));
    const container = await containerWith(server, items, { partitionKey: HIERARCHICAL_KEY });
    const { user } = await container.database.users.create({ id: "user" });
    const grant = { resourcePartitionKey: [1] };
    const confined = withToken(container, (await permit(user, container.url, grant)).token);
    assert.deepEqual(await stored(confined, "a", [1, "u"]), items[0]);
    await assert.rejects(stored(confined, "a", [2, "u"]), { code: 403 });

    await assert.rejects(permit(user, `${container.url}/docs/a`, grant), { code: 400 });
  });

  it("work through the SDK, by name or by _self, and not in another database", async () => {
    const { container, user } = await setUp(server);
    const namesake = await containerWith(server, ITEMS);
    for (const link of [container.url, (await container.read()).resource._self]) {
      const { token } = await permit(user, link);
      const resourceTokens = { [container.url]: token };
      const client = cosmosClient(server, { key: undefined, resourceTokens });
      const granted = client.database(container.database.id).container(container.id);
      const { item } = await granted.items.create({ id: uniqueName("item"), pk: "r" });
      assert.deepEqual(await rowsOf(granted, "SELECT VALUE c.id FROM c WHERE c.pk = 'r'"), [
        item.id,
      ]);
      await item.delete();
      assert.equal(await statusWith(namesake, token), 403);
    }
  });

  it("do not pass to a new container of the same name", async () => {
    const { container, user } = await setUp(server);
    const { token } = await permit(user, container.url);
    await container.delete();
    await container.database.containers.create({ id: container.id, partitionKey: "/pk" });
    await fill(server, container, ITEMS);
    assert.equal(await statusWith(container, token), 403);
  });

  it("last over a restart, and end with their permission or user", async () => {
    const { container, user } = await setUp(server);
    const grants = [];
    for (const pk of ["p", "q", "r"]) {
      grants.push(await permit(user, container.url, { resourcePartitionKey: [pk] }));
    }
    const [changed, deleted] = grants.map(({ permission }) => permission);
    const statusOf = async ({ token }) =>
      (await cosmosRequest(server, "GET", `/${container.url}`, bearing(token))).status;
    await changed.replace({ id: changed.id, permissionMode: "Read", resource: container.url });
    await deleted.delete();

    await server.restart();

    assert.deepEqual(await Promise.all(grants.map(statusOf)), [401, 401, 200]);
    const renewed = { token: (await changed.read()).resource._token };
    assert.equal(await statusOf(renewed), 200);
    await user.delete();
    assert.deepEqual(await Promise.all([renewed, grants[2]].map(statusOf)), [401, 401]);
  });

  it("are refused if any claim is altered", async () => {
    const { container, user } = await setUp(server);
    const { token } = await permit(user, container.url);
    const [signature, claims] = token.split(";");
    const numbers = claims.split(".").map(BigInt);
    const tokenFor = (values) => `${signature};${values.join(".")};`;
    assert.equal(await statusWith(container, tokenFor(numbers)), 200);
    for (const altered of numbers.keys()) {
      const forged = numbers.map((number, place) => (place === altered ? number + 1n : number));
      assert.equal(await statusWith(container, tokenFor(forged)), 401);
    }
  });

  // The shortest life is ten minutes, so the test signs older tokens with the account key.
  it("last as long as was asked, and no longer", async () => {
    const { container, user } = await setUp(server);
    const lifetime = 600;
    const body = { id: "brief", permissionMode: "Read", resource: container.url };
    const options = { resourceTokenExpirySeconds: lifetime };
    const { resource } = await user.permissions.create(body, options);
    const claims = resource._token.split(";")[1].split(".");
    const expiry = Number(claims.pop());
    assert.equal(Math.round((expiry - resource._ts) / lifetime), 1);

    const key = Buffer.from(server.env.COSMOS_KEY, "base64");
    function issuedEarlier(seconds) {
      const text = [...claims, expiry - seconds].join(".");
      const signature = createHmac("sha256", key).update(text).digest("base64");
      return `type=resource&ver=1&sig=${signature};${text};`;
    }
    assert.equal(issuedEarlier(0), resource._token);
    assert.equal(await statusWith(container, issuedEarlier(lifetime / 2)), 200);
    const late = withToken(container, issuedEarlier(lifetime)).item("a", "p").read();
    await assert.rejects(late, { code: 403, message: /expired/ });
  });

  it("are not issued for a scope or a time that makes no sense", async () => {
    const { container, user } = await setUp(server);
    const elsewhere = await containerWith(server, []);
    for (const [link, grant] of [
      [container.database.url],
      [elsewhere.url],
      [`${container.url}/docs/a`],
      [container.url, { permissionMode: "Write" }],
      [container.url, { resourcePartitionKey: "p" }],
      [container.url, { resourcePartitionKey: ["p", "q"] }],
    ]) {
      await assert.rejects(permit(user, link, grant), { code: 400 }, JSON.stringify([link, grant]));
    }
    await assert.rejects(permit(user, `${container.url}-missing`), { code: 404 });
    const body = { id: "brief", permissionMode: "Read", resource: container.url };
    const brief = user.permissions.create(body, { resourceTokenExpirySeconds: 1 });
    await assert.rejects(brief, { code: 400 });
    assert.deepEqual((await pagesOf(user.permissions.readAll())).flat(), []);
  });

  it("belong to users, which are listed, upserted and renamed", async () => {
    const { container, user } = await setUp(server);
    const { database } = container;
    await assert.rejects(database.users.create({ id: user.id }), { code: 409 });
    assert.equal((await database.users.upsert({ id: user.id })).statusCode, 200);
    assert.equal((await database.users.upsert({ id: "second" })).statusCode, 201);
    const { permission } = await permit(user, container.url);
    await assert.rejects(user.replace({ id: "second" }), { code: 409 });
    await user.replace({ id: "renamed" });

    const users = (await pagesOf(database.users.readAll({ maxItemCount: 1 }))).flat();
    assert.deepEqual(idsOf(users), ["renamed", "second"]);
    const [listed] = (await pagesOf(database.user("renamed").permissions.readAll())).flat();
    assert.equal(listed.id, permission.id);
    assert.equal(await statusWith(container, listed._token), 200);
  });
});

it("nothing is answered from a catalog whose last commit is in doubt", async (t) => {
  const server = await startServer(t, { engine: "postgresql" });
  const { container, user } = await setUp(server);
  const grant = { id: "grant", permissionMode: "Read", resource: container.url };
  const { permission, resource } = await user.permissions.create(grant);
  const statusOf = async (...request) => (await cosmosRequest(server, ...request)).status;
  const readWithToken = () => statusOf("GET", itemsPath(container), bearing(resource._token));

  // The catalog is shard 0. With its row frozen, it can neither commit nor load again.
  const shards = "ALTER TABLE holdfast.shards";
  await sql(server.storeUrl, `${shards} ADD CONSTRAINT frozen CHECK (shard <> 0) NOT VALID`);
  assert.equal(await statusOf("DELETE", `/${permission.url}`), 503);
  assert.equal(await readWithToken(), 503);
  for (const path of ["/dbs", "/dbs/missing", "/offers", `/${permission.url}`]) {
    assert.equal(await statusOf("GET", path), 503, path);
  }

  await sql(server.storeUrl, `${shards} DROP CONSTRAINT frozen`);
  await eventually("the catalog to load", async () => (await readWithToken()) === 200);
});
