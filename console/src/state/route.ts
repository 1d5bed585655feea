// The address. All that a page shows is in its fragment, as in #/dead-letters?entity=orders, so it
// can be bookmarked and is never sent to a proxy's log.
import { type Parameters, withQuery } from "../text/query";
import { Cell, useCell } from "./cell";

export type PageName = "overview" | "regions" | "data" | "messaging" | "dead-letters" | "audit";

export interface Route {
  page: string;
  parameters: Partial<Record<string, string>>;
}

function readRoute(): Route {
  const [, page = "", query] = /^#\/([^?]*)\??(.*)/.exec(location.hash) ?? [];
  return { page: page || "overview", parameters: Object.fromEntries(new URLSearchParams(query)) };
}

const route = new Cell(readRoute());
addEventListener("hashchange", () => route.set(readRoute()));

export function useRoute(): Route {
  return useCell(route);
}

export function addressOf(page: PageName, parameters: Parameters = {}): string {
  return withQuery(`#/${page}`, parameters);
}

/** The present address with some parameters changed. `undefined` removes one. */
export function addressWith(changes: Parameters): string {
  return withQuery(`#/${route.value.page}`, { ...route.value.parameters, ...changes });
}

export function go(address: string): void {
  location.hash = address;
  route.set(readRoute());
}

/** Like `go`, but Back does not return to the present address. */
export function replace(address: string): void {
  history.replaceState(null, "", address);
  route.set(readRoute());
}
