// Tables, whose rows can be links, and moving between their pages.
import type { ComponentChildren, TargetedKeyboardEvent, TargetedMouseEvent } from "preact";
import { useRef } from "preact/hooks";
import { addressWith, go, useRoute } from "../state/route";
import { countOf } from "../text/format";
import { Button } from "./controls";
import { Icon } from "./icon";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** "wide" takes the room that is left, and is cut short to fit. */
  look?: "number" | "code" | "wide" | "wide code" | "wraps";
  /** A narrow window leaves it out. */
  isMinor?: boolean;
  /** Makes the title a link to this address. */
  sorting?: { address: string; order?: "ascending" | "descending" };
}

/** The keys of the rows that are ticked. */
export interface Ticks {
  keys: ReadonlySet<string>;
  set: (keys: ReadonlySet<string>) => void;
}

interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  keyOf: (row: Row, index: number) => string;
  /** Makes a row's first cell a link, and a click anywhere on the row follow it. */
  addressOf?: (row: Row) => string | undefined;
  ticks?: Ticks;
}

function moveBetweenRows(event: TargetedKeyboardEvent<HTMLElement>) {
  const row = (event.target as Element).closest("tr");
  const moves: Partial<Record<string, Element | null>> = {
    ArrowDown: row?.nextElementSibling,
    ArrowUp: row?.previousElementSibling,
    Home: event.currentTarget.firstElementChild,
    End: event.currentTarget.lastElementChild,
  };
  const link = moves[event.key]?.querySelector("a");
  if (link) {
    event.preventDefault();
    link.focus();
  } else if (event.key === "x" && !event.ctrlKey && !event.metaKey) {
    row?.querySelector("input")?.click();
  }
}

function followRow(event: TargetedMouseEvent<HTMLTableRowElement>) {
  const isOnControl = (event.target as Element).closest("a, button, .tick");
  const link = event.currentTarget.querySelector("a");
  if (!isOnControl && getSelection()?.type !== "Range") {
    link?.focus();
    link?.click();
  }
}

function Tick({ label, keys, ticks }: { label: string; keys: string[]; ticks: Ticks }) {
  const ticked = keys.filter((key) => ticks.keys.has(key)).length;
  const isAll = ticked === keys.length;
  function toggle() {
    const others = [...ticks.keys].filter((key) => !keys.includes(key));
    ticks.set(new Set(isAll ? others : [...others, ...keys]));
  }
  return (
    <label class="tick">
      <input
        type="checkbox"
        aria-label={label}
        checked={isAll}
        indeterminate={ticked > 0 && !isAll}
        onChange={toggle}
      />
    </label>
  );
}

function Title<Row>({ column: { title, look, isMinor, sorting } }: { column: Column<Row> }) {
  return (
    <th scope="col" class={look} data-minor={isMinor || undefined} aria-sort={sorting?.order}>
      {sorting ? (
        <a href={sorting.address}>
          {title}
          {sorting.order && <Icon name={sorting.order === "ascending" ? "up" : "down"} />}
        </a>
      ) : (
        title
      )}
    </th>
  );
}

export function Table<Row>({ label, columns, rows, keyOf, addressOf, ticks }: TableProps<Row>) {
  function drawRow(row: Row, index: number) {
    const key = keyOf(row, index);
    const address = addressOf?.(row);
    return (
      <tr key={key} class={address && "opens"} onClick={address ? followRow : undefined}>
        {ticks && (
          <td class="ticks">
            <Tick label={`Select ${key}`} keys={[key]} ticks={ticks} />
          </td>
        )}
        {columns.map(({ look, isMinor, cell }, place) => (
          <td key={place} class={look} data-minor={isMinor || undefined}>
            {address && place === 0 ? <a href={address}>{cell(row)}</a> : cell(row)}
          </td>
        ))}
      </tr>
    );
  }
  return (
    <div class="scrolls">
      <table aria-label={label}>
        <thead>
          <tr>
            {ticks && (
              <th class="ticks">
                <Tick label="Select this page" keys={rows.map(keyOf)} ticks={ticks} />
              </th>
            )}
            {columns.map((column, place) => (
              <Title key={place} column={column} />
            ))}
          </tr>
        </thead>
        <tbody onKeyDown={moveBetweenRows}>{rows.map(drawRow)}</tbody>
      </table>
    </div>
  );
}

/** "50 rows", or nothing where an empty state has said it all. */
export function summaryOf(rows: unknown[] | undefined, noun: string): string | undefined {
  return rows?.length ? countOf(rows.length, noun) : undefined;
}

interface PagerProps {
  next?: string;
  /** For a list that knows it, with "" for its start. Others go back the way that they came. */
  previous?: string;
  children?: ComponentChildren;
}

/** Keeps the address's parameter `from`. */
export function Pager({ next, previous, children }: PagerProps) {
  const { from } = useRoute().parameters;
  const cameFrom = useRef(new Map<string | undefined, string | undefined>()).current;
  const footer = useRef<HTMLElement>(null);
  const back = previous ?? cameFrom.get(from);
  const knowsBack = from === undefined || previous !== undefined || cameFrom.has(from);
  function turnTo(position?: string) {
    go(addressWith({ from: position || undefined }));
    footer.current?.parentElement?.scrollIntoView({ block: "start" });
  }
  function forward() {
    // They are the same while the next page is on its way.
    if (next !== from) {
      cameFrom.set(next, from);
      turnTo(next);
    }
  }
  return (
    <footer ref={footer} class="bar pager">
      <span class="muted row">{children}</span>
      {(from !== undefined || next !== undefined) && (
        <div class="row">
          <Button icon="left" disabled={from === undefined} onClick={() => turnTo(back)}>
            {knowsBack ? "Previous" : "First"}
          </Button>
          <Button icon="right" disabled={next === undefined} onClick={forward}>
            Next
          </Button>
        </div>
      )}
    </footer>
  );
}
