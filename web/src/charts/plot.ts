import uPlot from "uplot";
import type { Tone } from "../ui/Badge";

export interface Series {
  label: string;
  tone: Tone;
  /** A "ceiling" and the "floor" that comes next are the edges of a shaded band. */
  shape: "bars" | "line" | "area" | "point" | "ceiling" | "floor";
  values: (number | null)[];
}

export interface Axis {
  /** Makes the axis one of time, in milliseconds, with ticks on this zone's clock. */
  zone?: string;
  range?: [number, number];
  tick(value: number, step: number): string;
}

const FONT = '11px "Inter Variable", system-ui, sans-serif';

/** A canvas can't read CSS variables, so each is resolved on a throwaway element. */
function colour(host: HTMLElement, variable: string, tone = "", opacity = 100): string {
  const probe = host.appendChild(document.createElement("i"));
  probe.className = tone;
  probe.style.color = `color-mix(in srgb, var(${variable}) ${opacity}%, transparent)`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

/** The points that have no neighbour to draw a line to. */
function isolated(plot: uPlot, series: number): number[] {
  const values = [...(plot.data[series] ?? [])];
  return values.flatMap((value, at) =>
    value != null && values[at - 1] == null && values[at + 1] == null ? at : [],
  );
}

function drawn(host: HTMLElement, { tone, shape }: Omit<Series, "values">): uPlot.Series {
  const stroke = colour(host, "--plot", tone);
  switch (shape) {
    case "bars":
      return {
        fill: stroke,
        width: 0,
        points: { show: false },
        paths: uPlot.paths.bars?.({ size: [0.72, 48, 1] }),
      };
    case "point":
      return { stroke, points: { show: true, size: 11, fill: stroke } };
    case "ceiling":
    case "floor":
      return { stroke: "transparent", points: { show: false } };
    default: {
      const fill = shape === "area" ? colour(host, "--plot", tone, 12) : undefined;
      return { stroke, fill, width: 1.6, points: { show: false, filter: isolated, size: 4, fill: stroke } };
    }
  }
}

export interface Drawing {
  series: Series[];
  x: Axis;
  y: Axis;
  /** No axes and no cursor. */
  bare?: boolean;
}

/** uPlot's options for a drawing. Ranges and ticks are read as they are at each redraw. */
export function plotOptions(
  host: HTMLElement,
  drawing: () => Drawing,
): Omit<uPlot.Options, "width" | "height"> {
  const { series, x, bare } = drawing();
  const axis = (name: "x" | "y"): uPlot.Axis => ({
    show: !bare,
    font: FONT,
    stroke: colour(host, "--muted"),
    ticks: { show: false },
    grid: { show: name === "y", stroke: colour(host, "--line"), width: 1 },
    values: (_, ticks, _axis, _space, step) => ticks.map((tick) => drawing()[name].tick(tick, step)),
  });
  const wholeNumbers = series.every(({ shape }) => shape === "bars");
  const steps = [...Array(16).keys()].flatMap((power) => [1, 2, 5].map((digit) => digit * 10 ** power));
  return {
    ms: 1,
    legend: { show: false },
    padding: bare ? [2, 16, 4, 16] : [8, 26, 0, 0],
    tzDate: (time) => uPlot.tzDate(new Date(time), x.zone ?? "UTC"),
    series: [{}, ...series.map((each) => drawn(host, each))],
    bands: series.flatMap(({ shape, tone }, at): uPlot.Band[] =>
      shape === "ceiling" ? [{ series: [at + 1, at + 2], fill: colour(host, "--plot", tone, 25) }] : [],
    ),
    axes: [
      { ...axis("x"), size: 26, space: 72 },
      { ...axis("y"), size: 52, space: 34, ...(wholeNumbers && { incrs: steps }) },
    ],
    scales: {
      x: { time: x.zone !== undefined, range: (_, min, max) => drawing().x.range ?? [min, max] },
      y: { range: (_, min, max) => drawing().y.range ?? [Math.min(0, min), Math.max(0, max) * 1.08 || 1] },
    },
  };
}
