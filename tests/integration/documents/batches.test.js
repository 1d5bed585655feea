// Transactional batches and bulk requests.
import assert from "node:assert/strict";
import { it } from "node:test";
import { cosmosRequest, createContainer, itemsPath } from "../support/cosmos.js";
import { hybridRowBatch } from "../support/hybridrow.js";
import {
  BATCH_HEADERS,
  BULK_HEADERS,
  containerWith,
  creation,
  ifMatch,
  MAX_BATCH_OPERATIONS,
  rowsOf,
  statusesOf,
  stored,
  times,
} from "../support/items.js";
import { describeOnEachEngine } from "../support/server.js";

const item = (id, n = 0) => ({ id, pk: "p", n });
const increment = { operations: [{ op: "incr", path: "/n", value: 1 }] };

// Each depends on what those before it did.
const EVERY_OPERATION = [
  creation(item("a", 1)),
  { operationType: "Upsert", resourceBody: item("a", 2) },
  { operationType: "Replace", id: "a", resourceBody: item("a", 3) },
  { operationType: "Patch", id: "a", resourceBody: increment },
  { operationType: "Read", id: "a" },
  { operationType: "Delete", id: "a" },
  { operationType: "Upsert", resourceBody: item("a", 5) },
];

const WITH_A_CONFLICT = [item("before"), item("taken"), item("after")].map(creation);

function numbersOf(results) {
  return results.map(({ resourceBody }) => resourceBody?.n);
}

async function assertEveryOperationRan(container, results) {
  assert.deepEqual(statusesOf(results), [201, 200, 200, 200, 200, 204, 201]);
  assert.deepEqual(numbersOf(results), [1, 2, 3, 4, 4, undefined, 5]);
  assert.ok(results.every(({ requestCharge }) => requestCharge >= 1));
  assert.equal(results.at(-1).eTag, (await container.item("a", "p").read()).etag);
  assert.deepEqual(await rowsOf(container, "SELECT VALUE c.n FROM c WHERE c.n > 0"), [5]);
}

function idsIn(container) {
  return rowsOf(container, "SELECT VALUE c.id FROM c ORDER BY c.id");
}

describeOnEachEngine("transactional batches", (server) => {
  it("run operations in order", async () => {
    const container = await createContainer(server);
    const { code, result } = await container.items.batch(EVERY_OPERATION, "p");
    assert.equal(code, 200);
    await assertEveryOperationRan(container, result);
  });

  it("apply nothing if one operation fails", async () => {
    const container = await containerWith(server, [item("taken")]);
    for (const [operation, status] of [
      [creation(item("taken")), 409],
      [creation(item("before")), 409],
      [{ operationType: "Read", id: "missing" }, 404],
      [creation({ id: "stray", pk: "q" }), 400],
      [{ operationType: "Merge", id: "taken" }, 400],
    ]) {
      const operations = [creation(item("before")), operation, creation(item("after"))];
      const { code, result } = await container.items.batch(operations, "p");
      assert.deepEqual([code, statusesOf(result)], [207, [424, status, 424]]);
      assert.deepEqual(await idsIn(container), ["taken"]);
    }
  });

  it("take an operation's own key only if it is the batch's", async () => {
    const keys = ["p", "[p", 7, true];
    const container = await containerWith(
      server,
      keys.map((pk) => ({ id: "a", pk })),
    );
    for (const key of keys) {
      const remove = async (partitionKey) => {
        const operation = { operationType: "Delete", id: "a", partitionKey };
        return (await container.items.batch([operation], key)).result[0].statusCode;
      };
      for (const other of ["q", '["q"]', ["q"], 8]) {
        assert.equal(await remove(other), 400);
      }
      assert.equal(await remove(key), 204);
    }
  });

  it("are never seen half done", async () => {
    const container = await containerWith(server, [item("a"), item("b")]);
    const both = ["a", "b"].map((id) => ({ operationType: "Patch", id, resourceBody: increment }));
    const rounds = 20;
    const writes = times(rounds, () => container.items.batch(both, "p"));
    const reads = times(rounds, () => rowsOf(container, "SELECT VALUE c.n FROM c WHERE c.n >= 0"));
    await Promise.all(writes);
    for (const [a, b] of await Promise.all(reads)) {
      assert.equal(a, b);
    }
    assert.equal((await stored(container, "b")).n, rounds);
  });

  it("hold 1 to 100 operations, as bulk requests do", async () => {
    for (const headers of [BATCH_HEADERS, BULK_HEADERS]) {
      const container = await createContainer(server);
      const statusFor = async (count) => {
        const body = times(count, (n) => creation(item(`item-${n}`)));
        const options = { body, headers, partitionKey: "p" };
        return (await cosmosRequest(server, "POST", itemsPath(container), options)).status;
      };
      assert.equal(await statusFor(0), 400);
      assert.equal(await statusFor(MAX_BATCH_OPERATIONS + 1), 400);
      assert.equal(await statusFor(MAX_BATCH_OPERATIONS), 200);
    }
  });

  it("refuse a precondition that they would not apply", async () => {
    const container = await containerWith(server, [item("a")]);
    const removal = { operationType: "Delete", id: "a" };
    await assert.rejects(container.items.batch([removal], "p", ifMatch('"stale"')), /operation/);
    const { result } = await container.items.batch([{ ...removal, ifMatch: 1 }], "p");
    assert.deepEqual(statusesOf(result), [400]);
    assert.deepEqual(await idsIn(container), ["a"]);
  });

  it("leave out written items when asked to, but not those that were read", async () => {
    const { json } = await cosmosRequest(server, "POST", itemsPath(await createContainer(server)), {
      body: [creation(item("a", 1)), { operationType: "Read", id: "a" }],
      partitionKey: "p",
      headers: { ...BATCH_HEADERS, prefer: "return=minimal" },
    });
    assert.deepEqual(numbersOf(json), [undefined, 1]);
    assert.equal(json[0].eTag, json[1].resourceBody._etag);
  });
});

