// Containers' outboxes.
import { Json } from "../text/json";
import { get, post, read } from "./client";
import type { ContainerName } from "./documents";

const PARKED_ON_SHOW = 5;

interface Status {
  enabled: boolean;
  paused?: boolean;
  to: string[];
  waiting: number;
  oldestSeconds: number;
  parked: number;
}

export interface ParkedRecord {
  record: string;
  reason: string;
  parked: string;
  /** Its JSON text. */
  message: string;
}

export async function fetchOutbox(
  name: ContainerName,
  signal: AbortSignal,
): Promise<Status & { firstParked: ParkedRecord[] }> {
  const [status] = await get<[Status]>("outbox", name, signal);
  const parked =
    status.parked > 0 ? await (await read("outbox/parked", name, signal)).text() : "[]";
  const firstParked = Json.parse(parked)
    .elements.slice(0, PARKED_ON_SHOW)
    .map((row) => ({
      ...(JSON.parse(row.text) as ParkedRecord),
      message: row.get("message")?.text ?? "",
    }));
  return { ...status, firstParked };
}

export function resumeOutbox(name: ContainerName): Promise<unknown> {
  return post("outbox/resume", name);
}

export function settleParked(
  name: ContainerName,
  record: string,
  action: "retry" | "discard",
): Promise<unknown> {
  return post(`outbox/${action}`, { ...name, record });
}
