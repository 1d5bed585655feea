// Regions, their drills, and the conflicts between their writes.
import { Json } from "../text/json";
import type { Parameters } from "../text/query";
import { get, type Page, PAGE_SIZE, post, read, reader } from "./client";
import type { ContainerName } from "./documents";

export interface Link {
  from: string;
  connected: boolean;
  lagMs: number;
}

/** One region's side of a paired namespace. The lag is what the passive side lacks. */
export interface Pairing {
  namespace: string;
  role: "active" | "yielding" | "passive";
  /** Empty if it has been removed. */
  partner: string;
  definitionsOnly: boolean;
  connected: boolean;
  copying: boolean;
  promotable: boolean;
  lagMs: number;
  lagMessages: number;
  lagEvents: number;
}

export interface Region {
  region: string;
  state: string;
  hub: boolean;
  here: boolean;
  endpoint: string;
  reachable: boolean;
  error?: string;
  lagMs: number | null;
  // The rest is known only of one that is reachable.
  links?: Link[];
  pairings?: Pairing[];
  isolated?: boolean;
  failed?: boolean;
  delayMs?: number;
  fault?: { kind: string; rate: number; latencyMs: number; secondsLeft: number } | null;
}

export interface Conflict {
  conflict: string;
  id: string;
  cause: "write" | "delete" | "uniqueKey";
  region: string;
  written: string;
  item: Json;
}

export const fetchRegions = reader<Region[]>("regions");

export type Drill = "isolate" | "fail" | "heal" | "delay" | "inject";

export function drill(region: string, action: Drill, settings?: Parameters): Promise<unknown> {
  return post(`regions/${encodeURIComponent(region)}/${action}`, settings);
}

export function promote(side: { namespace: string; region: string; force: boolean }) {
  return post<unknown>("pairing/promote", { ...side, force: String(side.force) });
}

export async function fetchConflicts(
  { from, ...container }: ContainerName & { from?: string },
  signal: AbortSignal,
): Promise<Page<Conflict>> {
  const response = await read("conflicts", { ...container, after: from }, signal);
  const found = Json.parse(await response.text()).elements;
  const rows = found
    .slice(0, PAGE_SIZE)
    .map((row) => ({ ...(JSON.parse(row.text) as Conflict), item: row.get("item") as Json }));
  // The server's pages end by size, so only an empty one shows that there are no more.
  const after = rows.at(-1)?.conflict;
  const hasMore =
    found.length > PAGE_SIZE ||
    (after !== undefined &&
      (await get<unknown[]>("conflicts", { ...container, after }, signal)).length > 0);
  return { rows, next: hasMore ? after : undefined };
}

export function settleConflict(
  container: ContainerName,
  conflict: string,
  action: "restore" | "dismiss",
): Promise<unknown> {
  return post(`conflicts/${action}`, { ...container, conflict });
}
