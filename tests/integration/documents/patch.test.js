import assert from "node:assert/strict";
import { before, it } from "node:test";
import { cosmosRequest, createContainer, itemsPath } from "../support/cosmos.js";
import { rowsOf, stored, times, withoutSystemProperties } from "../support/items.js";
import { uniqueName } from "../support/names.js";
import { describeOnEachEngine } from "../support/server.js";

const ORIGINAL = { pk: "p", n: 1, list: [1, 2], inner: { "a/b": "text" } };
const INCREMENT = { op: "incr", path: "/n", value: 1 };

// Each operation, and the properties that it changes.
const CHANGES = [
  [{ op: "add", path: "/new", value: { x: [null] } }, { new: { x: [null] } }],
  [{ op: "add", path: "/list/1", value: 9 }, { list: [1, 9, 2] }],
  [{ op: "add", path: "/list/-", value: 9 }, { list: [1, 2, 9] }],
  [{ op: "set", path: "/list/1", value: 9 }, { list: [1, 9] }],
  [{ op: "set", path: "/new", value: false }, { new: false }],
  [{ op: "replace", path: "/inner/a~1b", value: 0 }, { inner: { "a/b": 0 } }],
  [{ op: "remove", path: "/list/0" }, { list: [2] }],
  [{ op: "incr", path: "/n", value: -2.5 }, { n: -1.5 }],
  [{ op: "incr", path: "/new", value: 3 }, { new: 3 }],
  [
    { op: "move", from: "/inner/a~1b", path: "/new" },
    { inner: {}, new: "text" },
  ],
];

const REFUSED = {
  "replacing what is missing": [{ op: "replace", path: "/missing", value: 1 }],
  "removing what is missing": [{ op: "remove", path: "/missing" }],
  "a missing parent": [{ op: "set", path: "/missing/a", value: 1 }],
  "a place past an array's end": [{ op: "add", path: "/list/3", value: 1 }],
  "incrementing an array": [{ op: "incr", path: "/list", value: 1 }],
  "an unknown operation": [{ op: "copy", from: "/n", path: "/new" }],
  "changing the partition key": [{ op: "set", path: "/pk", value: "q" }],
  "removing the partition key": [{ op: "move", from: "/pk", path: "/new" }],
  "changing the id": [{ op: "set", path: "/id", value: "other" }],
  "changing a system property": [{ op: "set", path: "/_ts", value: 1 }],
  "more than ten operations": times(10, () => INCREMENT),
};

describeOnEachEngine("patch", (server) => {
  let container;
  before(async () => {
    container = await createContainer(server);
  });

  async function newItem() {
    return (await container.items.create({ ...ORIGINAL, id: uniqueName("item") })).item;
  }

  for (const [operation, changed] of CHANGES) {
    it(`${operation.op} at ${operation.path}`, async () => {
      const item = await newItem();
      const { resource } = await item.patch([operation]);
      assert.deepEqual(withoutSystemProperties(resource), { ...ORIGINAL, id: item.id, ...changed });
      assert.deepEqual((await item.read()).resource, resource);
    });
  }

  for (const [name, operations] of Object.entries(REFUSED)) {
    it(`refuses ${name}, and then applies nothing`, async () => {
      const item = await newItem();
      await assert.rejects(item.patch([INCREMENT, ...operations]), { code: 400 });
      assert.deepEqual(await stored(container, item.id), { ...ORIGINAL, id: item.id });
    });
  }

  it("refuses a condition that it could not apply", async () => {
    const item = await newItem();
    for (const guard of [{ condition: "c.n = 2" }, { condition: 2 }, { filter: "FROM c" }]) {
      const options = { body: { operations: [INCREMENT], ...guard }, partitionKey: "p" };
      const path = `${itemsPath(container)}/${item.id}`;
      assert.equal((await cosmosRequest(server, "PATCH", path, options)).status, 400);
    }
    assert.equal((await stored(container, item.id)).n, ORIGINAL.n);
  });

  it("loses none of many racing increments, and stops at its condition", async () => {
    const limit = 20;
    const item = await newItem();
    const patch = { operations: [INCREMENT], condition: `FROM c WHERE c.n < ${limit}` };
    const results = await Promise.allSettled(times(2 * limit, () => item.patch(patch)));
    assert.equal(results.filter(({ value }) => value).length, limit - ORIGINAL.n);
    assert.ok(results.every(({ value, reason }) => value || reason.code === 412));
    assert.deepEqual(await rowsOf(container, `SELECT VALUE c.id FROM c WHERE c.n = ${limit}`), [
      item.id,
    ]);
  });
});
