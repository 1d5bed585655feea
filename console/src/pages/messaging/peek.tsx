// The messages that wait in an entity, or the events in a partition. Looking takes no locks.
import { PAGE_SIZE } from "../../api/client";
import {
  type Entity,
  fetchLag,
  fetchMessage,
  type Message,
  nameOf,
  peek,
  type Place,
} from "../../api/messaging";
import { Button, Form } from "../../parts/controls";
import { Dialog } from "../../parts/dialog";
import { Badge, Card } from "../../parts/layout";
import { Empty, Loaded } from "../../parts/states";
import { type Column, Pager, summaryOf, Table } from "../../parts/table";
import { LIVE, refresh, useLoad } from "../../state/load";
import { addressWith, go, useRoute } from "../../state/route";

import { MESSAGE_COLUMNS, MessageContent, MessageFacts } from "./message";

const { sequence, id, time, body } = MESSAGE_COLUMNS;
const EVENT_COLUMNS: Column<Message>[] = [
  sequence,
  time,
  { title: "Partition key", isMinor: true, cell: ({ partitionKey }) => partitionKey },
  body,
];
const QUEUE_COLUMNS: Column<Message>[] = [
  sequence,
  id,
  time,
  {
    title: "State",
    cell: ({ state }) => <Badge tone={state === "active" ? undefined : "accent"}>{state}</Badge>,
  },
  {
    title: "Deliveries",
    isMinor: true,
    look: "number",
    cell: ({ deliveryCount }) => deliveryCount,
  },
  body,
];

/** Lag is where a partition's end is told. */
function NewestButton({
  entity: { namespace, path },
  partition,
}: {
  entity: Entity;
  partition: string;
}) {
  const { data: lags } = useLoad(fetchLag, { namespace, hub: path }, LIVE);
  const last = lags?.find((lag) => lag.partition === partition)?.lastSequenceNumber ?? 0;
  return (
    <Button
      disabled={last < PAGE_SIZE}
      onClick={() => go(addressWith({ from: last + 1 - PAGE_SIZE }))}
    >
      Newest
    </Button>
  );
}

function Position({ entity }: { entity: Entity }) {
  const partitions = entity.kind === "hub" ? entity.partitions : 0;
  const { partition = "0", from } = useRoute().parameters;
  return (
    <Form class="row" onSubmit={(values) => go(addressWith({ from: values.from }))}>
      {partitions > 0 && (
        <select
          aria-label="Partition"
          value={partition}
          onChange={(event) =>
            go(addressWith({ partition: event.currentTarget.value, from: undefined }))
          }
        >
          {Array.from({ length: partitions }, (_, number) => (
            <option key={number} value={number}>
              Partition {number}
            </option>
          ))}
        </select>
      )}
      <input
        key={from}
        name="from"
        type="number"
        min={0}
        aria-label="From sequence number"
        placeholder="From sequence"
        defaultValue={from}
      />
      {partitions > 0 && <NewestButton entity={entity} partition={partition} />}
      <Button icon="refresh" isIconOnly onClick={refresh}>
        Refresh
      </Button>
    </Form>
  );
}

function MessageDrawer({
  title,
  question,
}: {
  title: string;
  question: Place & { sequence: string };
}) {
  const load = useLoad(fetchMessage, question);
  return (
    <Dialog look="drawer" title={title} onClose={() => go(addressWith({ message: undefined }))}>
      <Loaded load={load}>
        {(message) => (
          <div class="body">
            <MessageFacts message={message} />
            <MessageContent message={message} />
          </div>
        )}
      </Loaded>
    </Dialog>
  );
}

export function Peek({ entity }: { entity: Entity }) {
  const { partition = "0", from, message: opened } = useRoute().parameters;
  const isHub = entity.kind === "hub";
  const [title, noun] = isHub ? ["Events", "event"] : ["Messages", "message"];
  const place = { ...nameOf(entity), partition: isHub ? partition : undefined };
  const load = useLoad(peek, { ...place, from }, { keepsPrevious: true });
  return (
    <Card title={title} tools={<Position entity={entity} />}>
      <Loaded load={load}>
        {({ rows }) =>
          rows.length > 0 ? (
            <Table
              label={title}
              columns={isHub ? EVENT_COLUMNS : QUEUE_COLUMNS}
              rows={rows}
              keyOf={({ sequenceNumber }) => sequenceNumber}
              addressOf={({ sequenceNumber }) => addressWith({ message: sequenceNumber })}
            />
          ) : (
            <Empty icon="messaging" title={`No ${noun}s${from ? " from here on" : ""}`} />
          )
        }
      </Loaded>
      <Pager next={load.data?.next}>{summaryOf(load.data?.rows, noun)}</Pager>
      {opened && (
        <MessageDrawer
          title={`${isHub ? "Event" : "Message"} ${opened}`}
          question={{ ...place, sequence: opened }}
        />
      )}
    </Card>
  );
}
