// A live chart of some measures. Its figures are the newest, or those under the pointer.
import { useEffect, useId, useMemo, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import type { Measure, Point } from "../api/monitor";
import { useCell } from "../state/cell";
import { theme } from "../state/theme";
import { NOTHING, SECOND_MS, timeOfDay } from "../text/format";

export interface Line {
  label: string;
  measure: Measure;
  colour: "teal" | "violet" | "amber" | "red";
}

export interface ChartPlan {
  title: string;
  lines: Line[];
  format: (value: number) => string;
  /** The steps that the axis may take, if not uPlot's own. */
  steps?: number[];
}

const HEIGHT = 164;
const HALF_LABEL_WIDTH = 22;
const HEADROOM = 1.15;
const SHORTEST_SPAN_SECONDS = 60;
const FILL_OPACITY = "1c";

/** Empty where the right edge would cut it. */
function labelFor(plot: uPlot, time: number): string {
  const room = plot.bbox.width / devicePixelRatio - plot.valToPos(time, "x");
  return room < HALF_LABEL_WIDTH ? "" : timeOfDay(new Date(time * SECOND_MS));
}

function optionsFor({ lines, format, steps }: ChartPlan, element: HTMLElement): uPlot.Options {
  const style = getComputedStyle(element);
  const colourOf = (name: string) => style.getPropertyValue(`--${name}`);
  const axis = {
    stroke: colourOf("muted"),
    font: `11px ${style.fontFamily}`,
    ticks: { show: false },
  };
  return {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [8, 4, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, sync: { key: "overview" } },
    scales: {
      x: { range: (_, first, last) => [Math.min(first, last - SHORTEST_SPAN_SECONDS), last] },
      y: { range: (_, __, highest) => [0, highest * HEADROOM || 1] },
    },
    axes: [
      {
        ...axis,
        size: 24,
        space: 64,
        grid: { show: false },
        values: (plot, times) => times.map((time) => labelFor(plot, time)),
      },
      {
        ...axis,
        size: 54,
        space: 30,
        ...(steps && { incrs: steps }),
        grid: { stroke: colourOf("line"), width: 1 },
        values: (_, values) => values.map(format),
      },
    ],
    series: [
      {},
      ...lines.map(({ colour }, place) => ({
        stroke: colourOf(colour),
        fill: place === 0 ? colourOf(colour) + FILL_OPACITY : undefined,
        width: 1.5,
        spanGaps: true,
        points: { show: false },
      })),
    ],
  };
}

export function Chart({ plan, history }: { plan: ChartPlan; history: Point[] }) {
  const id = useId();
  const frame = useRef<HTMLDivElement>(null);
  const [plot, setPlot] = useState<uPlot>();
  const [pointed, setPointed] = useState<number | null>();
  const shownTheme = useCell(theme);
  const data = useMemo<uPlot.AlignedData>(
    () => [
      history.map(({ time }) => Date.parse(time) / SECOND_MS),
      ...plan.lines.map(({ measure }) => history.map((point) => point[measure])),
    ],
    [plan, history],
  );

  useEffect(() => {
    const element = frame.current as HTMLElement;
    const hooks = { setCursor: [({ cursor }: uPlot) => setPointed(cursor.idx)] };
    const made = new uPlot({ ...optionsFor(plan, element), hooks }, [[]], element);
    const observer = new ResizeObserver(() =>
      made.setSize({ width: element.clientWidth, height: HEIGHT }),
    );
    observer.observe(element);
    setPlot(made);
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [plan, shownTheme]);
  useEffect(() => plot?.setData(data), [plot, data]);

  const point = history.at(pointed ?? -1);
  return (
    <section class="card chart" aria-labelledby={id}>
      <header>
        <h2 id={id}>{plan.title}</h2>
        {typeof pointed === "number" && point && (
          <span class="muted">{timeOfDay(new Date(point.time))}</span>
        )}
      </header>
      <dl>
        {plan.lines.map(({ label, measure, colour }) => {
          const value = point?.[measure];
          return (
            <div key={measure}>
              <dt style={{ "--swatch": `var(--${colour})` }}>{label}</dt>
              <dd>{typeof value === "number" ? plan.format(value) : NOTHING}</dd>
            </div>
          );
        })}
      </dl>
      <div ref={frame} class="plot" style={{ height: `${HEIGHT}px` }} aria-hidden="true" />
    </section>
  );
}
