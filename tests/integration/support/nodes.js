// Several nodes on one database.
import assert from "node:assert/strict";
import { httpRequest } from "./http.js";
import { NODE_PORT } from "./ports.js";
import { Server } from "./server.js";
import { eventually } from "./waiting.js";

/** Nodes that are closed when test `t` ends, the last to start first. */
export class Nodes {
  all = [];

  constructor(t) {
    t.after(async () => {
      for (const node of this.all.reverse()) {
        await node.close();
      }
    });
  }

  /** Resolves to a running node. `args` are for `serve`. */
  add(...args) {
    const node = new Server({ engine: "postgresql", storeUrl: this.all[0]?.storeUrl, args });
    this.all.push(node);
    return node.start();
  }
}

export async function leasesSeenBy(node) {
  const { status, stdout, stderr } = await node.command("cluster", "--json");
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

export function isOwnedBy(node, { address }) {
  return address?.endsWith(`:${NODE_PORT + node.portOffset}`) ?? false;
}

/** Waits until `witness` sees the owners share the shards for items and for events evenly. */
export function untilSpread(witness, owners) {
  return eventually("the shards to be spread", async () => {
    const leases = await leasesSeenBy(witness);
    const isEven = (use) => {
      const ofUse = leases.filter(({ holds }) => holds === use);
      const shares = owners.map((owner) => ofUse.filter((lease) => isOwnedBy(owner, lease)).length);
      return Math.max(...shares) - Math.min(...shares) <= 1;
    };
    const allOwned = leases.every((lease) => owners.some((owner) => isOwnedBy(owner, lease)));
    return allOwned && isEven("items") && isEven("events") && leases;
  });
}

export function healthOf(node) {
  return httpRequest(`${node.env.HOLDFAST_URL}/health/stamp`);
}
