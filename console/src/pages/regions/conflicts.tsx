// The writes that lost to a concurrent one, for one container at a time.
import { type Container, contentOf, fetchDatabases, findItem, keyOf } from "../../api/documents";
import { type Conflict, fetchConflicts, settleConflict } from "../../api/regions";
import { Code } from "../../parts/code";
import { Button } from "../../parts/controls";
import { confirm, Dialog } from "../../parts/dialog";
import { Card, Facts, Time } from "../../parts/layout";
import { Empty, Loaded } from "../../parts/states";
import { type Column, Pager, summaryOf, Table } from "../../parts/table";
import { useLoad } from "../../state/load";
import { addressOf, addressWith, go, useRoute } from "../../state/route";
import { indent } from "../../text/json";

const CAUSES = { write: "Another write", delete: "A delete", uniqueKey: "A unique key" };

const COLUMNS: Column<Conflict>[] = [
  { title: "Item", cell: ({ id }) => id },
  { title: "Lost to", cell: ({ cause }) => CAUSES[cause] },
  { title: "Written in", cell: ({ region }) => region },
  { title: "Written", cell: ({ written }) => <Time iso={written} /> },
  { title: "Losing version", look: "wide code", cell: ({ item }) => contentOf(item) },
];

const SETTLEMENTS = {
  restore: {
    title: "Restore the losing version?",
    text: "It is written again, and replaces the present version in every region.",
    verb: "Restore",
    done: "The losing version has been restored.",
  },
  dismiss: {
    title: "Dismiss this conflict?",
    text: "The losing version is forgotten in every region. This cannot be undone.",
    verb: "Dismiss",
    done: "The conflict has been dismissed.",
  },
};

function Comparison({ place, conflict }: { place: Container; conflict: Conflict }) {
  const { database, container, self } = place;
  const winner = useLoad(findItem, { self, id: conflict.id, key: keyOf(conflict.item, place) });
  const close = () => go(addressWith({ conflict: undefined }));
  function ask(action: keyof typeof SETTLEMENTS) {
    const { done, ...question } = SETTLEMENTS[action];
    const change = () =>
      settleConflict({ database, container }, conflict.conflict, action).then(() => done);
    confirm({ ...question, isDestructive: true, change, onDone: close });
  }
  return (
    <Dialog look="drawer" title={`Conflict on ${conflict.id}`} onClose={close}>
      <div class="body">
        <Facts
          of={{
            "Lost to": CAUSES[conflict.cause],
            "Written in": conflict.region,
            Written: <Time iso={conflict.written} />,
          }}
        />
        <h3>Losing version</h3>
        <Code language="json" text={indent(contentOf(conflict.item))} />
        <h3>Present version</h3>
        <Loaded load={winner}>
          {([item]) =>
            item ? (
              <Code language="json" text={indent(contentOf(item))} />
            ) : (
              <p class="muted">There is none.</p>
            )
          }
        </Loaded>
      </div>
      <footer class="bar">
        <Button onClick={() => ask("dismiss")}>Dismiss</Button>
        <Button tone="primary" onClick={() => ask("restore")}>
          Restore
        </Button>
      </footer>
    </Dialog>
  );
}

function ConflictList({ place }: { place: Container }) {
  const { from, conflict: opened } = useRoute().parameters;
  const { database, container } = place;
  const load = useLoad(fetchConflicts, { database, container, from }, { everyMs: 10_000 });
  const shown = load.data?.rows.find(({ conflict }) => conflict === opened);
  return (
    <>
      <Loaded load={load}>
        {({ rows }) =>
          rows.length > 0 ? (
            <Table
              label="Conflicts"
              columns={COLUMNS}
              rows={rows}
              keyOf={({ conflict }) => conflict}
              addressOf={({ conflict }) => addressWith({ conflict })}
            />
          ) : (
            <Empty icon="check" title="No conflicts">
              When two regions change an item at once, the version that loses is kept here.
            </Empty>
          )
        }
      </Loaded>
      <Pager next={load.data?.next}>{summaryOf(load.data?.rows, "conflict")}</Pager>
      {shown && <Comparison place={place} conflict={shown} />}
    </>
  );
}

export function Conflicts() {
  const { parameters } = useRoute();
  const load = useLoad(fetchDatabases, {});
  const containers = load.data?.flatMap((database) => database.containers) ?? [];
  const place =
    containers.find(
      ({ database, container }) =>
        database === parameters.database && container === parameters.container,
    ) ?? containers[0];
  function choose(index: number) {
    go(
      addressOf("regions", {
        database: containers[index]?.database,
        container: containers[index]?.container,
      }),
    );
  }
  const chooser = place && (
    <select
      aria-label="Container"
      value={place.self}
      onChange={(event) => choose(event.currentTarget.selectedIndex)}
    >
      {containers.map(({ self, database, container }) => (
        <option key={self} value={self}>
          {database}/{container}
        </option>
      ))}
    </select>
  );
  return (
    <Card title="Conflicts" tools={chooser}>
      <Loaded load={load}>
        {() =>
          place ? (
            <ConflictList key={place.self} place={place} />
          ) : (
            <Empty icon="data" title="No containers yet" />
          )
        }
      </Loaded>
    </Card>
  );
}
