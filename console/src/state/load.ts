// Fetching for a component: once, again after every change, and if wanted every few seconds.
import { useEffect, useState } from "preact/hooks";
import { Cell, useCell } from "./cell";

export const LIVE = { everyMs: 2000 };

/** A slow answer is asked for less often, so that an open tab is never much of a load. */
const REST_PER_BUSY_TIME = 20;
const LONGEST_REST_MS = 15_000;

const refreshes = new Cell(0);

/** Has all that is on show fetched again. */
export function refresh(): void {
  refreshes.set(refreshes.value + 1);
}

export interface Load<T> {
  /** The latest that came, which is kept if a later attempt fails. */
  data?: T;
  error?: Error;
  /** The data is for an earlier question, or there is none yet. */
  isLoading: boolean;
}

interface Options {
  everyMs?: number;
  /** Shows the answer to the previous question until the new one's comes. */
  keepsPrevious?: boolean;
}

export function asError(cause: unknown): Error {
  return cause instanceof Error ? cause : new Error(String(cause));
}

function untilDue(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    setTimeout(() => {
      if (document.hidden) {
        document.addEventListener("visibilitychange", () => resolve(), { once: true, signal });
      } else {
        resolve();
      }
    }, ms);
  });
}

/** `ask` must be the same function each time, and `question` plain data. */
export function useLoad<Question extends object, T>(
  ask: (question: Question, signal: AbortSignal) => Promise<T>,
  question: Question,
  { everyMs, keepsPrevious }: Options = {},
): Load<T> {
  const key = JSON.stringify(question);
  const round = useCell(refreshes);
  const [last, setLast] = useState<{ key?: string; data?: T; error?: Error }>({});

  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    async function attempt() {
      try {
        const data = await ask(JSON.parse(key) as Question, signal);
        signal.throwIfAborted();
        setLast({ key, data });
      } catch (cause) {
        if (!signal.aborted) {
          const error = asError(cause);
          setLast((old) => ({ key, data: old.key === key ? old.data : undefined, error }));
        }
      }
    }
    async function poll() {
      while (!signal.aborted) {
        const started = performance.now();
        await attempt();
        if (everyMs === undefined) {
          return;
        }
        const rest = Math.min((performance.now() - started) * REST_PER_BUSY_TIME, LONGEST_REST_MS);
        await untilDue(Math.max(everyMs, rest), signal);
      }
    }
    void poll();
    return () => controller.abort();
  }, [ask, key, round, everyMs]);

  if (last.key === key) {
    return { data: last.data, error: last.error, isLoading: false };
  }
  return { data: keepsPrevious ? last.data : undefined, isLoading: true };
}
