// Changes that the operator makes, and the notices that tell of them.
import { useState } from "preact/hooks";
import { Cell } from "./cell";
import { asError, refresh } from "./load";

const NOTICE_MS = 6000;

export const notices = new Cell<{ text: string }[]>([]);

export function notify(text: string): void {
  const notice = { text };
  notices.set([...notices.value, notice]);
  setTimeout(() => notices.set(notices.value.filter((each) => each !== notice)), NOTICE_MS);
}

/** Resolves to the words that say it was done. */
export type Change = () => Promise<string>;

export interface Action {
  isBusy: boolean;
  error?: Error;
  /** Calls `onDone` only if the change succeeded. */
  start: (change: Change, onDone?: () => void) => void;
}

export function useAction(): Action {
  const [state, setState] = useState<{ isBusy: boolean; error?: Error }>({ isBusy: false });
  async function run(change: Change, onDone?: () => void) {
    setState({ isBusy: true });
    try {
      notify(await change());
      setState({ isBusy: false });
      onDone?.();
    } catch (cause) {
      setState({ isBusy: false, error: asError(cause) });
    }
    // Even a change that failed may have been made in part.
    refresh();
  }
  return {
    ...state,
    start(change, onDone) {
      if (!state.isBusy) {
        void run(change, onDone);
      }
    },
  };
}
