// One entity's dead letters: by reason, searched, and dealt with one at a time or all at once.
import { useEffect, useState } from "preact/hooks";
import { fetchLetters, fetchReasons, type ReasonCount, type Selection } from "../../api/letters";
import type { EntityName, Message } from "../../api/messaging";
import { Button, SearchBox } from "../../parts/controls";
import { Heading, Meter } from "../../parts/layout";
import { Empty, Loaded } from "../../parts/states";
import { type Column, Pager, Table } from "../../parts/table";
import { refresh, useLoad } from "../../state/load";
import { addressOf, addressWith, go, replace, useRoute } from "../../state/route";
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
  const filteringBy = (reason?: string) => addressWith({ reason, from: undefined });
  return (
    <>
      <a href={filteringBy(undefined)} aria-current={current === undefined}>
        <span>All reasons</span>
        <span class="number">{count(total)}</span>
      </a>
      {reasons.map(({ reason, count: share }) => (
        <a
          key={reason}
          href={reason === null ? undefined : filteringBy(reason)}
          aria-current={reason === current}
          title={reason ?? undefined}
        >
          <span>{reason === null ? "Other reasons" : reason || NO_REASON}</span>
          <span class="number">{count(share)}</span>
          <Meter share={share / total} />
        </a>
      ))}
    </>
  );
}

/** `total` is how many the filter lets through, once that is known. */
function Letters({ name, total }: { name: EntityName; total?: number }) {
  const { reason, search, from } = useRoute().parameters;
  const load = useLoad(fetchLetters, { ...name, reason, search, from }, { keepsPrevious: true });
  const [ticked, setTicked] = useState(NONE);
  useEffect(() => setTicked(NONE), [reason, search, from]);

  const { rows = [], next, before } = load.data ?? {};
  const sequences = rows
    .map(({ sequenceNumber }) => sequenceNumber)
    .filter((each) => ticked.has(each));
  const selection: Selection =
    sequences.length > 0 ? { sequences } : { filter: { reason, search }, before };
  const which = sequences.length > 0 ? count(sequences.length) : "all";
  const isIdle = load.isLoading || rows.length === 0;
  const isFiltered = [reason, search, from].some((each) => each !== undefined);
  function startOver() {
    setTicked(NONE);
    if (sequences.length === 0) {
      replace(addressWith({ from: undefined }));
    }
  }
  const ask = (action: "resubmit" | "purge") =>
    askToSettle(action, name, selection, { total, onDone: startOver });
  const nothing = isFiltered ? (
    <Empty icon="search" title={next || from ? "Nothing on this page" : "Nothing matches"} />
  ) : (
    <Empty icon="check" title="No dead letters" />
  );
  return (
    <div class="card">
      <div class="bar">
        <SearchBox label="Search dead letters" />
        <div class="row">
          <ExportButton name={name} selection={selection} disabled={isIdle} />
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
        {() =>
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
            nothing
          )
        }
      </Loaded>
      <Pager next={next}>
        {total ? `${count(rows.length)} of ${countOf(total, "dead letter")}` : undefined}
      </Pager>
    </div>
  );
}

export function Workbench({ name }: { name: EntityName }) {
  const { reason, search, letter } = useRoute().parameters;
  const load = useLoad(fetchReasons, { ...name, search }, { keepsPrevious: true });
  const chosen = load.data?.filter((each) => reason === undefined || each.reason === reason);
  const owner = addressOf("messaging", {
    ...name,
    entity: name.entity.replace(/\/\$Transfer\/.*/i, ""),
  });
  return (
    <>
      <Heading
        title={name.entity}
        parent={{ title: "Dead letters", address: addressOf("dead-letters") }}
        about={<a href={owner}>Counts and waiting messages</a>}
      >
        <Button icon="refresh" onClick={refresh}>
          Refresh
        </Button>
      </Heading>
      <div class="split">
        <nav class="card side" aria-label="Reasons">
          <Loaded load={load}>{(reasons) => <Reasons reasons={reasons} current={reason} />}</Loaded>
        </nav>
        <Letters name={name} total={chosen && !load.isLoading ? sumOf(chosen) : undefined} />
      </div>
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
