// Runs each test in python/ against a queue of its own: Qpid Proton, and Azure's Python SDKs.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { it } from "node:test";
import { fileURLToPath } from "node:url";
import { run } from "./support/process.js";
import { describeOnEachEngine } from "./support/server.js";
import { createQueue, KEY_NAME, messagingKey } from "./support/servicebus.js";

// The one that Debian's packages install for.
const PYTHON = "/usr/bin/python3";
const DIRECTORY = fileURLToPath(new URL("python", import.meta.url));

function testsIn(file) {
  const source = readFileSync(join(DIRECTORY, file), "utf8");
  return [...source.matchAll(/^def (test_\w+)/gm)].map(([, name]) => name);
}

for (const file of readdirSync(DIRECTORY).filter((name) => name.startsWith("test_"))) {
  describeOnEachEngine(file, (server) => {
    for (const name of testsIn(file)) {
      it(name, async () => {
        const env = {
          ...server.env,
          AMQP_PORT: server.port("amqp"),
          KEY_NAME,
          KEY: messagingKey(server),
          QUEUE: await createQueue(server),
          PYTHONOPTIMIZE: undefined,
        };
        const program = `import ${basename(file, ".py")} as tests; tests.${name}()`;
        const result = await run(PYTHON, ["-B", "-c", program], { env, cwd: DIRECTORY });
        assert.equal(result.status, 0, result.stderr);
      });
    }
  });
}
