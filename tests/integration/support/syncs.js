// Control over the syncs of whichever process holds an engine's data. See sync_shim.c.
import { chmodSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Postgres } from "./postgres.js";
import { output, PROJECT_ROOT, temporaryDirectory } from "./process.js";
import { startServer } from "./server.js";

export const SYNC_DELAY_MS = 200;

const SOURCE = join(PROJECT_ROOT, "tests/integration/support/sync_shim.c");

// PostgreSQL may run as another user.
const READABLE_BY_ALL = 0o755;
const WRITABLE_BY_ALL = 0o666;

export class Syncs {
  #directory = temporaryDirectory();

  /** Resolves to the environment that puts a process under this control. */
  async install() {
    const library = this.#file("shim.so");
    const definitions = ["-D_GNU_SOURCE", `-DSYNC_DELAY_MS=${SYNC_DELAY_MS}`];
    await output("gcc", ["-shared", "-fPIC", ...definitions, "-o", library, SOURCE]);
    writeFileSync(this.#file("count"), "");
    chmodSync(this.#directory, READABLE_BY_ALL);
    chmodSync(library, READABLE_BY_ALL);
    chmodSync(this.#file("count"), WRITABLE_BY_ALL);
    return {
      LD_PRELOAD: library,
      SYNC_SHIM_DIRECTORY: this.#directory,
      ASAN_OPTIONS: "verify_asan_link_order=0",
    };
  }

  get count() {
    return statSync(this.#file("count")).size;
  }

  slowDown() {
    writeFileSync(this.#file("slow"), "");
  }

  hold() {
    writeFileSync(this.#file("hold"), "");
  }

  fail() {
    writeFileSync(this.#file("fail"), "");
  }

  restore() {
    for (const name of ["slow", "hold", "fail"]) {
      rmSync(this.#file(name), { force: true });
    }
  }

  #file(name) {
    return join(this.#directory, name);
  }
}

/** A server for test `t` whose syncs it controls. Resolves to {server, syncs, postgres}. */
export async function startServerWithSyncs(t, engine, { postgresSettings: settings } = {}) {
  const syncs = new Syncs();
  const env = await syncs.install();
  t.after(() => syncs.restore());
  if (engine === "embedded") {
    return { syncs, server: await startServer(t, { engine, env }) };
  }
  const postgres = await Postgres.create({ env, settings });
  try {
    return { syncs, postgres, server: await startServer(t, { storeUrl: postgres.url }) };
  } finally {
    t.after(() => postgres.destroy());
  }
}
