// The namespaces that are paired between two regions, and their promotion.
import { type Pairing, promote, type Region } from "../../api/regions";
import { Button } from "../../parts/controls";
import { confirm } from "../../parts/dialog";
import { Badge, Card, type Tone } from "../../parts/layout";
import { type Column, Table } from "../../parts/table";
import { count, countOf, milliseconds } from "../../text/format";

interface Side extends Pairing {
  region: string;
  /** The partner's own account of the lag, if it is in reach and has served. That knows best. */
  shipper?: Pairing;
}

const TONES: Record<Pairing["role"], Tone | undefined> = {
  active: "good",
  yielding: "warning",
  passive: undefined,
};

function sidesIn(regions: Region[]): Side[] {
  const all = regions.flatMap(({ region, pairings = [] }) =>
    pairings.map((pairing) => ({ ...pairing, region })),
  );
  const shipperOf = ({ namespace, partner }: Pairing) =>
    all.find(
      (other) =>
        other.namespace === namespace && other.region === partner && other.role !== "passive",
    );
  return all
    .map((side) => ({ ...side, shipper: shipperOf(side) }))
    .sort((a, b) => a.namespace.localeCompare(b.namespace));
}

function riskOf(side: Side): string {
  const { lagMs, lagMessages, lagEvents } = side.shipper ?? side;
  const time = `the last ${milliseconds(lagMs)}`;
  if (side.definitionsOnly) {
    return `all messages and events, and the definitions of ${time}`;
  }
  const amounts = `${countOf(lagMessages, "message")} and ${countOf(lagEvents, "event")}`;
  return `${time}, with ${side.shipper ? "" : "at least "}${amounts}`;
}

function ask(side: Side, force: boolean) {
  const { namespace, region, partner, definitionsOnly } = side;
  const outcome = definitionsOnly ? "Its messages come as dead letters." : "Nothing is lost.";
  confirm({
    title: `${force ? "Force the promotion of" : "Promote"} ${namespace} in ${region}?`,
    text: force
      ? `It serves at once, without ${riskOf(side)}. What it lacks comes as dead letters if ` +
        "the other side returns."
      : `Clients are turned away for a moment, while ${partner} hands over. ${outcome}`,
    verb: force ? "Force" : "Promote",
    isDestructive: force,
    async change() {
      await promote({ namespace, region, force });
      return `The namespace ${namespace} is active in ${region}.`;
    },
  });
}

function Partner({ side: { partner, connected, copying, definitionsOnly } }: { side: Side }) {
  return (
    <span class="row">
      {partner || "removed"}
      {!connected && <Badge tone="bad">out of touch</Badge>}
      {connected && copying && <Badge tone="warning">copying</Badge>}
      {definitionsOnly && <Badge>definitions only</Badge>}
    </span>
  );
}

function Promotion({ side }: { side: Side }) {
  const canDrain = side.role === "passive" && side.connected && !side.copying;
  return side.promotable ? (
    <span class="row">
      <Button disabled={!canDrain} onClick={() => ask(side, false)}>
        Promote
      </Button>
      <Button onClick={() => ask(side, true)}>Force</Button>
    </span>
  ) : null;
}

const COLUMNS: Column<Side>[] = [
  { title: "Namespace", cell: ({ namespace }) => namespace },
  { title: "Region", cell: ({ region }) => region },
  { title: "Role", cell: ({ role }) => <Badge tone={TONES[role]}>{role}</Badge> },
  { title: "Partner", cell: (side) => <Partner side={side} /> },
  { title: "Lag", look: "number", cell: ({ lagMs }) => milliseconds(lagMs) },
  { title: "Messages behind", look: "number", cell: ({ lagMessages }) => count(lagMessages) },
  {
    title: "Events behind",
    look: "number",
    isMinor: true,
    cell: ({ lagEvents }) => count(lagEvents),
  },
  { title: "Drills", cell: (side) => <Promotion side={side} /> },
];

export function Pairs({ regions }: { regions: Region[] }) {
  const sides = sidesIn(regions);
  return sides.length > 0 ? (
    <Card title="Paired namespaces">
      <Table
        label="Paired namespaces"
        columns={COLUMNS}
        rows={sides}
        keyOf={({ namespace, region }) => `${namespace}/${region}`}
      />
    </Card>
  ) : null;
}
