// Runs each test in python/ against a queue of its own: Qpid Proton, and Azure's Python SDKs.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { it } from "node:test";
import { createSubscription } from "./support/atom.js";
import { createHub } from "./support/hub-administration.js";
import { PYTHON_DIRECTORY, runPythonTest } from "./support/python.js";
import { describeOnEachEngine } from "./support/server.js";
import { createQueue, KEY_NAME, messagingKey } from "./support/servicebus.js";

// What a test gets beside QUEUE, if it names the variable.
const EXTRAS = {
  HUB: (server) => createHub(server),
  OTHER_QUEUE: (server) => createQueue(server),
  SESSION_QUEUE: (server) => createQueue(server, { requiresSession: true }),
  TOPIC: async (server) => (await createSubscription(server)).topic,
};

async function createExtras(server, source) {
  const env = {};
  for (const [variable, create] of Object.entries(EXTRAS)) {
    if (source.includes(`"${variable}"`)) {
      env[variable] = await create(server);
    }
  }
  return env;
}

function testsIn(file) {
  const definitions = readFileSync(join(PYTHON_DIRECTORY, file), "utf8")
    .split(/^def (?=test_)/m)
    .slice(1);
  return definitions.map((source) => ({ name: source.match(/^\w+/)[0], source }));
}

function defineTests(server, file) {
  for (const { name, source } of testsIn(file)) {
    it(name, async () => {
      const env = {
        ...server.env,
        AMQP_PORT: server.port("amqp"),
        KEY_NAME,
        KEY: messagingKey(server),
        QUEUE: await createQueue(server),
        ...(await createExtras(server, source)),
      };
      await runPythonTest(file, name, env);
    });
  }
}

for (const file of readdirSync(PYTHON_DIRECTORY).filter((name) => name.startsWith("test_"))) {
  // That SDK sleeps for a second with each sender and receiver.
  const concurrency = file === "test_azure.py" ? 4 : 1;
  describeOnEachEngine(file, (server) => defineTests(server, file), { concurrency });
}
