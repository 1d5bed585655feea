// Health, and charts of the last minutes.
import { useContext } from "preact/hooks";
import { fetchOverview, type Overview } from "../api/monitor";
import { Chart, type ChartPlan } from "../parts/chart";
import { Heading } from "../parts/layout";
import { Loaded } from "../parts/states";
import { LIVE, useLoad } from "../state/load";
import { bytes, compact, milliseconds, percent, seconds } from "../text/format";
import { HealthCard, HealthContext } from "./health";

const POWERS_OF_TWO = Array.from({ length: 44 }, (_, power) => 2 ** power);

const CHARTS: ChartPlan[] = [
  {
    title: "Requests a second",
    format: compact,
    lines: [
      { label: "All", measure: "requestsPerSecond", colour: "teal" },
      { label: "Throttled", measure: "throttledPerSecond", colour: "red" },
    ],
  },
  {
    title: "Latency",
    format: milliseconds,
    lines: [
      { label: "Median", measure: "latencyP50Ms", colour: "teal" },
      { label: "99th percentile", measure: "latencyP99Ms", colour: "violet" },
    ],
  },
  {
    title: "Request units a second",
    format: compact,
    lines: [{ label: "Charged", measure: "requestUnitsPerSecond", colour: "teal" }],
  },
  {
    title: "Messages a second",
    format: compact,
    lines: [
      { label: "In", measure: "messagesInPerSecond", colour: "teal" },
      { label: "Out", measure: "messagesOutPerSecond", colour: "violet" },
      { label: "Events in", measure: "eventsInPerSecond", colour: "amber" },
    ],
  },
  {
    title: "Backlog",
    format: compact,
    lines: [
      { label: "Active", measure: "activeMessages", colour: "teal" },
      { label: "Dead letters", measure: "deadLetters", colour: "red" },
      { label: "Outbox", measure: "outboxBacklog", colour: "amber" },
    ],
  },
  {
    title: "Replication lag",
    format: milliseconds,
    lines: [{ label: "Slowest link", measure: "replicationLagMs", colour: "violet" }],
  },
  {
    title: "CPU",
    format: percent,
    lines: [{ label: "Of all cores", measure: "cpuPercent", colour: "teal" }],
  },
  {
    title: "Memory",
    format: bytes,
    steps: POWERS_OF_TWO,
    lines: [{ label: "Resident", measure: "memoryBytes", colour: "teal" }],
  },
];

function describe({ version, engine, uptimeSeconds, diskFreeBytes, diskTotalBytes }: Overview) {
  const facts = [
    `Holdfast ${version}`,
    engine === "embedded" ? "embedded engine" : "PostgreSQL",
    `up ${seconds(Math.max(uptimeSeconds, 1))}`,
  ];
  if (diskFreeBytes !== null && diskTotalBytes !== null) {
    facts.push(`${bytes(diskFreeBytes)} of ${bytes(diskTotalBytes)} free`);
  }
  return facts.join(" · ");
}

export function OverviewPage() {
  const load = useLoad(fetchOverview, {}, LIVE);
  const { error: toldAlready } = useContext(HealthContext);
  return (
    <>
      <Heading title="Overview" about={load.data && describe(load.data)} />
      <HealthCard />
      <Loaded load={toldAlready ? { ...load, error: undefined } : load}>
        {({ history }) => (
          <div class="charts">
            {CHARTS.map((plan) => (
              <Chart key={plan.title} plan={plan} history={history} />
            ))}
          </div>
        )}
      </Loaded>
    </>
  );
}
