// A table of entities, which is searched, sorted and paged here so that thousands stay quick.
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { PAGE_SIZE } from "../../api/client";
import type { Entity, Kind } from "../../api/messaging";
import { Badge } from "../../parts/layout";
import { Empty } from "../../parts/states";
import { type Column, Pager, Table } from "../../parts/table";
import { addressWith, useRoute } from "../../state/route";
import { bytes, count, NOTHING, seconds } from "../../text/format";

export const KIND_NAMES: Record<Kind, string> = {
  queue: "Queue",
  topic: "Topic",
  subscription: "Subscription",
  hub: "Hub",
  consumerGroup: "Consumer group",
};

type Figure = "active" | "scheduled" | "deadLetters" | "oldestSeconds" | "sizeBytes";

const FIGURES: Record<
  Figure,
  { title: string; show: (value: number) => ComponentChildren; of: Kind[] }
> = {
  active: { title: "Active", show: count, of: ["queue", "subscription"] },
  scheduled: { title: "Scheduled", show: count, of: ["queue", "topic"] },
  deadLetters: {
    title: "Dead letters",
    show: (value) => (value > 0 ? <Badge tone="bad">{count(value)}</Badge> : "0"),
    of: ["queue", "subscription", "consumerGroup"],
  },
  oldestSeconds: { title: "Oldest", show: seconds, of: ["queue", "subscription"] },
  sizeBytes: { title: "Size", show: bytes, of: ["queue", "topic", "subscription"] },
};
const FIGURE_NAMES = Object.keys(FIGURES) as Figure[];

function figureOf(entity: Entity, name: Figure): ComponentChildren {
  const { show, of } = FIGURES[name];
  return of.includes(entity.kind) ? show(entity[name] ?? 0) : undefined;
}

/** Those that its kind has, by their titles. */
export function figuresOf(entity: Entity): Record<string, ComponentChildren> {
  return Object.fromEntries(
    FIGURE_NAMES.map((name) => [FIGURES[name].title, figureOf(entity, name)]),
  );
}

export function Traits({ entity: { status, requiresSession } }: { entity: Entity }) {
  return (
    <>
      {status.toLowerCase() !== "active" && <Badge tone="warning">{status}</Badge>}
      {requiresSession && <Badge>sessions</Badge>}
    </>
  );
}

const collator = new Intl.Collator("en", { numeric: true });

function arrange(entities: Entity[], search: string, figure?: Figure): Entity[] {
  const wanted = search.toLowerCase();
  return entities
    .filter(({ path }) => path.toLowerCase().includes(wanted))
    .sort(
      (a, b) =>
        (figure ? (b[figure] ?? 0) - (a[figure] ?? 0) : 0) || collator.compare(a.path, b.path),
    );
}

function columnsFor(entities: Entity[], sortedBy?: Figure): Column<Entity>[] {
  const sortingBy = (sort: string) => addressWith({ sort, from: undefined });
  const kinds = new Set(entities.map(({ kind }) => kind));
  const hasNamespaces = entities.some(({ namespace }) => namespace !== entities[0]?.namespace);
  return [
    {
      title: "Name",
      look: "wraps",
      cell: ({ path }) => path,
      sorting: { address: sortingBy("name"), order: sortedBy ? undefined : "ascending" },
    },
    ...(hasNamespaces ? [{ title: "Namespace", cell: ({ namespace }: Entity) => namespace }] : []),
    {
      title: "Kind",
      isMinor: true,
      cell: (entity) => (
        <span class="row muted">
          {KIND_NAMES[entity.kind]}
          <Traits entity={entity} />
        </span>
      ),
    },
    ...FIGURE_NAMES.filter((name) => FIGURES[name].of.some((kind) => kinds.has(kind))).map(
      (name): Column<Entity> => ({
        title: FIGURES[name].title,
        look: "number",
        isMinor: name !== "active" && name !== "deadLetters",
        cell: (entity) => figureOf(entity, name) ?? <span class="muted">{NOTHING}</span>,
        sorting: { address: sortingBy(name), order: name === sortedBy ? "descending" : undefined },
      }),
    ),
  ];
}

interface EntityListProps {
  entities: Entity[];
  addressOf: (entity: Entity) => string;
  sortsBy?: Figure;
}

export function EntityList({ entities, addressOf, sortsBy }: EntityListProps) {
  const { search = "", sort = sortsBy, from } = useRoute().parameters;
  const figure = FIGURE_NAMES.find((name) => name === sort);
  const all = useMemo(() => arrange(entities, search, figure), [entities, search, figure]);
  if (all.length === 0) {
    return <Empty icon="search" title="Nothing matches" />;
  }
  const asked = Number(from);
  const first = asked > 0 && asked < all.length ? asked : 0;
  const end = Math.min(first + PAGE_SIZE, all.length);
  return (
    <>
      <Table
        label="Entities"
        columns={columnsFor(entities, figure)}
        rows={all.slice(first, end)}
        keyOf={({ namespace, path }) => `${namespace}/${path}`}
        addressOf={addressOf}
      />
      <Pager
        next={end < all.length ? String(end) : undefined}
        previous={first > PAGE_SIZE ? String(first - PAGE_SIZE) : ""}
      >
        {count(first + 1)}–{count(end)} of {count(all.length)}
      </Pager>
    </>
  );
}