describeOnEachEngine("bulk requests", (server) => {
  it("run operations in order", async () => {
    const container = await createContainer(server);
    const operations = EVERY_OPERATION.map((operation) => ({ ...operation, partitionKey: "p" }));
    await assertEveryOperationRan(container, await container.items.bulk(operations));
  });

  for (const [continueOnError, lastStatus, ids] of [
    [true, 201, ["after", "before", "taken"]],
    [false, 424, ["before", "taken"]],
  ]) {
    it(`${continueOnError ? "go on after" : "stop at"} a failure when told to`, async () => {
      const container = await containerWith(server, [item("taken")]);
      const results = await container.items.bulk(WITH_A_CONFLICT, { continueOnError });
      assert.deepEqual(statusesOf(results), [201, 409, lastStatus]);
      assert.deepEqual(await idsIn(container), ids);
    });
  }

  it("take more than 100 operations from the SDK's bulk executor", async () => {
    const container = await createContainer(server);
    const items = times(250, (n) => ({ id: `item-${n}`, pk: n % 40, n }));
    const operations = items.map((body) => ({ ...creation(body), partitionKey: body.pk }));
    const results = await container.items.executeBulkOperations(operations);
    assert.deepEqual(numbersOf(results.map(({ response }) => response)), [...items.keys()]);
    assert.deepEqual(await rowsOf(container, "SELECT VALUE COUNT(1) FROM c"), [items.length]);
  });

  it("patch under conditions in many ranges at once", async () => {
    const items = times(MAX_BATCH_OPERATIONS, (n) => ({ id: "a", pk: n, n, words: ["x", "y"] }));
    const container = await containerWith(server, items);
    const condition = "FROM c WHERE c.n % 2 = 0 AND UPPER(CONCAT(c.words[0], c.words[1])) = 'XY'";
    const body = items.map(({ id, pk }) => ({
      operationType: "Patch",
      id,
      partitionKey: JSON.stringify([pk]),
      resourceBody: { ...increment, condition },
    }));
    const options = { body, headers: BULK_HEADERS };
    const { status, json } = await cosmosRequest(server, "POST", itemsPath(container), options);
    assert.equal(status, 207);
    assert.deepEqual(
      statusesOf(json),
      items.map(({ n }) => (n % 2 === 0 ? 200 : 412)),
    );
  });
});

describeOnEachEngine("HybridRow", (server) => {
  const inPartition = { partitionKey: "p" };

  it("carries every operation", async () => {
    const container = await createContainer(server);
    const { status, results } = await hybridRowBatch(
      server,
      container,
      EVERY_OPERATION,
      inPartition,
    );
    assert.equal(status, 200);
    await assertEveryOperationRan(container, results);
  });

  it("carries a failed transaction", async () => {
    const container = await containerWith(server, [item("taken")]);
    const { status, results } = await hybridRowBatch(
      server,
      container,
      WITH_A_CONFLICT,
      inPartition,
    );
    assert.deepEqual([status, statusesOf(results)], [207, [424, 409, 424]]);
    assert.deepEqual(await idsIn(container), ["taken"]);
  });

  it("carries a bulk request, with a key and a preference for each operation", async () => {
    const container = await createContainer(server);
    const operations = [
      { ...creation({ id: "a", pk: 1, n: 1 }), partitionKey: "[1]", minimal: true },
      { ...creation({ id: "a", pk: 2, n: 2 }), partitionKey: '["2"]' },
      { ...creation({ id: "a", pk: 3, n: 3 }), partitionKey: "[3.0]" },
    ];
    const options = { headers: BULK_HEADERS };
    const { results } = await hybridRowBatch(server, container, operations, options);
    assert.deepEqual(statusesOf(results), [201, 400, 201]);
    assert.deepEqual(numbersOf(results), [undefined, undefined, 3]);
  });
});
