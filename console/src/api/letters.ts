// Dead letters.
import type { Body } from "../text/body";
import { Json, objectText } from "../text/json";
import type { Parameters } from "../text/query";
import { type Page, PAGE_SIZE, post, read, reader } from "./client";
import { type EntityName, type Message, messageIn, quoted } from "./messaging";

const EXPORT_PAGE_SIZE = 1000;

export type Filter = { reason?: string; search?: string };

/**
 * Those with these sequence numbers, or all that the filter lets through. `before` is from a list,
 * and spares the messages that have been sent since.
 */
export type Selection = { sequences: string[] } | { filter: Filter; before?: string };

export interface Correction {
  body?: Body;
  sessionId?: string;
  /** A JSON object of those that change. */
  properties?: string;
}

export interface ReasonCount {
  /** Empty for those that were given none. Null for the rest, when there are very many reasons. */
  reason: string | null;
  count: number;
}

export interface Outcome {
  count: number;
  skipped: number;
  firstSkipped?: string;
}

export const fetchReasons = reader<ReasonCount[], EntityName & { search?: string }>(
  "dead-letters/reasons",
);

async function list(parameters: Parameters, signal: AbortSignal) {
  const page = Json.parse(await (await read("dead-letters", parameters, signal)).text());
  const position = (name: string) =>
    page.get(name)?.type === "number" ? page.get(name)?.text : undefined;
  return {
    rows: page.get("letters")?.elements ?? [],
    next: position("next"),
    before: position("before"),
  };
}

export async function fetchLetters(
  question: EntityName & Filter & { from?: string },
  signal: AbortSignal,
): Promise<Page<Message> & { before?: string }> {
  const page = await list({ ...question, limit: PAGE_SIZE }, signal);
  return { ...page, rows: page.rows.map(messageIn) };
}

export async function fetchLetter(
  question: EntityName & { sequence: string },
  signal: AbortSignal,
): Promise<Message> {
  return messageIn(Json.parse(await (await read("dead-letters/letter", question, signal)).text()));
}

/** Gives the selection's letters whole, as the server wrote them, some at a time. */
export async function* wholeLetters(
  entity: EntityName,
  selection: Selection,
  signal: AbortSignal,
): AsyncGenerator<Json[]> {
  const whole = { ...entity, whole: "amqp" };
  if ("sequences" in selection) {
    for (const from of selection.sequences) {
      const { rows } = await list({ ...whole, from, limit: 1 }, signal);
      yield rows.filter((letter) => letter.get("sequenceNumber")?.text === from);
    }
    return;
  }
  let from: string | undefined;
  do {
    const page = await list(
      { ...whole, ...selection.filter, from, limit: EXPORT_PAGE_SIZE },
      signal,
    );
    yield page.rows;
    from = page.next;
  } while (from !== undefined);
}

export function settle(
  action: "resubmit" | "purge",
  entity: EntityName,
  selection: Selection,
  { body, sessionId, properties }: Correction = {},
): Promise<Outcome> {
  const chosen =
    "sequences" in selection
      ? [["sequences", `[${selection.sequences.join()}]`] as const]
      : [
          ["all", "true"] as const,
          ["before", selection.before] as const,
          ...quoted(selection.filter),
        ];
  return post(
    `dead-letters/${action}`,
    entity,
    objectText([...chosen, ...quoted({ ...body, sessionId }), ["properties", properties]]),
  );
}
