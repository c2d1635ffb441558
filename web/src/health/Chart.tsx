import { type ReactNode, useEffect, useEffectEvent, useRef, useState } from "react";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { formatTime } from "../format";
import { useTheme } from "../theme";
import type { Tone } from "../ui";

export interface Series {
  label: string;
  tone: Exclude<Tone, "neutral">;
  values: (number | null)[];
}

interface ChartProps {
  /** Seconds since the Unix epoch. */
  times: number[];
  /** How many seconds to show, up to the last time. */
  span: number;
  /** Their number and tones do not change. */
  series: Series[];
  format: (value: number) => string;
  /** For values above zero, of which one spike would flatten the rest. */
  logarithmic?: boolean;
}

const height = 190;
const fromZero: uPlot.Scale = { range: (_plot, _least, most) => uPlot.rangeNum(0, most || 1, 0.1, true) };
const byPowers: uPlot.Scale = {
  distr: 3,
  range: (_plot, least, most) => [10 ** Math.floor(Math.log10(least || 1e5)), 10 ** Math.floor(Math.log10(most || 1e6) + 1)],
};
const powersOfTen: uPlot.Axis = {
  splits: (_plot, _axis, least, most) =>
    Array.from({ length: Math.round(Math.log10(most / least)) + 1 }, (_, power) => least * 10 ** power),
  filter: (_plot, ticks) => ticks,
};

export function Chart({ times, span, series, format, logarithmic = false }: ChartProps): ReactNode {
  const frame = useRef<HTMLDivElement>(null);
  const [plot, setPlot] = useState<uPlot>();
  const [pointedAt, setPointedAt] = useState<number>();
  const theme = useTheme();

  const create = useEffectEvent((element: HTMLElement) => {
    const style = getComputedStyle(element);
    const colour = (name: string): string => style.getPropertyValue(`--${name}`);
    const axis = { stroke: colour("muted"), font: `11px ${style.fontFamily}`, ticks: { show: false } };
    const options: uPlot.Options = {
      width: element.clientWidth,
      height,
      padding: [10, 24, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, sync: { key: "health" } },
      scales: { x: { auto: false }, y: logarithmic ? byPowers : fromZero },
      axes: [
        {
          ...axis,
          size: 26,
          space: 90,
          grid: { show: false },
          values: (_plot, ticks) => ticks.map((time) => formatTime(time * 1000).slice(-8)),
        },
        {
          ...axis,
          ...(logarithmic && powersOfTen),
          size: 62,
          grid: { stroke: colour("line"), width: 1 },
          values: (_plot, ticks) => ticks.map((tick) => (tick ? format(tick) : "0")),
        },
      ],
      series: [
        {},
        ...series.map(({ tone }) => ({
          stroke: colour(tone),
          fill: series.length === 1 ? `${colour(tone)}22` : undefined,
          width: 1.5,
          points: { show: true, size: 4, fill: colour(tone), filter: lonePoints },
        })),
      ],
      hooks: { setCursor: [({ cursor }) => setPointedAt(cursor.idx ?? undefined)] },
    };
    return new uPlot(options, [[], ...series.map(() => [])], element);
  });

  // A canvas does not follow the style sheet, so each theme gets a new one.
  useEffect(() => {
    const element = frame.current;
    if (!element) return;
    const made = create(element);
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height }));
    observer.observe(element);
    setPlot(made);
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [theme]);

  useEffect(() => {
    const end = times.at(-1) ?? Date.now() / 1000;
    plot?.batch(() => {
      plot.setData([times, ...series.map(({ values }) => values)]);
      plot.setScale("x", { min: end - span, max: end });
    });
  }, [plot, times, series, span]);

  const pointedTime = times[pointedAt ?? -1];
  return (
    <figure className="chart">
      <div ref={frame} aria-hidden />
      <figcaption className="row">
        {series.map(({ label, tone, values }) => {
          const value = pointedAt === undefined ? values.findLast((value) => value !== null) : values[pointedAt];
          return (
            <span key={label} className="row" data-tone={tone}>
              <i className="dot" />
              <span className="muted">{label}</span>
              <b>{typeof value === "number" ? format(value) : "–"}</b>
            </span>
          );
        })}
        <span className="muted chart-when">{pointedTime === undefined ? "latest" : formatTime(pointedTime * 1000)}</span>
      </figcaption>
    </figure>
  );
}

// A value with no neighbour has no line, and would not show.
function lonePoints(plot: uPlot, seriesIndex: number): number[] {
  const values = Array.from(plot.data[seriesIndex] ?? []);
  const has = (index: number): boolean => typeof values[index] === "number";
  return values.flatMap((_value, index) => (has(index) && !has(index - 1) && !has(index + 1) ? [index] : []));
}
