// Databases, containers and items, through the Cosmos DB REST API.
import { placeIn } from "../text/format";
import { escapeBeyondAscii, Json, objectText, parseObject } from "../text/json";
import type { Parameters } from "../text/query";
import { type Call, type Page, PAGE_SIZE, Refusal, request } from "./client";

export type ContainerName = { database: string; container: string };

export interface Container extends ContainerName {
  /** Resources are addressed by `_self`, since a browser would rewrite a path with the id "..". */
  self: string;
  keyPaths: string[];
}

export interface Database {
  id: string;
  containers: Container[];
}

/** `key` is the JSON array of its partition key's values. */
export type ItemAddress = { self: string; key: string };

export interface Results extends Page<Json> {
  charge: number;
  elapsedMs: number;
}

interface Resource {
  id: string;
  _self: string;
  partitionKey?: { paths: string[] };
}

const CONTINUATION = "x-ms-continuation";
const SYSTEM_PROPERTIES = ["_rid", "_self", "_etag", "_attachments", "_ts", "_lsn"];
const ITEM_SELF = /^dbs\/[\w+=-]+\/colls\/[\w+=-]+\/docs\/[\w+=-]+\/$/;

function call(path: string, { headers, ...rest }: Call): Promise<Response> {
  return request(`documents/${path}`, {
    ...rest,
    headers: { "x-ms-version": "2018-12-31", ...headers },
  });
}

function chargeOf(response: Response): number {
  return Number(response.headers.get("x-ms-request-charge"));
}

function resumingAt(continuation: string | null | undefined): Record<string, string> {
  return continuation ? { [CONTINUATION]: continuation } : {};
}

async function listAll(path: string, member: string, signal: AbortSignal): Promise<Resource[]> {
  const all: Resource[] = [];
  let continuation: string | null = null;
  do {
    const response = await call(path, { headers: resumingAt(continuation), signal });
    const page = (await response.json()) as Record<string, Resource[]>;
    all.push(...(page[member] ?? []));
    continuation = response.headers.get(CONTINUATION);
  } while (continuation);
  return all.sort((a, b) => a.id.localeCompare(b.id));
}

export async function fetchDatabases(_: object, signal: AbortSignal): Promise<Database[]> {
  async function describe({ id, _self }: Resource): Promise<Database> {
    const found = await listAll(`${_self}colls`, "DocumentCollections", signal);
    const containers = found.map((each) => ({
      database: id,
      container: each.id,
      self: each._self,
      keyPaths: each.partitionKey?.paths ?? [],
    }));
    return { id, containers };
  }
  return Promise.all((await listAll("dbs", "Databases", signal)).map(describe));
}

/** Cosmos DB tells of a mistake in a query with JSON inside the message. */
function explained(refusal: Refusal, query: string): Error {
  const details = /^\{"errors":.*\}/s.exec(refusal.message)?.[0];
  if (details === undefined) {
    return refusal;
  }
  const { errors } = JSON.parse(details) as {
    errors: { message: string; location?: { start: number } }[];
  };
  const mistakes = errors.map(({ message, location }) =>
    location ? `At ${placeIn(query, location.start)}: ${message}` : message,
  );
  return new Error(mistakes.join(" "));
}

export async function runQuery(
  { self, query, from, key }: { self: string; query: string; from?: string; key?: string },
  signal: AbortSignal,
): Promise<Results> {
  const started = performance.now();
  const response = await call(`${self}docs`, {
    method: "POST",
    headers: {
      "content-type": "application/query+json",
      "x-ms-documentdb-isquery": "true",
      "x-ms-documentdb-query-enablecrosspartition": "true",
      "x-ms-max-item-count": String(PAGE_SIZE),
      ...resumingAt(from),
      ...(key && keyHeader(key)),
    },
    body: JSON.stringify({ query }),
    signal,
  }).catch((cause: unknown) => {
    throw cause instanceof Refusal ? explained(cause, query) : cause;
  });
  const text = await response.text();
  const elapsedMs = performance.now() - started;
  return {
    rows: Json.parse(text).get("Documents")?.elements ?? [],
    next: response.headers.get(CONTINUATION) ?? undefined,
    charge: chargeOf(response),
    elapsedMs,
  };
}

