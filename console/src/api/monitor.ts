// Health, figures and the audit log.
import { get, type Page, PAGE_SIZE, post, reader } from "./client";

export interface Reason {
  level: "yellow" | "red";
  check: string;
  subject: string;
  namespace?: string;
  text: string;
}

export interface Health {
  status: "green" | "yellow" | "red";
  serving: boolean;
  draining: boolean;
  reasons: Reason[];
}

export type Measure =
  | "requestsPerSecond"
  | "requestUnitsPerSecond"
  | "throttledPerSecond"
  | "latencyP50Ms"
  | "latencyP99Ms"
  | "messagesInPerSecond"
  | "messagesOutPerSecond"
  | "eventsInPerSecond"
  | "activeMessages"
  | "deadLetters"
  | "outboxBacklog"
  | "replicationLagMs"
  | "cpuPercent"
  | "memoryBytes";

export type Point = { time: string } & Record<Measure, number | null>;

export interface Overview {
  region: string;
  version: string;
  engine: string;
  uptimeSeconds: number;
  diskFreeBytes: number | null;
  diskTotalBytes: number | null;
  history: Point[];
}

export interface AuditEntry {
  number: number;
  time: string;
  actor: string;
  action: string;
  target: string;
  outcome: string;
  detail?: string;
}

export const fetchHealth = reader<Health>("health");
export const fetchOverview = reader<Overview>("overview");

export function setDraining(drains: boolean): Promise<Health> {
  return post(drains ? "drain" : "drain/end");
}

export async function fetchAudit(
  { from }: { from?: string },
  signal: AbortSignal,
): Promise<Page<AuditEntry>> {
  const entries = await get<AuditEntry[]>("audit", { before: from, limit: PAGE_SIZE + 1 }, signal);
  const rows = entries.slice(0, PAGE_SIZE);
  return { rows, next: entries.length > PAGE_SIZE ? String(rows.at(-1)?.number) : undefined };
}
