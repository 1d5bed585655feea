// An account for benchmarks, whose first region has a core to itself.
import { mkdtempSync, rmSync } from "node:fs";
import { loadavg } from "node:os";
import { join } from "node:path";
import { httpRequest } from "../tests/integration/support/http.js";
import { output } from "../tests/integration/support/process.js";
import { Server } from "../tests/integration/support/server.js";

const MEASURED_CORE = "0";
const OTHER_CORE = "1";
const MEMORY = "/dev/shm";

export function print(what, figures) {
  console.log(`${what.padEnd(34)}${figures}  (load ${loadavg()[0].toFixed(1)})`);
}

export function percentile(numbers, percent) {
  const sorted = [...numbers].sort((a, b) => a - b);
  return sorted[Math.ceil((sorted.length * percent) / 100) - 1];
}

export async function api(server, method, path) {
  const headers = { authorization: `Bearer ${server.env.HOLDFAST_KEY}` };
  const answer = await httpRequest(new URL(path, server.env.HOLDFAST_URL), { method, headers });
  if (answer.json.error) {
    throw new Error(answer.json.error);
  }
  return answer.json;
}

function pinSelf(core) {
  return output("taskset", ["--all-tasks", "--pid", "--cpu-list", core, String(process.pid)]);
}

/** The first region has a core and the disk. The others share the second core with the load. */
class Account {
  regions = [];
  #directories = [];

  get first() {
    return this.regions[0];
  }

  async add(name, { inMemory = false } = {}) {
    const options = { engine: "embedded", args: ["--region", name] };
    if (this.first) {
      const { address, secret } = await api(this.first, "GET", "/api/invitation");
      options.args.push("--join", address);
      options.env = { HOLDFAST_REGION_SECRET: secret };
    }
    const region = new Server(options);
    if (inMemory) {
      region.data = mkdtempSync(join(MEMORY, "holdfast-"));
      this.#directories.push(region.data);
    }
    // It takes this process's core as it starts, and so knows that it has only one.
    await pinSelf(this.first ? OTHER_CORE : MEASURED_CORE);
    this.regions.push(await region.start());
    await pinSelf(OTHER_CORE);
    return region;
  }

  async close() {
    await Promise.all(this.regions.map((region) => region.close()));
    this.#directories.forEach((directory) => rmSync(directory, { recursive: true }));
  }
}

export async function withAccount(peers, peerOptions, use) {
  const account = new Account();
  try {
    await account.add("a");
    for (const name of peers) {
      await account.add(name, peerOptions);
    }
    return await use(account);
  } finally {
    await account.close();
  }
}
