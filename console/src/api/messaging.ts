// Queues, topics and hubs, and their messages.
import type { Body } from "../text/body";
import { Json, objectText } from "../text/json";
import type { Parameters } from "../text/query";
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
  transferDeadLetters: number;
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
  scheduledTime?: string;
  state?: string;
  resubmitCount?: number;
  to?: string;
  replyTo?: string;
  bodyType?: string;
  deliveryCount?: number;
  contentType?: string;
  subject?: string;
  correlationId?: string;
  sessionId?: string;
  partitionKey?: string;
  properties: Json;
  bodySize: number;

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

export interface Workers {
  workers: number;
  arrivalsPerSecond: number;
  completionsPerSecond: number;
}

export const fetchEntities = reader<Entity[], { namespace?: string }>("entities");
export const fetchWorkers = reader<Workers, EntityName>("workers");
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
  return {
    ...(JSON.parse(value.text) as Message),
    sequenceNumber: value.get("sequenceNumber")?.text ?? "",
    properties: value.get("properties") ?? Json.parse("{}"),
  };
}

export type Place = EntityName & { partition?: string };

async function list(parameters: Parameters, signal: AbortSignal): Promise<Message[]> {
  return Json.parse(await (await read("messages", parameters, signal)).text()).elements.map(
    messageIn,
  );
}

/** Their bodies are cut short. */
export async function peek(
  question: Place & { from?: string },
  signal: AbortSignal,
): Promise<Page<Message>> {
  const messages = await list({ ...question, limit: PAGE_SIZE + 1 }, signal);
  return { rows: messages.slice(0, PAGE_SIZE), next: messages[PAGE_SIZE]?.sequenceNumber };
}

export async function fetchMessage(
  { sequence, ...place }: Place & { sequence: string },
  signal: AbortSignal,
): Promise<Message> {
  const [message] = await list({ ...place, from: sequence, limit: 1, whole: true }, signal);
  if (message?.sequenceNumber !== sequence) {
    throw new Error("It is no longer there. It may have been received, or have expired.");
  }
  return message;
}

/** Each text as a JSON string, for `objectText`. */
export function quoted(texts: Partial<Record<string, string>>) {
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
