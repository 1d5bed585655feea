// RabbitMQ with a quorum queue and a stream, on loopback.
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { LOOPBACK, randomPortOffset } from "../../tests/integration/support/ports.js";
import { Child, temporaryDirectory } from "../../tests/integration/support/process.js";
import { eventually } from "../../tests/integration/support/waiting.js";
import { PEER_PROGRAMS } from "./machine.js";
import { protonLoad } from "./proton.js";

const USER = "bench";
const QUEUE_TYPES = { send: "quorum", queue: "quorum", append: "stream" };

function definitions(password) {
  const queue = (type) => ({
    name: type,
    vhost: "/",
    durable: true,
    auto_delete: false,
    arguments: { "x-queue-type": type },
  });
  return {
    vhosts: [{ name: "/" }],
    users: [{ name: USER, password, tags: [] }],
    permissions: [{ user: USER, vhost: "/", configure: ".*", write: ".*", read: ".*" }],
    queues: ["quorum", "stream"].map(queue),
  };
}

/** Writes its files, and returns its environment. It takes three ports from `port` up. */
function prepare(port, password) {
  const home = temporaryDirectory();
  const settings = {
    "listeners.tcp.1": `${LOOPBACK}:${port}`,
    "distribution.listener.interface": LOOPBACK,
    "definitions.import_backend": "local_filesystem",
    "definitions.local.path": join(home, "definitions.json"),
    "log.console": true,
  };
  const lines = Object.entries(settings).map(([name, value]) => `${name} = ${value}\n`);
  writeFileSync(join(home, "rabbitmq.conf"), lines.join(""));
  writeFileSync(join(home, "definitions.json"), JSON.stringify(definitions(password)));
  return {
    HOME: home,
    PATH: `${PEER_PROGRAMS}:${process.env.PATH}`,
    ERL_EPMD_ADDRESS: LOOPBACK,
    ERL_EPMD_PORT: port + 1,
    RABBITMQ_DIST_PORT: port + 2,
    RABBITMQ_NODENAME: "bench@localhost",
    RABBITMQ_CONFIG_FILE: join(home, "rabbitmq.conf"),
    RABBITMQ_ENABLED_PLUGINS_FILE: join(home, "plugins"),
    RABBITMQ_MNESIA_BASE: join(home, "data"),
    RABBITMQ_LOG_BASE: join(home, "log"),
  };
}

export async function startRabbitmq(cores) {
  const port = randomPortOffset();
  const password = randomUUID();
  const options = { env: prepare(port, password), orphanSignal: "TERM" };
  // Left to itself, Erlang would start one that outlives the run.
  const portMapper = new Child("epmd", [], options);
  const [program, ...operands] = [...cores.server, "rabbitmq-server"];
  const broker = new Child(program, operands, options);
  await eventually("RabbitMQ to start", () => {
    if (!broker.running) {
      throw new Error(`RabbitMQ did not start:\n${broker.stdout}${broker.stderr}`);
    }
    return /Server startup complete/.test(broker.stdout);
  });
  const account = { port, user: USER, password };
  return {
    measure: (work, load) =>
      protonLoad(cores, { ...account, address: `/queues/${QUEUE_TYPES[work]}` }, work, load),
    async close() {
      await broker.stop("SIGTERM");
      await portMapper.stop("SIGTERM");
    },
  };
}
