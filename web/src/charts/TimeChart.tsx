import { compact, count } from "../format";
import { DAY, zoomTo } from "../time/range";
import { formatTime, toWallClock, useZone } from "../time/zone";
import { Empty } from "../ui/Panel";
import { Chart } from "./Chart";
import type { Axis, Series } from "./plot";

interface Props<Point> {
  label: string;
  height?: number;
  points: readonly Point[];
  series: (Omit<Series, "values"> & { value(point: Point): number | null })[];
  format?(value: number | null | undefined): string;
  y?: Axis;
  empty?: string;
  /** For buckets that don't follow the page's time zone. */
  zone?: string;
  /** False where the chart doesn't follow the page's range. */
  zooms?: boolean;
}

/** Buckets of time. Dragging across some makes them the page's range. */
export function TimeChart<Point extends { start: string; end: string }>(props: Props<Point>) {
  const { label, height = 150, points, format = count, y = { tick: compact }, zooms = true } = props;
  const pageZone = useZone();
  const zone = props.zone ?? pageZone;
  const series = props.series.map(({ value, ...look }) => ({ ...look, values: points.map(value) }));
  if (series.every(({ values }) => values.every((value) => value === null))) {
    return <Empty>{props.empty ?? "No transactions in this range."}</Empty>;
  }

  const start = (index: number) => Date.parse(points.at(index)?.start ?? "");
  const end = (index: number) => Date.parse(points.at(index)?.end ?? "");
  const hourly = end(0) - start(0) < DAY / 2;

  function tick(time: number, step: number): string {
    if (step > 27 * DAY) return formatTime(time, zone, "month");
    const midnight = toWallClock(time, zone).endsWith("00:00");
    return midnight ? formatTime(time, zone, "dayOfYear") : hourly ? formatTime(time, zone, "clock") : "";
  }

  return (
    <Chart
      label={label}
      height={height}
      xs={points.map((_, index) => (start(index) + end(index)) / 2)}
      series={series}
      x={{ zone, range: [start(0), end(-1)], tick }}
      y={y}
      format={format}
      caption={(index) => formatTime(start(index), zone, hourly ? "minute" : "day")}
      onSelect={zooms ? (first, last) => zoomTo(start(first), end(last)) : undefined}
    />
  );
}
