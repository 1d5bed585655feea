// The session's token, which all of this origin's tabs share. The operator key is never kept.
import { Cell } from "../state/cell";

const STORAGE_KEY = "holdfast.session";

export interface Session {
  token: string | null;
  /** Why the last one ended, unless the operator ended it. */
  ending?: string;
}

export const session = new Cell<Session>({ token: localStorage.getItem(STORAGE_KEY) });

addEventListener("storage", () => session.set({ token: localStorage.getItem(STORAGE_KEY) }));

export function beginSession(token: string): void {
  localStorage.setItem(STORAGE_KEY, token);
  session.set({ token });
}

export function endSession(ending?: string): void {
  localStorage.removeItem(STORAGE_KEY);
  session.set({ token: null, ending });
}