/** The item with that id, or nothing. */
export async function findItem(
  { self, key, id }: { self: string; key: string; id: string },
  signal: AbortSignal,
): Promise<Json[]> {
  const query = `SELECT * FROM c WHERE c.id = ${JSON.stringify(id)}`;
  return (await runQuery({ self, key, query }, signal)).rows;
}

export function ownMembersOf(item: Json): [string, Json][] {
  return [...item.members].filter(([name]) => !SYSTEM_PROPERTIES.includes(name));
}

/** The item's text without the properties that the server adds. */
export function contentOf(item: Json): string {
  return objectText(ownMembersOf(item).map(([name, value]) => [name, value.text]));
}

/** The names in a path such as /address/"post code". */
export function namesIn(path: string): string[] {
  return [...path.matchAll(/\/(?:"([^"]*)"|'([^']*)'|([^/]*))/g)].map(
    ([, doubleQuoted, singleQuoted, bare]) => doubleQuoted ?? singleQuoted ?? bare ?? "",
  );
}

export function keyOf(item: Json, { keyPaths }: Container): string {
  const values = keyPaths.map((path) => {
    const value = namesIn(path).reduce<Json | undefined>((parent, name) => parent?.get(name), item);
    return value === undefined || value.type === "object" ? "{}" : value.text;
  });
  return `[${values.join(",")}]`;
}

/** Undefined for a row that is not a whole item of the container. */
export function addressOfItem(row: Json, container: Container): ItemAddress | undefined {
  const self = row.get("_self")?.plain;
  const isWhole = self?.startsWith(container.self) && row.get("_etag") && row.get("_attachments");
  return self && isWhole ? { self, key: keyOf(row, container) } : undefined;
}

function keyHeader(key: string): Record<string, string> {
  return { "x-ms-documentdb-partitionkey": escapeBeyondAscii(key) };
}

function callItem({ self, key }: ItemAddress, { headers, ...rest }: Call): Promise<Response> {
  // It comes from the page's address, which anyone can write.
  if (!ITEM_SELF.test(self)) {
    throw new Error("The address does not name an item.");
  }
  return call(self, { ...rest, headers: { ...keyHeader(key), ...headers } });
}

export async function fetchItem(address: ItemAddress, signal: AbortSignal): Promise<Json> {
  return Json.parse(await (await callItem(address, { signal })).text());
}

// Each of these resolves to its charge.

/** The audit log takes these from the URL, where the path has only resource ids. */
function namesFor({ database, container }: ContainerName, item: Json): Parameters {
  return { database, container, item: item.get("id")?.plain };
}

export async function createItem(container: Container, text: string): Promise<number> {
  const item = parseObject(text, "An item");
  const headers = keyHeader(keyOf(item, container));
  const parameters = namesFor(container, item);
  return chargeOf(
    await call(`${container.self}docs`, { method: "POST", parameters, headers, body: item.text }),
  );
}

/** A change to it is refused unless the stored item still has this ETag. */
export interface Version {
  container: Container;
  item: Json;
  etag: string;
}

async function change(
  { container, item, etag }: Version,
  method: string,
  body?: string,
): Promise<number> {
  const address = { self: item.get("_self")?.plain ?? "", key: keyOf(item, container) };
  const parameters = namesFor(container, item);
  return chargeOf(
    await callItem(address, { method, parameters, headers: { "if-match": etag }, body }),
  );
}

export function replaceItem(version: Version, text: string): Promise<number> {
  return change(version, "PUT", parseObject(text, "An item").text);
}

export function deleteItem(version: Version): Promise<number> {
  return change(version, "DELETE");
}
