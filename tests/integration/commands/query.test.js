// `holdfast query`: rows as JSON and as a table.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { fileWith, holdfastOnTerminal, jsonLines, nameOf } from "../support/commands.js";
import { createContainer } from "../support/cosmos.js";
import { HANG_UP, page, startScriptedServer } from "../support/scripted.js";
import { describeWithServer, holdfast } from "../support/server.js";

describeWithServer("holdfast query", (server) => {
  async function querierOf(items) {
    const name = nameOf(await createContainer(server));
    await server.command("import", name, fileWith(jsonLines(items)));
    return (...args) => server.command("query", name, ...args);
  }

  it("prints every page as one array", async () => {
    const numbers = Array.from({ length: 2100 }, (_, n) => n);
    const query = await querierOf(numbers.map((n) => ({ id: String(n), pk: n, n })));
    const { stdout } = await query("SELECT VALUE c.n FROM c ORDER BY c.n", "--json");
    assert.deepEqual(JSON.parse(stdout), numbers);
    assert.equal((await query("SELECT * FROM c WHERE c.n < 0", "--json")).stdout, "[]\n");
  });

  it("passes parameters with their types", async () => {
    const query = await querierOf([
      { id: "number", n: 1 },
      { id: "string", n: "1" },
    ]);
    const sql = "SELECT VALUE c.id FROM c WHERE c.n = @n";
    assert.deepEqual(JSON.parse((await query(sql, "@n=1", "--json")).stdout), ["number"]);
    assert.deepEqual(JSON.parse((await query(sql, '@n="1"', "--json")).stdout), ["string"]);
    assert.match((await query(sql, "@n=one")).stderr, /a string is written as '@n="text"'/);
    assert.match((await query("SELECT", "1")).stderr, /is the query in quotes/);
  });

  it("shows system properties only when they are asked for", async () => {
    const query = await querierOf([{ id: "a" }]);
    assert.equal((await query("SELECT * FROM c")).stdout, "id\n--\na\n(1 row)\n");
    assert.match((await query("SELECT c.id, c._ts FROM c")).stdout, /^id {2}_ts\n/);
  });

  it("passes on the server's objection, and prints no rows", async () => {
    const query = await querierOf([]);
    const { status, stdout, stderr } = await query("SELECT FROM", "--json");
    assert.deepEqual({ status, stdout }, { status: 1, stdout: "" });
    assert.match(stderr, /^holdfast: the server answered 400: /);
  });
});

describe("the table of holdfast query", () => {
  async function printed(t, answers, runner = holdfast, ...options) {
    const { env } = await startScriptedServer(t, (_, n) => answers[n]);
    const { stdout } = await runner(["query", "d/c", "SELECT 1", ...options], { env });
    return stdout.split(/\r?\n/).slice(0, -1);
  }

  it("lines up wide characters, missing values and rows that are no objects", async (t) => {
    const rows = [{ name: "船舶", size: 1 }, { size: [null], more: true }, 7];
    assert.deepEqual(await printed(t, [page(rows)]), [
      "name  size    more  (value)",
      "----  ------  ----  -------",
      "船舶  1",
      "      [null]  true",
      "                    7",
      "(3 rows)",
    ]);
  });

  it("repeats the heading only for a page that changes it", async (t) => {
    const pages = [page([{ a: 1 }], "1"), page([], "2"), page([{ a: 2 }], "3"), page([{ b: 3 }])];
    const expected = ["a", "-", "1", "2", "", "a  b", "-  -", "   3", "(3 rows)"];
    assert.deepEqual(await printed(t, pages), expected);
  });

  it("shows a row whole if it has too many properties", async (t) => {
    const row = Object.fromEntries(Array.from({ length: 40 }, (_, n) => [`p${n}`, n]));
    const [heading, , line] = await printed(t, [page([row])]);
    assert.deepEqual([heading, JSON.parse(line)], ["(value)", row]);
  });

  it("cuts long values on a terminal only", async (t) => {
    const pages = [page([{ a: "x".repeat(100), b: 1 }])];
    assert.equal((await printed(t, pages))[2], `${"x".repeat(100)}  1`);
    assert.equal((await printed(t, pages, holdfastOnTerminal))[2], `${"x".repeat(47)}…  1`);
  });

  it("lets no control character reach a terminal", async (t) => {
    const rows = [{ "\x07": "\x1b[2J\x9b\u202e\n" }];
    const [heading, , line] = await printed(t, [page(rows)], holdfastOnTerminal);
    assert.deepEqual([heading, line], ["\\u0007", "\\u001b[2J\\u009b\\u202e\\n"]);

    const json = (await printed(t, [page(rows)], holdfastOnTerminal, "--json")).join("");
    assert.match(json, /^[ -~]+$/);
    assert.deepEqual(JSON.parse(json), rows);
  });

  it("resumes from the same page after a lost connection", async (t) => {
    const answers = [page([1], "second"), HANG_UP, page([2])];
    const { env, requests } = await startScriptedServer(t, (_, n) => answers[n]);
    const { stdout } = await holdfast(["query", "d/c", "SELECT 1", "--json"], { env });
    assert.deepEqual(JSON.parse(stdout), [1, 2]);
    assert.equal(requests[2].headers["x-ms-continuation"], "second");
  });
});
