// The query editor, and a page of results with its charge.
import { useEffect, useState } from "preact/hooks";
import {
  addressOfItem,
  type Container,
  ownMembersOf,
  type Results,
  runQuery,
} from "../../api/documents";
import { Code, Editor } from "../../parts/code";
import { Button, Form, Tabs } from "../../parts/controls";
import { Badge, Card } from "../../parts/layout";
import { Empty, Loaded } from "../../parts/states";
import { type Column, Pager, summaryOf, Table } from "../../parts/table";
import { refresh, useLoad } from "../../state/load";
import { addressWith, go, useRoute } from "../../state/route";
import { milliseconds, preview, requestUnits } from "../../text/format";
import { indent, type Json } from "../../text/json";

const ALL_ITEMS = "SELECT * FROM c";
const MAX_COLUMNS = 24;

interface Row {
  value: Json;
  members: Map<string, Json>;
  address?: string;
}

function Value({ of }: { of?: Json }) {
  return of ? <span class={`value-${of.type}`}>{preview(of.plain)}</span> : null;
}

function columnsOf(rows: Row[]): Column<Row>[] {
  if (rows.some(({ value }) => value.type !== "object")) {
    return [{ title: "Value", look: "wide", cell: ({ value }) => <Value of={value} /> }];
  }
  const names = new Set(rows.flatMap(({ members }) => [...members.keys()]));
  const idFirst = names.delete("id") ? ["id", ...names] : [...names];
  return idFirst.slice(0, MAX_COLUMNS).map((title) => ({
    title,
    look: rows.every(({ members }) => (members.get(title)?.type ?? "number") === "number")
      ? "number"
      : undefined,
    cell: ({ members }) => <Value of={members.get(title)} />,
  }));
}

function Rows({ results, container }: { results: Results; container: Container }) {
  const { view } = useRoute().parameters;
  if (results.rows.length === 0) {
    return results.next ? (
      <Empty icon="search" title="Nothing on this page">
        The query has not reached the end. There may be more on the next.
      </Empty>
    ) : (
      <Empty icon="search" title="No results" />
    );
  }
  if (view === "json") {
    return (
      <Code language="json" text={indent(`[${results.rows.map(({ text }) => text).join()}]`)} />
    );
  }
  const rows = results.rows.map((value): Row => {
    const item = addressOfItem(value, container);
    const { database, container: name } = container;
    return {
      value,
      members: item ? new Map(ownMembersOf(value)) : value.members,
      address: item && addressWith({ database, container: name, item: item.self, key: item.key }),
    };
  });
  return (
    <Table
      label="Results"
      columns={columnsOf(rows)}
      rows={rows}
      keyOf={(_, index) => String(index)}
      addressOf={({ address }) => address}
    />
  );
}

export function Query({ container }: { container: Container }) {
  const { query = ALL_ITEMS, from, view } = useRoute().parameters;
  const [draft, setDraft] = useState(query);
  const load = useLoad(runQuery, { self: container.self, query, from }, { keepsPrevious: true });
  const results = load.error ? undefined : load.data;
  useEffect(() => setDraft(query), [query]);
  function run() {
    if (draft === query && from === undefined) {
      refresh();
    }
    go(
      addressWith({
        database: container.database,
        container: container.container,
        query: draft,
        from: undefined,
      }),
    );
  }
  const views = [
    { label: "Table", address: addressWith({ view: undefined }), isCurrent: view !== "json" },
    { label: "JSON", address: addressWith({ view: "json" }), isCurrent: view === "json" },
  ];
  return (
    <>
      <Card
        title={`${container.database} / ${container.container}`}
        tools={
          container.keyPaths.length > 0 && (
            <span class="muted">
              Partition key <code>{container.keyPaths.join(", ")}</code>
            </span>
          )
        }
      >
        <Form class="query" onSubmit={run}>
          <Editor label="Query" language="sql" text={draft} onInput={setDraft} isSearch />
          <Button icon="play" tone="primary" isBusy={load.isLoading}>
            Run
          </Button>
        </Form>
      </Card>
      <Card
        title="Results"
        tools={
          <>
            {results && <Badge tone="accent">{requestUnits(results.charge)}</Badge>}
            {results && <Badge>{milliseconds(results.elapsedMs)}</Badge>}
            <Tabs label="View" choices={views} />
          </>
        }
      >
        <Loaded load={{ ...load, data: results }}>
          {(page) => <Rows results={page} container={container} />}
        </Loaded>
        <Pager next={results?.next}>{summaryOf(results?.rows, "row")}</Pager>
      </Card>
    </>
  );
}
