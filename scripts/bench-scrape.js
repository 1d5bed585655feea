// Measures scrapes of many queues, and what they do to traffic. docs/monitoring.md has the method.
import { loadavg } from "node:os";
import { parseArgs } from "node:util";
import { times } from "../tests/integration/support/items.js";
import { Child } from "../tests/integration/support/process.js";
import { Server } from "../tests/integration/support/server.js";
import { serviceBusClient } from "../tests/integration/support/servicebus.js";
import { settingsFile } from "../tests/integration/support/settings.js";
import { sleep } from "../tests/integration/support/waiting.js";

const SUBSCRIPTIONS_PER_TOPIC = 1000;
const SCRAPES = 10;
const PAUSE_MS = 1000;
const MEGABYTE = 1e6;
const TAIL = 0.99;

// In a process of its own, so that reading the answers does not hold up the sends that are timed.
const SCRAPER = `
  const headers = { authorization: "Bearer " + process.env.HOLDFAST_KEY };
  function scrape(left) {
    const started = performance.now();
    require("node:http").get(process.env.HOLDFAST_URL + "/metrics", { headers }, (response) => {
      let bytes = 0;
      response.on("data", (chunk) => (bytes += chunk.length));
      response.on("end", () => {
        console.log(JSON.stringify({ ms: performance.now() - started, bytes }));
        if (left > 1) setTimeout(scrape, ${PAUSE_MS}, left - 1);
      });
    });
  }
  scrape(${SCRAPES});`;

const { values } = parseArgs({
  options: { entities: { type: "string" }, engine: { type: "string" } },
});
const topicCount = Math.ceil(Number(values.entities ?? 10_000) / SUBSCRIPTIONS_PER_TOPIC);

function print(what, milliseconds) {
  const sorted = [...milliseconds].sort((a, b) => a - b);
  const at = (share) => sorted[Math.floor(share * (sorted.length - 1))].toFixed(1).padStart(7);
  const figures = `median${at(1 / 2)}  p99${at(TAIL)}  longest${at(1)} ms`;
  console.log(`${what.padEnd(28)}${figures}  (load ${loadavg()[0].toFixed(1)})`);
}

/** Resolves to how long each send took, of those that fit in one after another. */
async function timeSendsDuring(sender, promise) {
  let isOver = false;
  promise.finally(() => (isOver = true));
  const latencies = [];
  while (!isOver) {
    const startMs = performance.now();
    await sender.sendMessages({ body: "timed" });
    latencies.push(performance.now() - startMs);
  }
  return latencies;
}

const Subscriptions = times(SUBSCRIPTIONS_PER_TOPIC, (number) => ({ Name: `reader-${number}` }));
const Topics = times(topicCount, (number) => ({ Name: `topic-${number}`, Subscriptions }));
const args = ["--config", settingsFile({ Queues: [{ Name: "timed" }], Topics })];
const server = await new Server({ engine: values.engine, args }).start();
try {
  const client = serviceBusClient(server);
  // A backlog costs a read, to tell its age.
  await Promise.all(Topics.map(({ Name }) => client.createSender(Name).sendMessages({ body: 1 })));
  const sender = client.createSender("timed");
  await timeSendsDuring(sender, sleep(PAUSE_MS));
  print("sends alone", await timeSendsDuring(sender, sleep(SCRAPES * PAUSE_MS)));

  const scraping = new Child(process.execPath, ["-e", SCRAPER], { env: server.env }).wait();
  print("sends during the scrapes", await timeSendsDuring(sender, scraping));
  const scrapes = (await scraping).stdout.trim().split("\n").map(JSON.parse);
  const size = (scrapes[0].bytes / MEGABYTE).toFixed(1);
  print(
    `scrapes of ${size} MB`,
    scrapes.map(({ ms }) => ms),
  );
} finally {
  await server.close();
}
