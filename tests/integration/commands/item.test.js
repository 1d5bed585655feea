// `holdfast item` and `holdfast containers`, and the API behind them.
import assert from "node:assert/strict";
import { it } from "node:test";
import { assertFailed, EXIT, fileWith, itemsIn, jsonOf, nameOf } from "../support/commands.js";
import { cosmosClient, createContainer } from "../support/cosmos.js";
import { httpRequest } from "../support/http.js";
import { describeWithServer, holdfast } from "../support/server.js";

const BY_ID = { partitionKey: "/id" };
const ITEM_LIMIT = 2 * 1024 * 1024;
const MORE_THAN_A_PAGE = 101;

describeWithServer(
  "holdfast item",
  (server) => {
    const fileOf = (item) => fileWith(JSON.stringify(item));
    const item = (action, container, ...args) =>
      server.command("item", action, nameOf(container), ...args);

    it("never overwrites a change that it has not seen, unless it is told to", async () => {
      const container = await createContainer(server, BY_ID);
      const id = 'é "%41" &';
      const created = await jsonOf(
        server,
        "item",
        "write",
        nameOf(container),
        fileOf({ id, n: 1 }),
      );
      assert.ok(created.charge > 1);
      assertFailed(await item("write", container, fileOf({ id, n: 2 })), /409/, EXIT.conflict);

      const read = await item("read", container, id);
      assert.equal(read.stderr, "1 request units\n");
      const edited = fileOf({ ...JSON.parse(read.stdout), n: 3 });
      assert.equal((await item("write", container, edited)).status, 0);
      assertFailed(await item("write", container, edited), /412/, EXIT.conflict);
      assertFailed(await item("write", container, fileOf({ id }), "--etag", created.etag), /412/);
      assert.deepEqual(await itemsIn(container), [{ id, n: 3 }]);

      assert.equal(
        (await item("write", container, fileOf({ ...created.item, n: 4 }), "--overwrite")).status,
        0,
      );
      assert.deepEqual(await itemsIn(container), [{ id, n: 4 }]);
    });

    it("deletes only what is confirmed, and of the version that is named", async () => {
      const container = await createContainer(server);
      const { etag } = await container.items.create({ id: "a", pk: "é\n" });
      const remove = (...args) => item("delete", container, "a", "--key", "é\n", ...args);
      assertFailed(await remove(), /give --yes/, EXIT.refused);
      assertFailed(await remove("--yes", "--etag", "other"), /412/, EXIT.conflict);
      assert.equal((await remove("--yes", "--etag", etag.replaceAll('"', ""))).status, 0);
      assertFailed(await remove("--yes"), /404/, EXIT.notFound);
    });

    it("takes partition keys of any type and depth", async () => {
      const partitionKey = { paths: ["/a", "/b"], kind: "MultiHash", version: 2 };
      const container = await createContainer(server, { partitionKey });
      await item("write", container, fileOf({ id: "x", a: "t", b: 7, is: "number" }));
      await item("write", container, fileOf({ id: "x", a: "t", b: "7", is: "text" }));
      const read = async (...args) =>
        JSON.parse((await item("read", container, "x", ...args)).stdout).is;
      assert.equal(await read("--key", "t", "--key", "7"), "text");
      assert.equal(await read("--key-json", '["t",\n7]'), "number");
      assertFailed(await item("read", container, "x"), /\["\/a","\/b"\]; give --key/, EXIT.usage);
    });

    it("writes an item of the largest size from standard input, and no larger", async () => {
      const container = await createContainer(server, BY_ID);
      const write = (size) => {
        const input = `\uFEFF${JSON.stringify({ id: "a", text: "x".repeat(size) })}`;
        return holdfast(["item", "write", nameOf(container), "-", "--data", server.data], {
          input,
        });
      };
      assertFailed(await write(2 * ITEM_LIMIT), /413/, EXIT.failed);
      assert.equal((await write(ITEM_LIMIT - 100)).status, 0);
    });

    it("refuses a large body without the key before it has arrived", async () => {
      const headers = { "content-length": ITEM_LIMIT };
      const url = `${server.env.HOLDFAST_URL}/api/documents/dbs`;
      assert.equal((await httpRequest(url, { method: "POST", headers })).status, 401);
    });

    it("says what is wrong with its input", async () => {
      const container = await createContainer(server, BY_ID);
      assertFailed(await item("write", container, fileWith("[]")), /a JSON object with an "id"/);
      assertFailed(
        await item("write", container, fileWith(Buffer.from("{}", "utf16le").fill(0xff, 0, 1))),
        /UTF-8/,
      );
      assertFailed(
        await item("write", container, fileOf({ id: "a", _etag: "\r\nx: y" })),
        /line breaks/,
      );
      assertFailed(await item("read", container, "a", "--overwrite"), /no option/, EXIT.usage);
      assertFailed(
        await server.command("item", "read", "no/such", "a"),
        /does not exist/,
        EXIT.notFound,
      );
      assertFailed(
        await server.command("query", "no/such", "SELECT 1"),
        /does not exist/,
        EXIT.notFound,
      );
    });

    it("lists containers beyond one page, and a database that has none", async () => {
      const { database } = await cosmosClient(server).databases.create({ id: "a b" });
      const listed = async () =>
        (await jsonOf(server, "containers")).filter((row) => row.database === "a b");
      assert.deepEqual(await listed(), [
        { database: "a b", container: null, partitionKey: null, defaultTtl: null },
      ]);
      const ids = Array.from({ length: MORE_THAN_A_PAGE }, (_, index) => `c${index}`);
      await Promise.all(
        ids.map((id) => database.containers.create({ id, ...BY_ID, defaultTtl: 9 })),
      );
      const rows = await jsonOf(server, "containers", "a b");
      assert.deepEqual(rows.map(({ container }) => container).sort(), ids.sort());
      assert.deepEqual([rows[0].partitionKey, rows[0].defaultTtl], [["/id"], 9]);
      assertFailed(await server.command("containers", "none"), /does not exist/, EXIT.notFound);
    });
  },
  { concurrency: true },
);
