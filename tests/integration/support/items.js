// What tests of queries, writes and feeds share.
import assert from "node:assert/strict";
import { cosmosRequest, createContainer, itemsPath } from "./cosmos.js";

export const MAX_BATCH_OPERATIONS = 100;

export const HIERARCHICAL_KEY = { paths: ["/tenant", "/user"], kind: "MultiHash", version: 2 };

export const QUERY_HEADERS = { "content-type": "application/query+json" };
export const FEED_HEADERS = { "a-im": "Incremental Feed" };
export const BATCH_HEADERS = {
  "x-ms-cosmos-is-batch-request": "true",
  "x-ms-cosmos-batch-atomic": "true",
};
export const BULK_HEADERS = {
  "x-ms-cosmos-is-batch-request": "true",
  "x-ms-cosmos-batch-atomic": "false",
  "x-ms-cosmos-batch-continue-on-error": "true",
};

export function times(length, make) {
  return Array.from({ length }, (_, n) => make(n));
}

export function idsOf(items) {
  return items.map(({ id }) => id);
}

export function sortedIds(items) {
  return idsOf(items).sort();
}

export function statusesOf(results) {
  return results.map(({ statusCode }) => statusCode);
}

export function withoutSystemProperties(resource) {
  return Object.fromEntries(Object.entries(resource).filter(([name]) => !name.startsWith("_")));
}

export function ifMatch(etag) {
  return { accessCondition: { type: "IfMatch", condition: etag } };
}

export function creation(resourceBody) {
  return { operationType: "Create", resourceBody };
}

/** Creates the items through bulk requests. */
export async function fill(server, container, items) {
  for (let start = 0; start < items.length; start += MAX_BATCH_OPERATIONS) {
    const body = items.slice(start, start + MAX_BATCH_OPERATIONS).map(creation);
    const options = { body, headers: BULK_HEADERS };
    const { status, text } = await cosmosRequest(server, "POST", itemsPath(container), options);
    assert.equal(status, 200, text);
  }
}

export async function containerWith(server, items, definition) {
  const container = await createContainer(server, definition);
  await fill(server, container, items);
  return container;
}

/** The item without its system properties; undefined if there is none. */
export async function stored(container, id, partitionKey = "p") {
  const { resource } = await container.item(id, partitionKey).read();
  return resource && withoutSystemProperties(resource);
}

export async function rowsOf(container, query, options) {
  return (await container.items.query(query, options).fetchAll()).resources;
}

/** Unlike the SDK's own async iterator, this heeds forceQueryPlan. */
export async function pagesOf(iterator) {
  const pages = [];
  while (iterator.hasMoreResults()) {
    pages.push((await iterator.fetchNext()).resources ?? []);
  }
  return pages;
}

export async function keyRangesOf(container) {
  return (await container.readPartitionKeyRanges().fetchAll()).resources;
}

/** Resolves to the rows of a query that fits a page, the items it read and the indexes it used. */
export async function measure(container, query, options = {}) {
  const metrics = { populateQueryMetrics: true, populateIndexMetrics: true, maxItemCount: -1 };
  const page = await container.items.query(query, { ...metrics, ...options }).fetchNext();
  const { SingleIndexes, CompositeIndexes } = JSON.parse(page.indexMetrics).UtilizedIndexes;
  return {
    rows: page.resources,
    retrieved: Object.values(page.queryMetrics)[0].retrievedDocumentCount,
    indexes: SingleIndexes.map(({ IndexSpec }) => IndexSpec),
    composites: CompositeIndexes.map(({ IndexSpecs }) => IndexSpecs),
  };
}
