// `holdfast import`: the forms that files take, bad records, and a server in trouble.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { fileWith, holdfastOnTerminal, itemsIn, jsonLines, nameOf } from "../support/commands.js";
import { createContainer } from "../support/cosmos.js";
import { run } from "../support/process.js";
import { HANG_UP, startScriptedServer } from "../support/scripted.js";
import { BINARY, describeWithServer, holdfast } from "../support/server.js";

const ITEMS = [
  { id: "a", pk: 1, text: 'é 船 "quoted" ], {\\' },
  { id: "b", pk: "x", parts: [{ id: "inner" }, { id: "other", more: [[], {}] }] },
  { id: "c" },
];
const LINES = jsonLines(ITEMS);
const INDENTED = JSON.stringify(ITEMS, null, 2);
const BOM = "\uFEFF";

describeWithServer("holdfast import", (server) => {
  async function importing(contents) {
    const container = await createContainer(server);
    const result = await server.command("import", nameOf(container), fileWith(contents), "--json");
    const summary = JSON.parse(result.stdout);
    const badLines = summary.failures.map(({ line }) => line).sort((a, b) => a - b);
    const items = await itemsIn(container);
    return { ...result, summary, badLines, items, ids: items.map(({ id }) => id) };
  }

  const forms = {
    "JSON Lines": LINES,
    "lines with a BOM and CRLF": BOM + LINES.replaceAll("\n", "\r\n"),
    "lines that end in CR": LINES.replaceAll("\n", "\r"),
    "blank lines and no final newline": `\n \n${LINES.trim().replaceAll("\n", "\n\t\n")}`,
    "an array on one line": JSON.stringify(ITEMS),
    "an indented array with a BOM and CRLF": BOM + INDENTED.replaceAll("\n", "\r\n"),
    "an array with line breaks and no indentation": INDENTED.replace(/^ +/gm, ""),
    "indented objects": ITEMS.map((item) => JSON.stringify(item, null, 2)).join("\n"),
    "arrays that were concatenated": ITEMS.map((item) => BOM + JSON.stringify([item])).join("\n"),
  };
  for (const [form, contents] of Object.entries(forms)) {
    it(`reads ${form}`, async () => {
      const { status, stderr, summary, items } = await importing(contents);
      assert.deepEqual({ status, stderr, items }, { status: 0, stderr: "", items: ITEMS });
      assert.equal(summary.imported, ITEMS.length);
    });
  }

  it("reads standard input", async () => {
    const container = await createContainer(server);
    const pipeline = 'cat "$1" | "$0" import "$2" - --data "$3"';
    const args = [BINARY, fileWith(LINES), nameOf(container), server.data];
    const { stdout } = await run("sh", ["-c", pipeline, ...args]);
    assert.match(stdout, /^Imported 3 items/);
    assert.deepEqual(await itemsIn(container), ITEMS);
  });

  it("keeps the last record of each id, across requests", async () => {
    const records = Array.from({ length: 250 }, (_, n) => ({ id: `item-${n % 3}`, pk: 0, n }));
    const { summary, items } = await importing(jsonLines(records));
    assert.equal(summary.imported, 250);
    assert.deepEqual(items, [records[249], records[247], records[248]]);
  });

  it("splits large items over requests, and names one that is too large", async () => {
    const sizes = [900_000, 900_000, 900_000, 3_000_000, 17_000_000, 10];
    const records = sizes.map((size, n) => ({ id: String(n), text: "x".repeat(size) }));
    const { badLines, ids } = await importing(jsonLines(records));
    assert.deepEqual({ badLines, ids }, { badLines: [4, 5], ids: ["0", "1", "2", "5"] });
  });

  it("names bad lines and stores the rest", async () => {
    const lines = ['{"id":"a"}', '{"id":"cut', "", "[1", '{"id":7}', '{"id":"a/b"}', '{"id":"é"}'];
    const contents = Buffer.from([...lines, '{"id":"z"}'].join("\r\n"), "latin1");
    const { status, stderr, summary, badLines, ids } = await importing(contents);
    assert.deepEqual(badLines, [2, 4, 5, 6, 7]);
    assert.deepEqual({ status, ids }, { status: 1, ids: ["a", "z"] });
    assert.equal(summary.complete, true);
    assert.match(stderr, /line 5: the record needs an "id"/);
    assert.match(stderr, /line 6: the server answered 400/);
    assert.match(stderr, /line 7: the record is not UTF-8/);
    assert.match(stderr, /5 of 7 records could not be imported/);
  });

  const brokenRecords = {
    "a missing brace": '{"id": "b", "inner": {"id": "c"},',
    "a missing quote": '{"id": "b, "list": [1]},',
    "a missing bracket": '{"id": "b", "list": [1},',
    "a missing colon": '{"id": "b", "inner"\n    {"id": "c"}},',
    "a comment": "// nothing here",
    "a number": "7,",
  };
  for (const [fault, record] of Object.entries(brokenRecords)) {
    it(`gets past ${fault} in an array`, async () => {
      const { badLines, ids } = await importing(`[\n  {"id": "a"},\n  ${record}\n  {"id": "z"}\n]`);
      assert.deepEqual({ badLines, ids }, { badLines: [3], ids: ["a", "z"] });
    });
  }

  it("gets past text before and after an array", async () => {
    const { stderr, badLines, items } = await importing(`Items:\n${JSON.stringify(ITEMS)}\nEnd`);
    assert.deepEqual({ badLines, items }, { badLines: [1, 3], items: ITEMS });
    assert.match(stderr, /line 1: the record is not a JSON object/);
  });

  it("stores what it can of an array that is cut short, and fails", async () => {
    const { status, stderr, summary, ids } = await importing('[{"id":"a"},\n');
    assert.deepEqual({ status, ids }, { status: 1, ids: ["a"] });
    assert.equal(summary.complete, false);
    assert.match(stderr, /no closing \]/);
  });

  it("names UTF-16 as the cause", async () => {
    for (const text of [BOM + LINES, INDENTED]) {
      const { status, stderr, badLines } = await importing(Buffer.from(text, "utf16le"));
      assert.deepEqual({ status, badLines }, { status: 1, badLines: [] });
      assert.match(stderr, /UTF-16.*save it as UTF-8/);
    }
  });

  it("says what is missing", async () => {
    const name = nameOf(await createContainer(server));
    const cases = [
      [[name, "/no/such/file"], 1, /open \/no\/such\/file/],
      [[name, server.data], 1, /Is a directory/],
      [["no/such", fileWith("")], 3, /answered 404/],
      [["items", fileWith("")], 2, /DB\/CONTAINER/],
      [[name], 2, /usage: holdfast import/],
    ];
    for (const [operands, expectedStatus, words] of cases) {
      const { status, stderr } = await server.command("import", ...operands);
      assert.match(stderr, words);
      assert.equal(status, expectedStatus);
    }
  });

  it("draws a progress bar on a terminal", async () => {
    const args = [nameOf(await createContainer(server)), fileWith(LINES), "--data", server.data];
    const { stdout } = await holdfastOnTerminal(["import", ...args]);
    assert.match(stdout, /Importing \[#+ *\] +\d+%.*Imported 3 items/s);
  });
});

describe("holdfast import into a server in trouble", { concurrency: true }, () => {
  const results = (...statuses) => ({
    status: 207,
    json: statuses.map((statusCode) => ({ statusCode, retryAfterMilliseconds: 300 })),
  });

  async function importing(t, items, answer) {
    const { env, requests } = await startScriptedServer(t, answer);
    const result = await holdfast(["import", "d/c", fileWith(jsonLines(items)), "--json"], { env });
    const sent = requests.map(({ json }) => json.map(({ resourceBody }) => resourceBody));
    return { ...result, summary: JSON.parse(result.stdout), requests, sent };
  }

  it("sends throttled items again, and later versions of them after them", async (t) => {
    const items = [{ id: "a", n: 1 }, { id: "b" }, { id: "a", n: 2 }];
    const answers = [results(429, 201, 201), results(200, 200)];
    const { status, summary, requests, sent } = await importing(t, items, (_, n) => answers[n]);
    assert.deepEqual(sent, [items, [items[0], items[2]]]);
    assert.ok(requests[1].time - requests[0].time >= 300);
    assert.deepEqual({ status, imported: summary.imported }, { status: 0, imported: 3 });
  });

  it("outlasts a 429, a 503 and a lost connection", async (t) => {
    const throttled = { status: 429, headers: { "x-ms-retry-after-ms": "400" } };
    const answers = [throttled, { status: 503 }, HANG_UP, results(503), results(201)];
    const { status, requests } = await importing(t, [{ id: "a" }], (_, n) => answers[n]);
    assert.deepEqual({ status, count: requests.length }, { status: 0, count: answers.length });
    assert.ok(requests[1].time - requests[0].time >= 400);
  });

  for (const [scope, refusal] of [
    ["the request", { status: 503 }],
    ["an item", results(503)],
  ]) {
    it(`gives up on a lasting 503 for ${scope}, and says where to resume`, async (t) => {
      const items = Array.from({ length: 101 }, (_, n) => ({ id: String(n) }));
      const answer = (_, n) => (n === 0 ? results(...Array(100).fill(201)) : refusal);
      const { status, stderr, summary } = await importing(t, items, answer);
      assert.match(stderr, /records from line 101 on may not be stored: the server answered 503/);
      assert.deepEqual([status, summary.imported, summary.complete], [1, 100, false]);
    });
  }

  it("finds the item that spoils a whole request", async (t) => {
    const answer = ({ json }) =>
      json.some(({ resourceBody }) => resourceBody.id === "b") ? { status: 400 } : results(201);
    const { summary } = await importing(t, [{ id: "a" }, { id: "b" }, { id: "c" }], answer);
    assert.deepEqual([summary.imported, summary.failures[0].line, summary.failed], [2, 2, 1]);
  });
});
