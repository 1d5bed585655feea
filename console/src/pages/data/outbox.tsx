// A container's outbox, if it has one: what waits, and the records that could not be delivered.
import type { ContainerName } from "../../api/documents";
import { fetchOutbox, type ParkedRecord, resumeOutbox, settleParked } from "../../api/outbox";
import { Button } from "../../parts/controls";
import { confirm } from "../../parts/dialog";
import { Badge, Card, Time } from "../../parts/layout";
import { Problem } from "../../parts/states";
import { type Column, Table } from "../../parts/table";
import { LIVE, useLoad } from "../../state/load";
import { count, preview, seconds } from "../../text/format";

const SETTLEMENTS = {
  retry: {
    title: "Retry this record?",
    text: "It is relayed after those that are waiting now.",
    verb: "Retry",
    done: "The record will be relayed again.",
  },
  discard: {
    title: "Discard this record?",
    text: "Its message will never be sent. This cannot be undone.",
    verb: "Discard",
    isDestructive: true,
    done: "The record has been discarded.",
  },
};

function columnsFor(name: ContainerName): Column<ParkedRecord>[] {
  function ask(action: keyof typeof SETTLEMENTS, record: string) {
    const { done, ...question } = SETTLEMENTS[action];
    confirm({ ...question, change: () => settleParked(name, record, action).then(() => done) });
  }
  return [
    { title: "Parked", isMinor: true, cell: ({ parked }) => <Time iso={parked} /> },
    { title: "Reason", look: "wraps", cell: ({ reason }) => reason },
    { title: "Message", isMinor: true, look: "wide code", cell: ({ message }) => preview(message) },
    {
      title: "Actions",
      cell: ({ record }) => (
        <span class="row">
          <Button onClick={() => ask("discard", record)}>Discard</Button>
          <Button onClick={() => ask("retry", record)}>Retry</Button>
        </span>
      ),
    },
  ];
}

function askToResume(name: ContainerName) {
  confirm({
    title: "Resume this outbox?",
    text: "Its waiting records are relayed, in every region.",
    verb: "Resume",
    change: () => resumeOutbox(name).then(() => "The outbox has been resumed."),
  });
}

export function Outbox({ database, container }: ContainerName) {
  const name = { database, container };
  const { data: outbox, error } = useLoad(fetchOutbox, name, LIVE);
  if (!outbox || (!outbox.enabled && !outbox.paused && outbox.waiting + outbox.parked === 0)) {
    return null;
  }
  const { enabled, paused, to, waiting, oldestSeconds, parked, firstParked } = outbox;
  const summary = (
    <>
      <span class="muted">{enabled ? `To ${to.join(", ")}` : "Disabled"}</span>
      <Badge>
        {count(waiting)} waiting{oldestSeconds > 0 && `, for up to ${seconds(oldestSeconds)}`}
      </Badge>
      {parked > 0 && <Badge tone="bad">{count(parked)} parked</Badge>}
      {paused && <Badge tone="warning">Paused</Badge>}
      {paused && <Button onClick={() => askToResume(name)}>Resume</Button>}
    </>
  );
  return (
    <Card title="Outbox" tools={summary}>
      <Problem error={error} />
      {firstParked.length > 0 && (
        <Table
          label="Parked records"
          columns={columnsFor(name)}
          rows={firstParked}
          keyOf={({ record }) => record}
        />
      )}
    </Card>
  );
}
