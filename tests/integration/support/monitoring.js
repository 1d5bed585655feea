// A server's health and metrics, and Prometheus's rules run over what was scraped.
import assert from "node:assert/strict";
import { join } from "node:path";
import { fileWith } from "./commands.js";
import { httpRequest } from "./http.js";
import { PROJECT_ROOT, run } from "./process.js";
import { eventually } from "./waiting.js";

export const MONITORING = join(PROJECT_ROOT, "deploy/monitoring");

const SECOND_MS = 1000;
const MINUTE_SECONDS = 60;
/** Longer than any alert waits. */
const REPLAY_MINUTES = 35;

/** Resolves to the answer to a GET under /api/, which must succeed. */
export async function ask(server, path) {
  const { status, text, json } = await server.api("GET", path);
  assert.equal(status, 200, text);
  return json;
}

/** Resolves to the first reason of that check and subject, once there is one. */
export function untilReason(server, check, subject, query = "") {
  return eventually(`${check} of ${subject}`, async () => {
    const { reasons } = await ask(server, `health?${query}`);
    return reasons.find((reason) => reason.check === check && reason.subject === subject);
  });
}

export function requestMetrics(server, query = "") {
  const headers = { authorization: `Bearer ${server.env.HOLDFAST_KEY}` };
  return httpRequest(`${server.env.HOLDFAST_URL}/metrics?${query}`, { headers });
}

function parseSample(line) {
  const [, series, name, value] = /^((\w+)\{.*\}) (\S+)$/s.exec(line);
  const unescaped = (text) => text.replace(/\\(.)/g, (_, sign) => (sign === "n" ? "\n" : sign));
  const pairs = [...series.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)];
  const labels = Object.fromEntries(pairs.map(([, label, text]) => [label, unescaped(text)]));
  return { series, name, labels, value: Number(value) };
}

class Scrape {
  timeMs = performance.now();

  constructor(text) {
    this.text = text;
    this.samples = text
      .split("\n")
      .filter((line) => line !== "" && !line.startsWith("#"))
      .map(parseSample);
  }

  /** Of the one sample that has this name and these labels, if there is one. */
  value(name, labels = {}) {
    const has = (sample) => Object.entries(labels).every(([key, is]) => sample.labels[key] === is);
    const found = this.samples.filter((sample) => sample.name === name && has(sample));
    assert.ok(found.length <= 1, `${name} has ${found.length} such samples`);
    return found[0]?.value;
  }
}

export async function scrape(server, query) {
  const { status, text } = await requestMetrics(server, query);
  assert.equal(status, 200, text);
  return new Scrape(text);
}

/** Resolves to the first scrape in which the metric is what `expected` is, or accepts. */
export function scrapeWhen(server, name, labels, expected) {
  const accepts = typeof expected === "function" ? expected : (value) => value === expected;
  return eventually(`${name} to be ${expected}`, async () => {
    const scraped = await scrape(server);
    return accepts(scraped.value(name, labels)) && scraped;
  });
}

export async function promtool(args, options) {
  const { status, stdout, stderr } = await run("promtool", args, options);
  assert.equal(status, 0, stdout + stderr);
}

export function isOfNode(name) {
  return /^(holdfast_node|process)_/.test(name);
}

/**
 * Series in which what happened between two scrapes goes on. Counters and the gauges named in
 * `rising` keep their pace, which for an age is the clock's. Other gauges stay as they ended.
 * The region's series come twice, as they would from two nodes.
 */
export function replay(before, after, rising = []) {
  const minutes = (after.timeMs - before.timeMs) / SECOND_MS / MINUTE_SECONDS;
  const earlier = new Map(before.samples.map(({ series, value }) => [series, value]));
  return after.samples.flatMap(({ series, name, value }) => {
    const rises = /_(total|bucket|sum|count)$/.test(name) || rising.includes(name);
    const added = rises ? value - (earlier.get(series) ?? value) : 0;
    const step = added > 0 && name.endsWith("_seconds") ? MINUTE_SECONDS : added / minutes;
    const values = Array.from({ length: REPLAY_MINUTES + 1 }, (_, minute) => value + minute * step);
    return (isOfNode(name) ? ["a"] : ["a", "b"]).map((instance) => ({
      series: series.replace("{", `{job="holdfast",instance="${instance}",`),
      values: values.join(" "),
    }));
  });
}

/** Has promtool run the shipped rules over the series. Each query must then give 1, and no more. */
export function assertAllHold(series, queries) {
  const test = {
    interval: "1m",
    input_series: series,
    promql_expr_test: queries.map((expr) => ({
      expr,
      eval_time: `${REPLAY_MINUTES}m`,
      exp_samples: [{ labels: "{}", value: 1 }],
    })),
  };
  const file = { rule_files: [join(MONITORING, "alerts.yml")], tests: [test] };
  return promtool(["test", "rules", fileWith(JSON.stringify(file), "test.yml")]);
}
