// The kinds of search that Holdfast lacks are refused by name, wherever they can be asked for.
import assert from "node:assert/strict";
import { it } from "node:test";
import { cosmosRequest, createContainer, itemsPath } from "../support/cosmos.js";
import { BATCH_HEADERS, containerWith, creation, rowsOf, stored } from "../support/items.js";
import { describeWithServer } from "../support/server.js";

const ITEM = { id: "a", pk: "p" };

const CONDITIONS = {
  spatial: "ST_DISTANCE(c.place, {type: 'Point', coordinates: [0, 0]}) < 1",
  vector: "VectorDistance(c.embedding, [1, 2]) > 0",
  "full-text": "FullTextContains(c.text, 'word')",
  "user-defined": "udf.tax(c.price) > 1",
};

const SETTINGS = {
  spatialIndexes: { indexingPolicy: { spatialIndexes: [{ path: "/place/*", types: ["Point"] }] } },
  vectorIndexes: { indexingPolicy: { vectorIndexes: [{ path: "/embedding", type: "flat" }] } },
  fullTextIndexes: { indexingPolicy: { fullTextIndexes: [{ path: "/text" }] } },
  vectorEmbeddingPolicy: { vectorEmbeddingPolicy: { vectorEmbeddings: [{ path: "/embedding" }] } },
  fullTextPolicy: { fullTextPolicy: { defaultLanguage: "en-US" } },
  computedProperties: { computedProperties: [{ name: "one", query: "SELECT VALUE 1 FROM c" }] },
};

function naming(feature) {
  return { code: 501, message: new RegExp(`does not support .*${feature}`) };
}

describeWithServer("refusals by name in the document database", (server) => {
  for (const [feature, condition] of Object.entries(CONDITIONS)) {
    it(`${feature} functions, in a query, a plan and a patch`, async () => {
      const container = await containerWith(server, [ITEM]);
      const filter = `FROM c WHERE ${condition}`;
      for (const forceQueryPlan of [false, true]) {
        const rows = rowsOf(container, `SELECT * ${filter}`, { forceQueryPlan });
        await assert.rejects(rows, naming(feature));
      }
      const patch = { operations: [{ op: "set", path: "/n", value: 1 }], condition: filter };
      await assert.rejects(container.item(ITEM.id, ITEM.pk).patch(patch), naming(feature));
    });
  }

  for (const [setting, definition] of Object.entries(SETTINGS)) {
    it(`the setting ${setting}, in a new container and a replaced one`, async () => {
      await assert.rejects(createContainer(server, definition), naming(setting));
      const container = await createContainer(server);
      const { resource } = await container.read();
      await assert.rejects(container.replace({ ...resource, ...definition }), naming(setting));
    });
  }

  it("running a stored procedure", async () => {
    const { scripts } = await createContainer(server);
    await assert.rejects(scripts.storedProcedure("any").execute("p"), naming("stored procedures"));
  });

  it("a trigger on a batch", async () => {
    const container = await createContainer(server);
    const { status, json } = await cosmosRequest(server, "POST", itemsPath(container), {
      body: [creation(ITEM)],
      partitionKey: ITEM.pk,
      headers: { ...BATCH_HEADERS, "x-ms-documentdb-post-trigger-include": "audit" },
    });
    assert.equal(status, 501);
    assert.match(json.message, naming("triggers").message);
    assert.equal(await stored(container, ITEM.id), undefined);
  });
});
