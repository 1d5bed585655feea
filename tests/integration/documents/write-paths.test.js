// Every rule about writes holds for every operation, by whichever way it is sent.
import assert from "node:assert/strict";
import { before, it } from "node:test";
import { cosmosRequest, createContainer, itemsPath } from "../support/cosmos.js";
import { hybridRowBatch } from "../support/hybridrow.js";
import { creation, fill, rowsOf, stored } from "../support/items.js";
import { uniqueName } from "../support/names.js";
import { describeOnEachEngine } from "../support/server.js";
import { KIB, MIB } from "../support/sizes.js";
import { eventually } from "../support/waiting.js";

const MAX_ITEM_SIZE = 2 * MIB;
const MAX_NESTING = 128;

const DEFINITION = { defaultTtl: -1, uniqueKeyPolicy: { uniqueKeys: [{ paths: ["/email"] }] } };

const SUCCESS = { Create: 201, Upsert: 200, Replace: 200, Patch: 200, Delete: 204 };
const WRITES = ["Create", "Upsert", "Replace", "Patch"];
const GUARDED = ["Upsert", "Replace", "Patch", "Delete"];

async function sendAlone(container, pk, operation) {
  const { operationType, id, resourceBody, ifMatch, ifNoneMatch } = operation;
  const type = ifMatch ? "IfMatch" : "IfNoneMatch";
  const condition = ifMatch ?? ifNoneMatch;
  const options = condition ? { accessCondition: { type, condition } } : {};
  const calls = {
    Create: () => container.items.create(resourceBody, options),
    Upsert: () => container.items.upsert(resourceBody, options),
    Replace: () => container.item(id, pk).replace(resourceBody, options),
    Patch: () => container.item(id, pk).patch(resourceBody, options),
    Delete: () => container.item(id, pk).delete(options),
  };
  return calls[operationType]().catch((error) => ({ statusCode: error.code }));
}

// A transaction of one operation takes a shorter way than one of several.
function withCompany(pk, operation) {
  const id = uniqueName("company");
  return [operation, creation({ id, pk, email: id })];
}

/** Ways to send an operation on the partition `pk`. Each resolves to the operation's result. */
function pathsTo(server, container) {
  return {
    alone: (pk, operation) => sendAlone(container, pk, operation),
    batch: async (pk, operation) =>
      (await container.items.batch(withCompany(pk, operation), pk)).result[0],
    bulk: async (partitionKey, operation) =>
      (await container.items.bulk([{ ...operation, partitionKey }]))[0],
    HybridRow: async (partitionKey, operation) => {
      const operations = withCompany(partitionKey, operation);
      return (await hybridRowBatch(server, container, operations, { partitionKey })).results[0];
    },
  };
}

/** An operation that would leave the item with these changes. */
function operationFor(operationType, item, changes) {
  if (operationType === "Delete") {
    return { operationType, id: item.id };
  }
  const set = ([name, value]) => ({ op: "set", path: `/${name}`, value });
  const patch = { operations: Object.entries(changes).map(set) };
  const resourceBody = operationType === "Patch" ? patch : { ...item, ...changes };
  return { operationType, id: item.id, resourceBody };
}

function nested(depth) {
  return depth === 0 ? 0 : [nested(depth - 1)];
}

function paddedTo(size, item) {
  return { text: "x".repeat(size - JSON.stringify({ ...item, text: "" }).length) };
}

// A rule without a status lets the operation succeed. `options` gets the item's ETag.
const RULES = {
  "a current ETag": { types: GUARDED, options: (etag) => ({ ifMatch: etag }) },
  "a stale ETag": { types: GUARDED, options: () => ({ ifMatch: '"stale"' }), status: 412 },
  "If-None-Match": { types: GUARDED, options: (etag) => ({ ifNoneMatch: etag }), status: 412 },
  "a free unique key": { types: WRITES, changes: () => ({ email: "free" }) },
  "a taken unique key": { types: WRITES, changes: () => ({ email: "taken" }), status: 409 },
  "a ttl of 0": { types: WRITES, changes: () => ({ ttl: 0 }), status: 400 },
  "a ttl that is text": { types: WRITES, changes: () => ({ ttl: "5" }), status: 400 },
  "another partition key": {
    types: ["Replace", "Patch"],
    changes: () => ({ pk: "other" }),
    status: 400,
  },
  "a byte too many": {
    types: WRITES,
    changes: (item) => paddedTo(MAX_ITEM_SIZE + 1, item),
    status: 413,
  },
  "the deepest nesting": { types: WRITES, changes: () => ({ deep: nested(MAX_NESTING - 1) }) },
  "a level too many": {
    types: WRITES,
    changes: () => ({ deep: nested(MAX_NESTING) }),
    status: 400,
  },
};

