// Queues, topics and hubs, and their messages.
import type { Body } from "../text/body";
import { Json, objectText } from "../text/json";
import { type Page, PAGE_SIZE, post, read, reader } from "./client";

export type Kind = "queue" | "topic" | "subscription" | "hub" | "consumerGroup";

export interface Entity {
  namespace: string;
  path: string;
  kind: Kind;
  status: string;
  active: number;
  scheduled: number;
  deadLetters: number;
  sizeBytes: number;
  oldestSeconds: number | null;
  requiresSession: boolean;
  partitions: number;
}

export type EntityName = { namespace?: string; entity: string };

export interface Message extends Body {
  sequenceNumber: string;
  messageId?: string;
  enqueuedTime: string;
  state?: string;
  deliveryCount?: number;
  contentType?: string;
  subject?: string;
  correlationId?: string;
  sessionId?: string;
  partitionKey?: string;
  properties: Json;
  bodySize: number;
  bodyTruncated?: boolean;
  reason?: string;
  description?: string;
}

export interface Lag {
  consumerGroup: string;
  partition: string;
  lastSequenceNumber: number;
  checkpoint: number | null;
  events: number;
  seconds: number;
  owner: string | null;
  warning?: string;
}

export const fetchEntities = reader<Entity[], { namespace?: string }>("entities");
export const fetchLag = reader<Lag[], { namespace?: string; hub: string; group?: string }>("lag");

export function nameOf({ namespace, path }: Entity): EntityName {
  return { namespace, entity: path };
}

/** The topic or hub of a subscription or consumer group, and the child's own name. */
export function splitPath({ kind, path }: Entity): { parent?: string; name: string } {
  if (kind !== "subscription" && kind !== "consumerGroup") {
    return { name: path };
  }
  const parts = path.split("/");
  return { parent: parts.slice(0, -2).join("/"), name: parts.at(-1) ?? "" };
}

export function messageIn(value: Json): Message {
  const fields = Object.entries(JSON.parse(value.text) as object).filter(
    ([, each]) => each !== null,
  );
  return {
    ...(Object.fromEntries(fields) as unknown as Message),
    sequenceNumber: value.get("sequenceNumber")?.text ?? "",
    properties: value.get("properties") ?? Json.parse("{}"),
  };
}

export async function peek(
  question: EntityName & { partition?: string; from?: string },
  signal: AbortSignal,
): Promise<Page<Message>> {
  const response = await read("messages", { ...question, limit: PAGE_SIZE + 1 }, signal);
  const messages = Json.parse(await response.text()).elements.map(messageIn);
  return { rows: messages.slice(0, PAGE_SIZE), next: messages[PAGE_SIZE]?.sequenceNumber };
}

/** Each text as a JSON string, for `objectText`. */
export function quoted(texts: Partial<Record<string, string>> | Body) {
  return Object.entries(texts).map(([name, text]) => [name, JSON.stringify(text)] as const);
}

/** Resolves to the message's id. */
export async function send(
  entity: EntityName,
  fields: Partial<Record<string, string>>,
  properties?: Json,
): Promise<string> {
  const message = objectText([...quoted(fields), ["properties", properties?.text]]);
  return (await post<{ messageId: string }>("messages", entity, message)).messageId;
}

/** An entity, with its subscriptions or consumer groups. */
export async function fetchFamily({ namespace, entity }: EntityName, signal: AbortSignal) {
  const all = await fetchEntities({ namespace }, signal);
  const found = all.find(({ path }) => path.toLowerCase() === entity.toLowerCase());
  if (!found) {
    throw new Error(`There is no queue, topic or hub named “${entity}”.`);
  }
  const isChild = (each: Entity) =>
    each.namespace === found.namespace && splitPath(each).parent === found.path;
  return { entity: found, children: all.filter(isChild) };
}
