// Dead letters.
import type { Body } from "../text/body";
import { Json, objectText } from "../text/json";
import type { Parameters } from "../text/query";
import { type Page, PAGE_SIZE, post, read, reader } from "./client";
import { type EntityName, type Message, messageIn, quoted } from "./messaging";

const EXPORT_PAGE_SIZE = 1000;

export type Filter = { reason?: string; search?: string };

/** Those with these sequence numbers, or all that the filter lets through. */
export type Selection = { sequences: string[] } | Filter;

export interface Correction {
  body?: Body;
  /** A JSON object of those that change. */
  properties?: string;
}

export interface ReasonCount {
  /** Empty for those that were given none. */
  reason: string;
  count: number;
}

export const fetchReasons = reader<ReasonCount[], EntityName>("dead-letters/reasons");

async function list(parameters: Parameters, signal: AbortSignal): Promise<Page<Json>> {
  const page = Json.parse(await (await read("dead-letters", parameters, signal)).text());
  const next = page.get("next");
  return {
    rows: page.get("letters")?.elements ?? [],
    next: next?.type === "number" ? next.text : undefined,
  };
}

export async function fetchLetters(
  question: EntityName & Filter & { from?: string },
  signal: AbortSignal,
): Promise<Page<Message>> {
  const { rows, next } = await list({ ...question, limit: PAGE_SIZE }, signal);
  return { rows: rows.map(messageIn), next };
}

async function fetchWhole(question: EntityName & { sequence: string }, signal: AbortSignal) {
  return (await read("dead-letters/letter", question, signal)).text();
}

export async function fetchLetter(
  question: EntityName & { sequence: string },
  signal: AbortSignal,
): Promise<Message> {
  return messageIn(Json.parse(await fetchWhole(question, signal)));
}

/** Gives the selection's letters whole, as the server wrote them, some at a time. */
export async function* wholeLetters(
  entity: EntityName,
  selection: Selection,
  signal: AbortSignal,
): AsyncGenerator<string[]> {
  if ("sequences" in selection) {
    for (const sequence of selection.sequences) {
      yield [await fetchWhole({ ...entity, sequence }, signal)];
    }
    return;
  }
  let from: string | undefined;
  do {
    const page = await list(
      { ...entity, ...selection, from, limit: EXPORT_PAGE_SIZE, whole: true },
      signal,
    );
    yield page.rows.map((letter) => letter.text);
    from = page.next;
  } while (from !== undefined);
}

/** Resolves to how many it did that to. */
export async function settle(
  action: "resubmit" | "purge",
  entity: EntityName,
  selection: Selection,
  { body = {}, properties }: Correction = {},
): Promise<number> {
  const chosen =
    "sequences" in selection
      ? [["sequences", `[${selection.sequences.join()}]`] as const]
      : [["all", "true"] as const, ...quoted(selection)];
  const order = objectText([...chosen, ...quoted(body), ["properties", properties]]);
  return (await post<{ count: number }>(`dead-letters/${action}`, entity, order)).count;
}
