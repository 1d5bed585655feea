// How far a hub's consumer groups are behind, in each partition.
import { type Entity, fetchLag, type Lag, splitPath } from "../../api/messaging";
import { Badge, Card, Meter } from "../../parts/layout";
import { Empty, Loaded } from "../../parts/states";
import { type Column, Table } from "../../parts/table";
import { LIVE, useLoad } from "../../state/load";
import { addressOf } from "../../state/route";
import { count, NOTHING, seconds } from "../../text/format";

interface Row {
  name: string;
  events: number;
  seconds: number;
  partitions: Lag[];
}

function rowsBy(field: "consumerGroup" | "partition", lags: Lag[]): Row[] {
  const rows = new Map<string, Row>();
  for (const lag of lags) {
    const row = rows.get(lag[field]) ?? { name: lag[field], events: 0, seconds: 0, partitions: [] };
    row.events += lag.events;
    row.seconds = Math.max(row.seconds, lag.seconds);
    row.partitions.push(lag);
    rows.set(row.name, row);
  }
  return [...rows.values()];
}

function Owners({ partitions }: Row) {
  const owners = new Set(partitions.flatMap(({ owner }) => owner ?? []));
  const warning = partitions.find((lag) => lag.warning)?.warning;
  return (
    <span class="row">
      {owners.size > 0 ? <code>{[...owners].join(", ")}</code> : <span class="muted">Nobody</span>}
      {warning && <Badge tone="warning">{warning}</Badge>}
    </span>
  );
}

function columnsFor(isHub: boolean, rows: Row[]): Column<Row>[] {
  const most = Math.max(1, ...rows.map(({ events }) => events));
  const positions: Column<Row>[] = [
    {
      title: "Last event",
      isMinor: true,
      look: "number",
      cell: ({ partitions: [lag] }) =>
        lag && lag.lastSequenceNumber >= 0 ? lag.lastSequenceNumber : NOTHING,
    },
    {
      title: "Checkpoint",
      look: "number",
      cell: ({ partitions: [lag] }) => lag?.checkpoint ?? NOTHING,
    },
  ];
  return [
    { title: isHub ? "Consumer group" : "Partition", cell: ({ name }) => name },
    ...(isHub ? [] : positions),
    {
      title: "Events behind",
      look: "number",
      cell: ({ events }) => (
        <span class="row">
          <Meter share={events / most} />
          <span class="tally">{count(events)}</span>
        </span>
      ),
    },
    { title: "Time behind", look: "number", cell: (row) => seconds(row.seconds) },
    { title: "Read by", isMinor: true, cell: (row) => <Owners {...row} /> },
  ];
}

export function ConsumerLag({ entity }: { entity: Entity }) {
  const { namespace, path } = entity;
  const { parent, name } = splitPath(entity);
  const isHub = parent === undefined;
  const load = useLoad(fetchLag, { namespace, hub: parent ?? path, group: parent && name }, LIVE);
  const addressOfGroup = (row: Row) =>
    addressOf("messaging", { namespace, entity: `${path}/ConsumerGroups/${row.name}` });
  return (
    <Card title="Consumer lag">
      <Loaded load={load}>
        {(lags) => {
          const rows = rowsBy(isHub ? "consumerGroup" : "partition", lags);
          return rows.length > 0 ? (
            <Table
              label="Consumer lag"
              columns={columnsFor(isHub, rows)}
              rows={rows}
              keyOf={(row) => row.name}
              addressOf={isHub ? addressOfGroup : undefined}
            />
          ) : (
            <Empty icon="messaging" title="No consumer groups" />
          );
        }}
      </Loaded>
    </Card>
  );
}
