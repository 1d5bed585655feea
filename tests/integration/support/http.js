// HTTP without an SDK in between.
import http from "node:http";
import https from "node:https";
import { buffer } from "node:stream/consumers";
import { PATIENCE_MS } from "./waiting.js";

/** Resolves to {status, headers, bytes, text, json}. Without an agent it connects anew. */
export async function httpRequest(url, { body, ...options } = {}) {
  const transport = String(url).startsWith("https:") ? https : http;
  const response = await new Promise((resolve, reject) => {
    const request = transport.request(url, { agent: false, timeout: PATIENCE_MS, ...options });
    request.on("response", resolve);
    request.on("error", reject);
    request.on("timeout", () => request.destroy(new Error(`no answer from ${url}`)));
    request.end(body);
  });
  const bytes = await buffer(response);
  const text = bytes.toString();
  const isJson = text !== "" && response.headers["content-type"]?.includes("json");
  return {
    status: response.statusCode,
    headers: response.headers,
    bytes,
    text,
    json: isJson ? JSON.parse(text) : undefined,
  };
}

/** A request's first line and headers, as they go on the wire. Undefined ones are left out. */
export function requestHead(method, path, headers) {
  const fields = Object.entries({ host: "localhost", ...headers });
  const lines = fields
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}: ${value}\r\n`);
  return `${method} ${path} HTTP/1.1\r\n${lines.join("")}\r\n`;
}
