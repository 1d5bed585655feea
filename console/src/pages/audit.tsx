// What operators have done, newest first.
import { type AuditEntry, fetchAudit } from "../api/monitor";
import { Badge, Heading, Time, type Tone } from "../parts/layout";
import { Empty, Loaded } from "../parts/states";
import { type Column, Pager, summaryOf, Table } from "../parts/table";
import { LIVE, useLoad } from "../state/load";
import { useRoute } from "../state/route";

const TONES: Partial<Record<string, Tone>> = { done: "good", failed: "bad", unknown: "warning" };

const COLUMNS: Column<AuditEntry>[] = [
  { title: "Time", cell: ({ time }) => <Time iso={time} /> },
  { title: "Actor", isMinor: true, cell: ({ actor }) => actor },
  { title: "Action", cell: ({ action }) => <strong>{action}</strong> },
  { title: "Target", look: "wraps", cell: ({ target }) => <code>{target}</code> },
  { title: "Outcome", cell: ({ outcome }) => <Badge tone={TONES[outcome]}>{outcome}</Badge> },
  { title: "Detail", look: "wraps", cell: ({ detail }) => detail },
];

export function AuditPage() {
  const { from } = useRoute().parameters;
  const load = useLoad(fetchAudit, { from }, { ...LIVE, keepsPrevious: true });
  return (
    <>
      <Heading
        title="Audit log"
        about="What operators have done, through the console or the commands."
      />
      <div class="card">
        <Loaded load={load}>
          {({ rows }) =>
            rows.length > 0 ? (
              <Table
                label="Audit log"
                columns={COLUMNS}
                rows={rows}
                keyOf={({ number }) => String(number)}
              />
            ) : (
              <Empty icon="audit" title="Nothing has been done yet" />
            )
          }
        </Loaded>
        <Pager next={load.data?.next}>{summaryOf(load.data?.rows, "action")}</Pager>
      </div>
    </>
  );
}
