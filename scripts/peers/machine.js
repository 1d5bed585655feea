// Where the peers are installed, and which cores each side gets.
import { fileURLToPath } from "node:url";

const BUILD = new URL("../../build/", import.meta.url);
export const PEER_PROGRAMS = fileURLToPath(new URL("peers/bin", BUILD));
export const PROTON_LOAD = fileURLToPath(new URL("proton-load", BUILD));
export const PATIENCE = { timeoutMs: 600_000 };

const on = (list) => ["taskset", "--cpu-list", list];

/** Wrappers for commands. A server with one core leaves the other to its client. */
export const CORES = {
  1: { server: on("0"), client: on("1") },
  2: { server: on("0,1"), client: on("0,1") },
};
