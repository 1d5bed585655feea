// Cosmos DB clients: the SDK, and signed requests for what the SDK will not send.
import { createHmac } from "node:crypto";
import { CosmosClient } from "@azure/cosmos";
import { httpRequest, requestHead } from "./http.js";
import { uniqueName } from "./names.js";

/** An SDK client, which is closed with the server. */
export function cosmosClient(server, options = {}) {
  const { COSMOS_ENDPOINT: endpoint, COSMOS_KEY: key } = server.env;
  const client = new CosmosClient({ endpoint, key, ...options });
  server.beforeClose(() => client.dispose());
  return client;
}

/** A new container in a new database. It is partitioned by /pk unless `definition` differs. */
export async function createContainer(server, definition = {}, options = {}) {
  const { database } = await cosmosClient(server).databases.create({ id: uniqueName("database") });
  const body = { id: "items", partitionKey: { paths: ["/pk"] }, ...definition };
  const { container } = await database.containers.create(body, options);
  return container;
}

/** The path of a container's items, for cosmosRequest. */
export function itemsPath(container) {
  return `/${container.url}/docs`;
}

export function masterKeySignature({ key, method, type, link, date }) {
  const text = `${method.toLowerCase()}\n${type}\n${link}\n${date.toLowerCase()}\n\n`;
  return createHmac("sha256", Buffer.from(key, "base64")).update(text).digest("base64");
}

// A path that ends in a type names a feed, which is signed with its parent's link.
function signedParts(path) {
  const segments = path.split("/").filter(Boolean).map(decodeURIComponent);
  if (segments.length % 2 === 1) {
    return { type: segments.at(-1), link: segments.slice(0, -1).join("/") };
  }
  return { type: segments.at(-2) ?? "", link: segments.join("/") };
}

/** The headers that authorise a request. `overrides` may hold key, date, type and link. */
function signedHeaders(server, method, path, overrides = {}) {
  const { key = server.env.COSMOS_KEY, date = new Date().toUTCString() } = overrides;
  const signature = masterKeySignature({ ...signedParts(path), ...overrides, key, method, date });
  return {
    authorization: encodeURIComponent(`type=master&ver=1.0&sig=${signature}`),
    "x-ms-date": date,
    "x-ms-version": "2020-07-15",
  };
}

/** A signed request's first line and headers, for the partition key "p". */
export function signedRequestHead(server, method, path, headers = {}) {
  const key = { "x-ms-documentdb-partitionkey": '["p"]' };
  return requestHead(method, path, { ...signedHeaders(server, method, path), ...key, ...headers });
}

/**
 * Sends a signed request, and resolves to {status, headers, text, json}.
 * body:         a string or Buffer is sent as it is, anything else as JSON
 * partitionKey: the key's value
 * signing:      overrides for signedHeaders
 */
export function cosmosRequest(server, method, path, options = {}) {
  const { body, partitionKey, signing, headers, ...transport } = options;
  const isRaw = typeof body === "string" || Buffer.isBuffer(body);
  const keyHeader = { "x-ms-documentdb-partitionkey": JSON.stringify([partitionKey]) };
  return httpRequest(new URL(path, server.env.COSMOS_ENDPOINT), {
    ...transport,
    method,
    body: isRaw ? body : JSON.stringify(body),
    headers: {
      ...signedHeaders(server, method, path, signing),
      ...(partitionKey === undefined ? {} : keyHeader),
      ...headers,
    },
  });
}
