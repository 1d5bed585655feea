// What the library does with answers that a real server cannot be made to give on cue.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { item } from "../support/regions.js";
import { HANG_UP, page, startScriptedServer } from "../support/scripted.js";
import { Puppet } from "./puppet.js";

const STORED = { status: 200, json: item("a") };
const PATCH = { id: "a", key: "p", changes: [{ op: "incr", path: "/n", value: 1 }] };
const ANY_PATCH = { ...PATCH, etag: "*" };
const SENDING = item("a", { $outbox: [{ id: "m", to: "q", body: 1 }] });

async function scripted(t, answer, options, account) {
  const { env, requests } = await startScriptedServer(t, answer, account);
  const server = { env: { COSMOS_ENDPOINT: env.HOLDFAST_URL, COSMOS_KEY: env.HOLDFAST_KEY } };
  const named = { id: "c", database: { id: "d" } };
  const container = await new Puppet(t).container(server, named, { stays: true, ...options });
  return { container, requests };
}

function inTurn(answers) {
  return (_, index) => answers[index];
}

function withSubstatus(status, substatus) {
  return { status, headers: { "x-ms-substatus": substatus } };
}

describe("the library's retries", { concurrency: true }, () => {
  const refusals = [{ status: 429 }, { status: 449 }, { status: 410 }, withSubstatus(403, 3)];
  const cases = [
    ["repeats a read", "read", { id: "a" }, [HANG_UP, { status: 503 }, { status: 500 }, STORED]],
    ["asks again where it is behind", "read", { id: "a" }, [withSubstatus(404, 1002), STORED]],
    ["repeats an upsert", "upsert", { item: item("a") }, [HANG_UP, { status: 503 }, STORED]],
    ["repeats a patch that was refused", "patch", PATCH, [...refusals, STORED]],
    ["repeats a patch with an ETag", "patch", { ...PATCH, etag: '"1"' }, [HANG_UP, STORED]],
    ["takes a delete as done", "delete", { id: "a" }, [HANG_UP, { status: 404 }]],
    ["does not repeat a patch of any version", "patch", ANY_PATCH, [HANG_UP], "uncertain"],
    ["does not repeat a patch that was lost", "patch", PATCH, [HANG_UP], "uncertain"],
    ["does not repeat a patch after a 503", "patch", PATCH, [{ status: 503 }], "uncertain"],
    ["does not send records twice", "upsert", { item: SENDING }, [HANG_UP], "uncertain"],
    [
      "cannot say whose item it is",
      "create",
      { item: item("a") },
      [HANG_UP, { status: 409 }],
      "uncertain",
    ],
    [
      "knows whose item it is",
      "create",
      { item: item("a") },
      [{ status: 429 }, { status: 409 }],
      "exists",
    ],
  ];
  for (const [title, verb, operation, answers, code] of cases) {
    it(title, async (t) => {
      const { container, requests } = await scripted(t, inTurn(answers));
      const outcome = container.run(verb, operation);
      await (code ? assert.rejects(outcome, { code }) : outcome);
      assert.equal(requests.length, answers.length);
    });
  }

  it("pauses for longer each time, and at least as long as it is told", async (t) => {
    const told = { status: 429, headers: { "x-ms-retry-after-ms": 200 } };
    const answers = [told, ...Array(6).fill({ status: 429 }), STORED];
    const { container, requests } = await scripted(t, inTurn(answers));
    await container.read("a");
    assert.ok(requests[1].time - requests[0].time >= 200);
    assert.ok(requests[7].time - requests[6].time >= 320);
  });

  it("gives up, and tells a write in doubt from a read that failed", async (t) => {
    const { container } = await scripted(t, () => ({ status: 503 }), { patienceMs: 100 });
    await assert.rejects(container.read("a"), { code: "unavailable", message: /503/ });
    await assert.rejects(container.run("upsert", { item: item("a") }), { code: "uncertain" });
  });

  it("does not take a delete as done where the region is only behind", async (t) => {
    const answer = (_, index) => (index === 0 ? HANG_UP : withSubstatus(404, 1002));
    const { container } = await scripted(t, answer, { patienceMs: 50 });
    await assert.rejects(container.run("delete", { id: "a" }), { code: "uncertain" });
  });

  it("cannot say what became of a batch whose results make no sense", async (t) => {
    const answers = [{ statusCode: 424 }, {}].map((result) => ({ json: [result, result] }));
    const { container, requests } = await scripted(t, inTurn(answers));
    const operations = ["a", "b"].map((id) => ({ verb: "create", item: item(id) }));
    while (requests.length < answers.length) {
      await assert.rejects(container.batch("p", operations), { code: "uncertain" });
    }
  });

  it("times out in a program whose signals keep interrupting it", async (t) => {
    const { container } = await scripted(t, () => undefined, { timeoutMs: 1000, patienceMs: 5000 });
    await container.call("keepInterrupting");
    await assert.rejects(container.run("patch", PATCH), { code: "uncertain", message: /in time/ });
  });

  it("says what type each body has, as Azure demands", async (t) => {
    const { container, requests } = await scripted(t, () => STORED);
    for (const verb of ["create", "upsert", "replace"]) {
      await container.run(verb, { item: item("a") });
    }
    await container.run("patch", PATCH);
    assert.deepEqual(
      requests.map(({ headers }) => headers["content-type"]),
      [...Array(3).fill("application/json"), "application/json_patch+json"],
    );
  });

  it("may write to any of several write regions, though it stays at that one", async (t) => {
    const account = { enableMultipleWriteLocations: true };
    const { container, requests } = await scripted(t, () => STORED, {}, account);
    await container.run("upsert", { item: item("a") });
    assert.equal(requests[0].headers["x-ms-cosmos-allow-tentative-writes"], "true");
  });

  it("goes on with a query from where it failed", async (t) => {
    const answers = [page([1], "second"), { status: 400 }, page([], "third"), page([2])];
    const { container, requests } = await scripted(t, inTurn(answers));
    const next = await container.openQuery({ sql: "SELECT * FROM c" });
    assert.equal((await next()).row, "1");
    await assert.rejects(next(), { code: "invalid" });
    assert.deepEqual([(await next()).row, (await next()).row], ["2", null]);
    const continuations = requests.map(({ headers }) => headers["x-ms-continuation"]);
    assert.deepEqual(continuations, [undefined, "second", "second", "third"]);
  });

  it("merges session tokens, and drops those of a container that was made again", async (t) => {
    const steps = [
      ["first", "0:1#10#1=5#2=9", "0:1#10#1=5#2=9"],
      ["first", "0:1#8#1=7#2=3,1:-1#4", "0:1#10#1=7#2=9,1:-1#4"],
      ["first", "0:2#6#1=6#3=1", "0:2#6#1=7#3=1,1:-1#4"],
      ["first", "0:1#99#1=8#2=99", "0:2#6#1=8#3=1,1:-1#4"],
      ["second", "0:12", "0:12"],
    ];
    const { container, requests } = await scripted(t, (_, index) => {
      const [owner, token] = steps[index] ?? steps.at(-1);
      return { ...STORED, headers: { "x-ms-content-path": owner, "x-ms-session-token": token } };
    });
    for (let reads = 0; reads <= steps.length; reads++) {
      await container.read("a");
    }
    const sent = requests.map(({ headers }) => headers["x-ms-session-token"]);
    assert.deepEqual(sent, [undefined, ...steps.map(([, , merged]) => merged)]);
    await assert.rejects(container.call("resumeSession", { token: "0:1\r\nx: y" }), {
      code: "invalid",
    });
  });
});
