// Numbers and times, for people.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const calendar = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" });

export const SECOND_MS = 1000;
export const NOTHING = "–";

const PREVIEW_LENGTH = 200;

type Unit = readonly [size: number, name: string];

const KB = 1024;
const BYTE_UNITS: Unit[] = [
  [KB ** 4, "TB"],
  [KB ** 3, "GB"],
  [KB ** 2, "MB"],
  [KB, "KB"],
  [1, "B"],
];
const TIME_UNITS: Unit[] = [
  [86_400_000, "d"],
  [3_600_000, "h"],
  [60_000, "min"],
  [SECOND_MS, "s"],
  [1, "ms"],
];

function inUnits(value: number, largestFirst: Unit[]): string {
  const [size, name] = largestFirst.find(([each]) => value >= each || each === 1) as Unit;
  const scaled = value / size;
  return `${scaled < 10 ? Number(scaled.toPrecision(2)) : whole.format(scaled)} ${name}`;
}

export function count(value: number): string {
  return whole.format(value);
}

/** "1 item", "1,200 items" */
export function countOf(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function compact(value: number): string {
  return short.format(value);
}

export function bytes(value: number): string {
  return inUnits(value, BYTE_UNITS);
}

export function milliseconds(value: number): string {
  return inUnits(value, TIME_UNITS);
}

export function seconds(value: number | null | undefined): string {
  return value ? milliseconds(value * SECOND_MS) : NOTHING;
}

export function percent(value: number): string {
  return `${Number(value.toFixed(value < 10 ? 2 : 0))}%`;
}

export function timeOfDay(date: Date): string {
  return clock.format(date);
}

/** In the browser's time zone, with the day unless that is today. */
export function moment(date: Date): string {
  const isToday = date.toDateString() === new Date().toDateString();
  return (isToday ? clock : calendar).format(date);
}

/** The server's messages begin in lower case and have no full stop. */
export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");
}

export function requestUnits(charge: number): string {
  return `${charge.toFixed(2)} RU`;
}

/** As much of a text as a table's cell could show. */
export function preview(text: string): string {
  return text.length > PREVIEW_LENGTH ? `${text.slice(0, PREVIEW_LENGTH)}…` : text;
}

/** "dead letters" for "deadLetters" */
export function inWords(name: string): string {
  return name.replace(/\B[A-Z]/g, " $&").toLowerCase();
}

/** "line 2, column 7" */
export function placeIn(text: string, offset: number): string {
  const lines = text.slice(0, offset).split("\n");
  return `line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
}
