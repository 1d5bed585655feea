// Requests to the server that served the page.
import { sentence } from "../text/format";
import { type Parameters, withQuery } from "../text/query";
import { beginSession, endSession, session } from "./session";

export const UNAUTHORIZED = 401;
export const PRECONDITION_FAILED = 412;

/** A read that takes longer is given up, or a live page would go stale without a word. */
const READ_PATIENCE_MS = 20_000;

export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export interface Call {
  method?: string;
  parameters?: Parameters;
  headers?: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
}

/** The operations API says `error`, and the Cosmos DB API `message`. */
async function refusalIn(response: Response): Promise<Refusal> {
  const said = (await response.json().catch(() => ({}))) as { error?: string; message?: string };
  const text = said.error ?? said.message ?? `the server answered ${response.status}`;
  return new Refusal(response.status, sentence(text));
}

async function send(path: string, credential: string, call: Call): Promise<Response> {
  const { parameters = {}, headers, ...options } = call;
  const response = await fetch(withQuery(path, parameters), {
    ...options,
    headers: { authorization: `Bearer ${credential}`, ...headers },
  }).catch((cause: unknown) => {
    throw new Error("The server does not answer.", { cause });
  });
  if (!response.ok) {
    throw await refusalIn(response);
  }
  return response;
}

/** `credential` is the operator key, or a link's token. */
export async function signIn(credential: string): Promise<void> {
  const response = await send("console/session", credential, { method: "POST" });
  const { token } = (await response.json()) as { token: string };
  beginSession(token);
}

export async function request(path: string, call: Call): Promise<Response> {
  const { token } = session.value;
  try {
    return await send(`api/${path}`, token ?? "", call);
  } catch (error) {
    if (
      error instanceof Refusal &&
      error.status === UNAUTHORIZED &&
      token === session.value.token
    ) {
      endSession(error.message);
    }
    throw error;
  }
}

export function read(path: string, parameters: Parameters, signal: AbortSignal): Promise<Response> {
  const patience = AbortSignal.timeout(READ_PATIENCE_MS);
  return request(path, { parameters, signal: AbortSignal.any([signal, patience]) });
}

export async function get<T>(
  path: string,
  parameters: Parameters,
  signal: AbortSignal,
): Promise<T> {
  return (await (await read(path, parameters, signal)).json()) as T;
}

export async function post<T>(
  path: string,
  parameters: Parameters = {},
  body?: string,
): Promise<T> {
  const headers = { "content-type": "application/json" };
  return (await (await request(path, { method: "POST", parameters, headers, body })).json()) as T;
}

/** The function that fetches a path whose answer needs no more work. */
export function reader<T, Question extends Parameters = Record<string, never>>(path: string) {
  return (question: Question, signal: AbortSignal) => get<T>(path, question, signal);
}

/** `next` is what to ask from for the page after, if there may be one. */
export interface Page<T> {
  rows: T[];
  next?: string;
}

export const PAGE_SIZE = 50;
