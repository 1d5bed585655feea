// One entity's dead letters: by reason, searched, and dealt with one at a time or all at once.
import { useEffect, useState } from "preact/hooks";
import { fetchLetters, fetchReasons, type ReasonCount, type Selection } from "../../api/letters";
import type { EntityName, Message } from "../../api/messaging";
import { Button, SearchBox } from "../../parts/controls";
import { Heading, Meter } from "../../parts/layout";
import { Empty, Loaded } from "../../parts/states";
import { type Column, Pager, Table } from "../../parts/table";
import { refresh, useLoad } from "../../state/load";
import { addressOf, addressWith, go, useRoute } from "../../state/route";
import { count, countOf } from "../../text/format";
import { MESSAGE_COLUMNS } from "../messaging/message";
import { ExportButton } from "./export";
import { LetterDrawer } from "./letter";
import { askToSettle } from "./settle";

const NO_REASON = "No reason given";
const NONE: ReadonlySet<string> = new Set();

const COLUMNS: Column<Message>[] = [
  MESSAGE_COLUMNS.sequence,
  {
    title: "Reason",
    cell: ({ reason, description }) => (
      <span class="two-lines">
        <span>{reason || NO_REASON}</span>
        <span class="muted">{description}</span>
      </span>
    ),
  },
  MESSAGE_COLUMNS.time,
  MESSAGE_COLUMNS.body,
];

function sumOf(reasons: ReasonCount[]): number {
  return reasons.reduce((sum, each) => sum + each.count, 0);
}

function Reasons({ reasons, current }: { reasons: ReasonCount[]; current?: string }) {
  const total = sumOf(reasons);
  return (
    <nav class="card side" aria-label="Reasons">
      <a
        href={addressWith({ reason: undefined, from: undefined })}
        aria-current={current === undefined}
      >
        <span>All reasons</span>
        <span class="number">{count(total)}</span>
      </a>
      {reasons.map(({ reason, count: share }) => (
        <a
          key={reason}
          href={addressWith({ reason, from: undefined })}
          aria-current={reason === current}
          title={reason}
        >
          <span>{reason || NO_REASON}</span>
          <span class="number">{count(share)}</span>
          <Meter share={share / total} />
        </a>
      ))}
    </nav>
  );
}

function Letters({ name, reasons }: { name: EntityName; reasons: ReasonCount[] }) {
  const { reason, search, from } = useRoute().parameters;
  const load = useLoad(fetchLetters, { ...name, reason, search, from }, { keepsPrevious: true });
  const [ticked, setTicked] = useState(NONE);
  useEffect(() => setTicked(NONE), [reason, search, from]);

  const rows = load.data?.rows ?? [];
  const sequences = rows
    .map(({ sequenceNumber }) => sequenceNumber)
    .filter((each) => ticked.has(each));
  const selection: Selection = sequences.length > 0 ? { sequences } : { reason, search };
  const which = sequences.length > 0 ? count(sequences.length) : "all";
  const total = search
    ? undefined
    : sumOf(reasons.filter((each) => reason === undefined || each.reason === reason));
  const isIdle = load.isLoading || rows.length === 0;
  const ask = (action: "resubmit" | "purge") =>
    askToSettle(action, name, selection, { total, onDone: () => setTicked(NONE) });
  return (
    <div class="card">
      <div class="bar">
        <SearchBox label="Search dead letters" />
        <div class="row">
          <ExportButton name={name} selection={selection} />
          <Button
            icon="trash"
            disabled={isIdle}
            onClick={() => ask("purge")}
          >{`Purge ${which}`}</Button>
          <Button
            icon="resubmit"
            tone="primary"
            disabled={isIdle}
            onClick={() => ask("resubmit")}
          >{`Resubmit ${which}`}</Button>
        </div>
      </div>
      <Loaded load={load}>
        {({ next }) =>
          rows.length > 0 ? (
            <Table
              label="Dead letters"
              columns={COLUMNS}
              rows={rows}
              keyOf={({ sequenceNumber }) => sequenceNumber}
              addressOf={({ sequenceNumber }) => addressWith({ letter: sequenceNumber })}
              ticks={{ keys: ticked, set: setTicked }}
            />
          ) : (
            <Empty icon="search" title={next ? "Nothing on this page" : "Nothing matches"} />
          )
        }
      </Loaded>
      <Pager next={load.data?.next}>
        {total === undefined
          ? `${count(rows.length)} on this page`
          : `${count(rows.length)} of ${countOf(total, "dead letter")}`}
      </Pager>
    </div>
  );
}

export function Workbench({ name }: { name: EntityName }) {
  const { reason, letter } = useRoute().parameters;
  const load = useLoad(fetchReasons, name);
  return (
    <>
      <Heading
        title={name.entity}
        parent={{ title: "Dead letters", address: addressOf("dead-letters") }}
        about={<a href={addressOf("messaging", name)}>See its counts and consumers</a>}
      >
        <Button icon="refresh" onClick={refresh}>
          Refresh
        </Button>
      </Heading>
      <Loaded load={load}>
        {(reasons) =>
          reasons.length > 0 ? (
            <div class="split">
              <Reasons reasons={reasons} current={reason} />
              <Letters name={name} reasons={reasons} />
            </div>
          ) : (
            <div class="card">
              <Empty icon="check" title="No dead letters" />
            </div>
          )
        }
      </Loaded>
      {letter && (
        <LetterDrawer
          key={letter}
          name={name}
          sequence={letter}
          onClose={() => go(addressWith({ letter: undefined }))}
        />
      )}
    </>
  );
}
