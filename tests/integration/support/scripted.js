// A stand-in for a server, for the answers that a real one cannot be made to give on cue.
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";
import { LOOPBACK } from "./ports.js";

/** As an answer, closes the connection instead. */
export const HANG_UP = Symbol("hang up");

/**
 * Every container exists on it. `answer` gets each other call as {headers, json} and its index, and
 * gives {status, headers, json}, HANG_UP, or undefined to stay silent. `account` is what it says
 * of itself.
 * Resolves to {env, requests}: what points a command at it, and those calls so far.
 */
export async function startScriptedServer(t, answer, account) {
  const requests = [];
  const server = http.createServer().listen(0, LOOPBACK);
  await once(server, "listening");
  const url = `http://${LOOPBACK}:${server.address().port}`;

  async function replyTo(request) {
    if (request.url.startsWith("/api/")) {
      return { json: { COSMOS_ENDPOINT: url, COSMOS_KEY: "a2V5" } };
    }
    if (request.method === "GET" && !request.url.includes("/docs/")) {
      return { json: { partitionKey: { paths: ["/id"] }, ...account } };
    }
    if (request.method === "DELETE" && !request.url.includes("/docs/")) {
      return { status: 204 };
    }
    const json = JSON.parse((await text(request)) || "null");
    requests.push({ headers: request.headers, json, time: performance.now() });
    return answer(requests.at(-1), requests.length - 1);
  }

  server.on("request", async (request, response) => {
    const reply = await replyTo(request);
    if (reply === HANG_UP) {
      response.destroy();
    } else if (reply) {
      response.writeHead(reply.status ?? 200, reply.headers).end(JSON.stringify(reply.json));
    }
  });
  t.after(() => {
    server.close();
    server.closeAllConnections();
  });
  return { env: { HOLDFAST_URL: url, HOLDFAST_KEY: "a2V5" }, requests };
}

/** One page of a query's results. */
export function page(rows, continuation) {
  const headers = continuation ? { "x-ms-continuation": continuation } : {};
  return { headers, json: { Documents: rows } };
}