describeOnEachEngine("every write path", (server) => {
  let container;
  before(async () => {
    container = await createContainer(server, DEFINITION);
  });

  /** Calls `check` for each path and type, with an item in a partition of its own. */
  async function forEachWay(types, check) {
    for (const [path, send] of Object.entries(pathsTo(server, container))) {
      for (const type of types) {
        const item = { id: "subject", pk: uniqueName("partition"), email: "own" };
        const rival = { id: "rival", pk: item.pk, email: "taken" };
        await fill(server, container, type === "Create" ? [rival] : [rival, item]);
        const statusOf = async (operation) => (await send(item.pk, operation)).statusCode;
        await check({ way: `${type}, ${path}`, type, item, statusOf });
      }
    }
  }

  for (const [name, rule] of Object.entries(RULES)) {
    it(`${rule.status ? "refuses" : "accepts"} ${name}`, () =>
      forEachWay(rule.types, async ({ way, type, item, statusOf }) => {
        const { etag } = await container.item(item.id, item.pk).read();
        const original = type === "Create" ? undefined : item;
        const changes = rule.changes?.(item) ?? { changed: true };
        const status = await statusOf({
          ...operationFor(type, item, changes),
          ...rule.options?.(etag),
        });

        assert.deepEqual({ way, status }, { way, status: rule.status ?? SUCCESS[type] });
        const written = type === "Delete" ? undefined : { ...item, ...changes };
        assert.deepEqual(
          await stored(container, item.id, item.pk),
          rule.status ? original : written,
        );
      }));
  }

  it("heeds a patch's condition", () =>
    forEachWay(["Patch"], async ({ way, item, statusOf }) => {
      const patchIf = (email) => {
        const operation = operationFor("Patch", item, { email: "changed" });
        operation.resourceBody.condition = `FROM c WHERE c.email = '${email}'`;
        return statusOf(operation);
      };
      assert.deepEqual([await patchIf("other"), await patchIf(item.email)], [412, 200], way);
    }));

  it("frees the unique key and the index entry of the old value", () =>
    forEachWay(GUARDED, async ({ way, type, item, statusOf }) => {
      const heir = creation({ ...item, id: "heir" });
      assert.equal(await statusOf(heir), 409, way);
      await statusOf(operationFor(type, item, { email: "changed" }));
      assert.equal(await statusOf(heir), 201, way);
      const query = `SELECT VALUE c.id FROM c WHERE c.email = 'own' AND c.pk = '${item.pk}'`;
      assert.deepEqual(await rowsOf(container, query), ["heir"], way);
    }));

  it("sets a time to live, and then takes the item for gone", async () => {
    const ways = [];
    await forEachWay(WRITES, async (given) => {
      const { type, item, statusOf } = given;
      assert.equal(await statusOf(operationFor(type, item, { ttl: 1 })), SUCCESS[type]);
      ways.push(given);
    });
    for (const { way, type, item, statusOf } of ways) {
      await eventually(
        `expiry after ${way}`,
        async () => !(await stored(container, item.id, item.pk)),
      );
      const expected = ["Create", "Upsert"].includes(type) ? 201 : 404;
      assert.equal(await statusOf(operationFor(type, item, { changed: true })), expected, way);
    }
  });

  it("accepts an item of exactly the limit", async () => {
    const item = { id: "largest", pk: uniqueName("partition") };
    const body = { ...item, ...paddedTo(MAX_ITEM_SIZE, item) };
    for (const [path, send] of Object.entries(pathsTo(server, container))) {
      const { statusCode } = await send(item.pk, creation(body));
      assert.equal(statusCode, 201, path);
      await container.item(item.id, item.pk).delete();
    }
  });

  it("refuses a request that is too large to hold any item", async () => {
    const body = { id: "a", pk: "p", text: "x".repeat(MAX_ITEM_SIZE + 8 * KIB) };
    const options = { body, partitionKey: "p" };
    const { status, headers } = await cosmosRequest(server, "POST", itemsPath(container), options);
    assert.deepEqual([status, headers["x-ms-request-charge"]], [413, "0"]);
  });
});

describeOnEachEngine("unique keys", (server) => {
  const uniqueKeys = [{ paths: ["/email"] }, { paths: ["/name/first", "/name/last"] }];
  const person = (id, email, first, last, pk = "p") => ({ id, pk, email, name: { first, last } });

  it("hold within a partition, by type, with missing as null, and over a restart", async () => {
    const container = await createContainer(server, { uniqueKeyPolicy: { uniqueKeys } });
    await fill(server, container, [person("a", 1, "Ann", "Lee"), person("b", null, "Bo", "Lee")]);
    await server.restart();
    for (const [item, status] of [
      [person("c", 1, "Cy", "Lee"), 409],
      [person("c", undefined, "Cy", "Lee"), 409],
      [person("c", 2, "Ann", "Lee"), 409],
      [person("c", "1", "An", "nLee"), 201],
      [person("c", 1, "Ann", "Lee", "q"), 201],
    ]) {
      assert.equal((await sendAlone(container, item.pk, creation(item))).statusCode, status);
    }
  });

  it("count what a transaction has done so far, and nothing of one that fails", async () => {
    const container = await createContainer(server, { uniqueKeyPolicy: { uniqueKeys } });
    const codeOf = async (...operations) => (await container.items.batch(operations, "p")).code;
    const [ann, bo] = [person("a", "same", "Ann"), person("b", "same", "Bo")].map(creation);
    assert.equal(await codeOf(ann, bo), 207);
    assert.equal(await codeOf(bo), 200);
    assert.equal(await codeOf({ operationType: "Delete", id: "b" }, ann), 200);
    assert.equal(await codeOf(bo), 207);
  });

  it("cannot be changed", async () => {
    const container = await createContainer(server, { uniqueKeyPolicy: { uniqueKeys } });
    const { resource } = await container.read();
    const replaced = container.replace({ ...resource, uniqueKeyPolicy: undefined });
    await assert.rejects(replaced, { code: 400, message: /unique keys/ });
  });
});
