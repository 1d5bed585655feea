// How items become columns, and how the command takes SQL and gives rows.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { it } from "node:test";
import { assertFailed, EXIT, fileWith, jsonOf, nameOf } from "../support/commands.js";
import { cosmosClient, createContainer } from "../support/cosmos.js";
import { containerWith, fill, times } from "../support/items.js";
import { temporaryDirectory } from "../support/process.js";
import { item } from "../support/regions.js";
import { report, tableOf } from "../support/reports.js";
import { describeWithServer, holdfast } from "../support/server.js";

const OTHERS_RIGHTS = 0o077;

describeWithServer(
  "a report",
  (server) => {
    const typesOf = async (container) => {
      const rows = await report(server, container, "DESCRIBE ITEMS");
      return Object.fromEntries(rows.map((row) => [row.column_name, row.column_type]));
    };
    const run = (container, sql, ...args) =>
      server.command("report", sql.replaceAll("ITEMS", tableOf(container)), ...args);
    const containerNamed = async (databaseId, id, items) => {
      const { database } = await cosmosClient(server).databases.createIfNotExists({
        id: databaseId,
      });
      const { container } = await database.containers.create({ id, partitionKey: "/pk" });
      await fill(server, container, items);
      return container;
    };

    it("joins containers that it only names, and prints a table", async () => {
      await containerNamed("shop", "items", [item("a", { price: 2.5 }), item("b", { price: 4 })]);
      await containerNamed("shop", "orders", [
        item("1", { lines: [{ item: "a", count: 2 }] }),
        item("2", { lines: times(2, (n) => ({ item: "ab"[n], count: 1 })) }),
      ]);
      const { stdout, stderr } = await server.command(
        "report",
        `SELECT i.id, sum(line.count * price) AS sales -- not shop.unknown; nor ';'
         FROM shop.orders, unnest(lines) AS t(line) JOIN Shop /* */ . "ITEMS" i ON i.id = line.item
         GROUP BY ALL ORDER BY sales DESC;`,
      );
      assert.equal(stdout, "id  sales\n--  -----\na   7.5\nb   4.0\n", stderr);
    });

    it("gives each property the type of the values that it holds now", async () => {
      const first = { n: 1, flag: true, tags: ["x"], seller: { city: "Oslo" }, gone: 1 };
      const container = await containerWith(server, [item("a", first)]);
      const types = {
        id: "VARCHAR",
        pk: "VARCHAR",
        n: "BIGINT",
        flag: "BOOLEAN",
        tags: "VARCHAR[]",
        seller: "STRUCT(city VARCHAR)",
        _ts: "BIGINT",
      };
      assert.deepEqual(await typesOf(container), { ...types, gone: "BIGINT" });

      await container.items.upsert(item("a", { ...first, gone: undefined }));
      await container.items.create(item("b", { n: 0.5, flag: "yes", seller: { rank: 1 } }));
      assert.deepEqual(await typesOf(container), {
        ...types,
        n: "DOUBLE",
        flag: 'STRUCT("boolean" BOOLEAN, number DOUBLE, string VARCHAR, "json" JSON)',
        seller: "STRUCT(city VARCHAR, rank BIGINT)",
      });

      await container.item("b", "p").delete();
      assert.deepEqual(await typesOf(container), types);
      const sums = await report(server, container, "SELECT sum(gone) AS total FROM ITEMS");
      assert.deepEqual(sums, [{ total: null }]);
    });

    it("never takes a value of one type for another", async () => {
      const values = ["1", 1.4, true, 1, [1], 1];
      const items = values.map((v, n) => item(`${n}`, { v }));
      const container = await containerWith(server, items);
      const sql = "SELECT v, count(*) AS n FROM ITEMS GROUP BY v ORDER BY v";
      const expected = [true, 1, 1.4, "1", [1]].map((v) => ({ v, n: v === 1 ? 2 : 1 }));
      assert.deepEqual(await report(server, container, sql), expected);
      for (const use of [
        "v = 1",
        "v = '1'",
        "v > 1",
        "sum(v)",
        "v LIKE '1%'",
        "TRY_CAST(v AS DOUBLE)",
        "v::VARCHAR = '1'",
        "v || id",
        "concat(v, 'nan'::DOUBLE, 1e999)",
        "v ->> '$'",
      ]) {
        const refusal = await run(container, `SELECT ${use} FROM ITEMS`);
        assertFailed(refusal, /'v' has values of several types/);
      }
      const renamed = "WITH t AS (SELECT v AS w FROM ITEMS) SELECT TRY_CAST(w AS INT) FROM t";
      assertFailed(await run(container, renamed), /'w' has values of several types/);
      const members = "SELECT max(v.string || '!') s, max(v.number::INT) n FROM ITEMS";
      assert.deepEqual(await report(server, container, members), [{ s: "1!", n: 1 }]);
    });

    it("keeps every digit of large integers", async () => {
      const container = await createContainer(server);
      const lines = [
        '"wide":9007199254740993,"huge":123456789012345678901234567890,"both":9007199254740993',
        '"wide":-9223372036854775808,"huge":1,"both":0.5',
      ];
      const records = lines.map((line, n) => `{"id":"${n}","pk":"p",${line}}\n`);
      await jsonOf(server, "import", nameOf(container), fileWith(records.join("")));
      const sql = 'SELECT wide, huge, "both" FROM ITEMS ORDER BY id';
      const { stdout } = await run(container, sql, "--json");
      assert.equal(stdout, `[\n{${lines[0]}},\n{${lines[1]}}\n]\n`);
    });

    it("keeps apart names that differ only in case", async () => {
      const container = await containerWith(server, [
        item("a", { name: 1, Name: 2, o: { x: 3, X: 4 } }),
      ]);
      const valuesOf = async (columns) =>
        Object.values((await report(server, container, `SELECT ${columns} FROM ITEMS`))[0]);
      assert.deepEqual(await valuesOf("name"), [1]);
      assert.deepEqual(await valuesOf("Name"), [2]);
      assert.deepEqual(await valuesOf('"name#2", "Name#1"'), [1, 2]);
      assert.deepEqual(await valuesOf("o['X']"), [4]);
      for (const both of ["name, Name", "o['X'], o.x", "'alias' AS name, Name"]) {
        assertFailed(await run(container, `SELECT ${both} FROM ITEMS`), /differs only in case/);
      }
    });

    it("takes any text as a name", async () => {
      const odd = { 'a"b': 1, "a.b": 2, "x'); --": { "*": [{ "~/": "y", 0: [1, "z"] }] } };
      Object.assign(odd, { key: 3, stored: { c1: 4 }, c1: 5, element3: 6 });
      const container = await containerNamed("it's", 'a "b".c', [item("a", odd)]);
      const rows = await report(server, container, "SELECT * EXCLUDE (_ts) FROM ITEMS");
      assert.deepEqual(rows, [item("a", odd)]);
    });

    it("tells containers apart by case, and from DuckDB's own schemas", async () => {
      await containerNamed("system", "log", [item("lower")]);
      await containerNamed("system", "LOG", [item("upper")]);
      await containerNamed("main", "log", [item("main")]);
      const sql = "SELECT a.id a, b.id b, c.id c FROM system.log a, system.LOG b, main.log c";
      assert.deepEqual(await jsonOf(server, "report", sql), [
        { a: "lower", b: "upper", c: "main" },
      ]);
      assertFailed(await server.command("report", "FROM system.Log"), /spell one of them exactly/);
    });

    it("loses nothing of items with more names than there are columns", async () => {
      const keyed = (prefix, count) => Object.fromEntries(times(count, (n) => [prefix + n, n]));
      const items = times(10, (n) =>
        item(`${n}`, { scores: keyed(`user${n}-`, 10), "": n, ...keyed(`k${n}-`, 30) }),
      );
      const container = await containerWith(server, items);
      const rows = await report(server, container, "FROM ITEMS ORDER BY id");
      assert.equal(Object.keys(rows[0]).length, 256 + ["_ts", "_document"].length);
      assert.deepEqual(
        rows.map(({ scores, _document }) => [scores, _document]),
        items.map((each) => [each.scores, each]),
      );
    });

    it("keeps large items whole, and counts each once", async () => {
      const large = (id, size) => item(id, { text: id.repeat(size) });
      const container = await containerWith(server, [large("a", 1_000_000), large("b", 20_000)]);
      const sql = "SELECT id, length(text) AS size FROM ITEMS ORDER BY id";
      assert.deepEqual(await report(server, container, sql), [
        { id: "a", size: 1_000_000 },
        { id: "b", size: 20_000 },
      ]);
      await container.item("a", "p").delete();
      await container.items.upsert(large("b", 50_000));
      assert.deepEqual(await report(server, container, sql), [{ id: "b", size: 50_000 }]);
    });

    it("is in the audit log", async () => {
      const container = await containerWith(server, [item("a")]);
      await report(server, container, "FROM ITEMS");
      const entries = await jsonOf(server, "audit");
      const own = entries.filter(({ target }) => target.includes(container.database.id));
      assert.deepEqual(
        own.map(({ action }) => action),
        ["deltas read"],
      );
    });

    it("takes its SQL from standard input", async () => {
      const input = "\uFEFF-- A comment.\r\nSELECT 1 AS n;\r\n";
      const { stdout } = await holdfast(["report", "-", "--data", server.data], { input });
      assert.equal(stdout, "n\n-\n1\n");
    });

    it("has no rows for an empty container", async () => {
      const container = await createContainer(server);
      assert.deepEqual(await report(server, container, "SELECT id, _ts FROM ITEMS"), []);
    });

    it("prints as strings the numbers that JSON lacks", async () => {
      const rows = await jsonOf(server, "report", `SELECT -1 / 0 a, ['nan'::DOUBLE] b, '"NaN' c`);
      assert.deepEqual(rows, [{ a: "-Infinity", b: ["NaN"], c: '"NaN' }]);
    });

    it("exports Parquet, and leaves no file when it fails", async () => {
      const items = [item("a", { tags: ["x"], seller: { rank: 2 }, v: 1 }), item("b", { v: "1" })];
      const container = await containerWith(server, items);
      const directory = temporaryDirectory();
      const file = join(directory, "items.parquet");
      assertFailed(await run(container, "SELECT id::INT FROM ITEMS", "--parquet", file), /Conv/);
      assert.deepEqual(readdirSync(directory), []);

      const sql = "FROM ITEMS ORDER BY id";
      assert.equal((await run(container, sql, "--parquet", file)).status, 0);
      assert.equal(readFileSync(file).toString("latin1", 0, 4), "PAR1");
      const exported = await jsonOf(server, "report", `FROM '${file}'`);
      assert.deepEqual(exported, await report(server, container, sql));

      await run(container, "SELECT sum(9007199254740993) + 1 AS n FROM ITEMS", "--parquet", file);
      const { stdout } = await server.command("report", `FROM '${file}'`, "--json");
      assert.match(stdout, /"n":18014398509481987\}/);
    });

    it("refuses what is not one query of containers that exist", async () => {
      const container = await containerWith(server, [item("a")]);
      for (const [sql, cause, status] of [
        ["FROM shop.unknown", /database\.container.*unknown/, EXIT.notFound],
        ["DELETE FROM ITEMS", /one query, which changes nothing/, EXIT.failed],
        ["SELECT 1; SELECT 2", /one query/, EXIT.usage],
        [" -- ", /no query/, EXIT.usage],
        ["SELECT nothing FROM ITEMS", /"nothing" not found/, EXIT.failed],
      ]) {
        assertFailed(await run(container, sql), cause, status);
      }
    });

    it("runs within its limits, and loads no extension by itself", async () => {
      const names = ["autoinstall_known_extensions", "autoload_known_extensions", "threads"];
      const settings = [...names, "memory_limit"].map((name) => `current_setting('${name}')`);
      const limits = ["--threads", "1", "--memory", "300"];
      const [row] = await jsonOf(server, "report", `SELECT ${settings}`, ...limits);
      assert.deepEqual(Object.values(row), [false, false, 1, "300.0 MiB"]);
    });

    it("finds the server by its URL, and keeps copies where only their owner reads", async () => {
      const container = await containerWith(server, [item("a")]);
      const cache = temporaryDirectory();
      const args = ["report", `SELECT id FROM ${tableOf(container)}`, "--json"];
      const env = { ...server.env, XDG_CACHE_HOME: cache };
      assert.deepEqual(JSON.parse((await holdfast(args, { env })).stdout), [{ id: "a" }]);
      const files = readdirSync(cache, { recursive: true });
      assert.ok(files.some((file) => file.endsWith(".duckdb")));
      for (const file of files) {
        assert.equal(statSync(join(cache, file)).mode & OTHERS_RIGHTS, 0, file);
      }
      const wrongKey = { env: { ...env, HOLDFAST_KEY: "d3Jvbmc=" } };
      assertFailed(await holdfast(args, wrongKey), /401/, EXIT.refused);
    });

    it("says how to get DuckDB", async () => {
      const env = { HOLDFAST_DUCKDB: join(temporaryDirectory(), "libduckdb.so") };
      const result = await holdfast(["report", "SELECT 1", "--data", server.data], { env });
      assertFailed(result, /need DuckDB.*scripts\/install-dependencies/, EXIT.failed);
    });
  },
  { concurrency: 2 },
);
