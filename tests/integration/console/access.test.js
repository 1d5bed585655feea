// Who is let in to the console and its API, without a browser.
import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { it } from "node:test";
import { bannerLink, signInLink } from "../support/console.js";
import { httpRequest } from "../support/http.js";
import { PROJECT_ROOT } from "../support/process.js";
import { describeWithServer, holdfast } from "../support/server.js";

const MINUTE_MS = 60_000;
const STRANGER = "rebound.example";

function tokenIn(link) {
  return new URLSearchParams(new URL(link).hash.slice(1)).get("sign-in");
}

function expiryOf(token) {
  return Number(token.split(".")[1]);
}

function signedToken(key, purpose, expiry) {
  const claim = `${purpose}.${expiry}`;
  return `${claim}.${createHmac("sha256", key).update(claim).digest("base64")}`;
}

function define(server) {
  // Its environment has the name from --hostname, which leads nowhere.
  const origin = () => `http://127.0.0.1:${server.port("operations")}`;
  function call(method, path, credential, headers) {
    const authorization = credential && { authorization: `Bearer ${credential}` };
    return httpRequest(origin() + path, { method, headers: { ...authorization, ...headers } });
  }
  const startSession = (credential, headers) =>
    call("POST", "/console/session", credential, headers);
  const newSession = async () => (await startSession(server.env.HOLDFAST_KEY)).json.token;
  const statusOf = async (credential, headers) =>
    (await call("GET", "/api/namespaces", credential, headers)).status;

  it("puts a token of ten minutes in the link, which only starts a session", async () => {
    const earliest = Date.now();
    const fresh = tokenIn(await signInLink(server));
    assert.ok(expiryOf(fresh) >= earliest + 10 * MINUTE_MS);
    for (const token of [fresh, tokenIn(bannerLink(server))]) {
      assert.ok(expiryOf(token) <= Date.now() + 10 * MINUTE_MS);
      assert.equal(await statusOf(token), 401);
      assert.equal(await statusOf((await startSession(token)).json.token), 200);
    }
    assert.ok(!decodeURIComponent(bannerLink(server)).includes(server.env.HOLDFAST_KEY));
  });

  it("gives a link to the address that the command was given", async () => {
    const HOLDFAST_URL = `http://localhost:${server.port("operations")}/`;
    const { stdout } = await holdfast(["console", "--json"], {
      env: { HOLDFAST_URL, HOLDFAST_KEY: server.env.HOLDFAST_KEY },
    });
    assert.ok(JSON.parse(stdout).link.startsWith(`${HOLDFAST_URL}#sign-in=`), stdout);
  });

  it("refuses tokens that are expired, altered or another server's", async () => {
    const key = server.env.HOLDFAST_KEY;
    const later = Date.now() + 10 * MINUTE_MS;
    const uses = { link: async (token) => (await startSession(token)).status, session: statusOf };
    for (const [purpose, use] of Object.entries(uses)) {
      const good = signedToken(key, purpose, later);
      assert.equal(await use(good), 200);
      const bad = [
        signedToken(key, purpose, Date.now() - 1),
        signedToken("another key", purpose, later),
        signedToken(key, "other", later).replace("other", purpose),
        good.replace(later, later + 1),
        `${purpose}.${later}.`,
        purpose,
        undefined,
      ];
      for (const token of bad) {
        assert.equal(await use(token), 401, token);
      }
    }
  });

  it("lets a session neither fetch a key nor outlast itself", async () => {
    const session = await newSession();
    assert.ok(expiryOf(session) <= Date.now() + 12 * 60 * MINUTE_MS);
    assert.equal((await startSession(session)).status, 401);
    for (const path of ["/api/env", "/api/ENV", "/api/keys", "/api/invitation"]) {
      assert.equal((await call("GET", path, session)).status, 403, path);
    }
  });

  it("refuses other sites' requests, whatever they carry", async () => {
    const own = origin();
    const foreign = [
      { origin: `http://${STRANGER}` },
      { origin: "http://127.0.0.1:1" },
      { origin: "null" },
      { "sec-fetch-site": "cross-site" },
      { "sec-fetch-site": "same-site" },
    ];
    for (const credential of [await newSession(), server.env.HOLDFAST_KEY]) {
      for (const headers of foreign) {
        assert.equal(await statusOf(credential, headers), 403, JSON.stringify(headers));
      }
      assert.equal(await statusOf(credential, { origin: own }), 200);
      const throughProxy = { origin: "https://front.example", "sec-fetch-site": "same-origin" };
      assert.equal(await statusOf(credential, throughProxy), 200);
    }
    assert.equal((await startSession(server.env.HOLDFAST_KEY, foreign[0])).status, 403);
    const preflight = await call("OPTIONS", "/api/namespaces", undefined, foreign[0]);
    assert.equal(preflight.headers["access-control-allow-origin"], undefined);
  });

  it("serves browsers only under names that a stranger cannot have", async () => {
    const session = await newSession();
    const statuses = async (host) => [
      (await call("GET", "/", undefined, { host })).status,
      await statusOf(session, { host }),
      (await startSession(server.env.HOLDFAST_KEY, { host, origin: `http://${host}` })).status,
    ];
    for (const host of [
      "localhost:8000",
      "LOCALHOST",
      "192.0.2.7:80",
      "[::1]:9",
      "ops.example:1",
    ]) {
      assert.deepEqual(await statuses(host), [200, 200, 200], host);
    }
    for (const host of [STRANGER, `localhost.${STRANGER}:1234`, `127.0.0.1.${STRANGER}`]) {
      assert.deepEqual(await statuses(host), [403, 403, 403], host);
    }
    const underTls = { ca: server.ca, servername: "localhost", headers: { host: "front.example" } };
    const secure = origin().replace("http:", "https:");
    assert.equal((await httpRequest(secure, underTls)).status, 200);
  });

  it("serves load balancers, Prometheus and the commands under any name", async () => {
    const headers = { host: "holdfast.internal" };
    for (const path of ["/health/live", "/health/stamp"]) {
      assert.equal((await call("GET", path, undefined, headers)).status, 200, path);
    }
    for (const path of ["/metrics", "/api/env"]) {
      assert.equal((await call("GET", path, server.env.HOLDFAST_KEY, headers)).status, 200, path);
      assert.equal((await call("GET", path)).status, 401, path);
    }
  });

  it("carries the licence of each package in the bundle", async () => {
    const { dependencies } = JSON.parse(readFileSync(join(PROJECT_ROOT, "console/package.json")));
    const { stdout } = await holdfast(["console", "--licences"]);
    for (const name of Object.keys(dependencies).filter((each) => each !== "esbuild")) {
      assert.match(stdout, new RegExp(`= ${name} [\\d.]+ =+\\s[^=]*Copyright`), name);
    }
    assert.equal((await call("GET", "/console/licences.txt")).text, stdout);
  });
}

describeWithServer("access to the console", define, {
  concurrency: true,
  args: ["--hostname", "ops.example"],
});
