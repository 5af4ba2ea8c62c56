import { useEffect, useEffectEvent, useLayoutEffect, useRef, useState } from "react";
import uPlot from "uplot";
import { useStore } from "../store";
import { theme } from "../theme";
import { type Drawing, plotOptions } from "./plot";
import "uplot/dist/uPlot.min.css";
import "./Chart.css";

interface Props extends Drawing {
  label: string;
  /** The least height. A chart grows to fill its panel. */
  height: number;
  xs: number[];
  /** What the legend says of the point under the pointer. */
  caption?(index: number): string;
  format?(value: number | null | undefined): string;
  /** Called with the first and last point that the pointer was dragged across. */
  onSelect?(first: number, last: number): void;
}

export function Chart(props: Props) {
  const { label, height, xs, series, x, bare, caption, format } = props;
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const [hovered, setHovered] = useState<number | null>(null);
  const latest = useEffectEvent(() => props);
  const look = JSON.stringify([useStore(theme), x.zone, series.map(({ tone, shape }) => [tone, shape])]);

  // biome-ignore lint/correctness/useExhaustiveDependencies: uPlot fixes colours and shapes when it is made
  useLayoutEffect(() => {
    const element = host.current as HTMLDivElement;
    const size = () => ({ width: element.clientWidth, height: element.clientHeight });
    const { bare, onSelect, xs, series } = latest();
    function select(self: uPlot) {
      const { left, width } = self.select;
      self.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
      if (width > 4) latest().onSelect?.(self.posToIdx(left), self.posToIdx(left + width));
    }
    const options: uPlot.Options = {
      ...plotOptions(element, latest),
      ...size(),
      cursor: { show: !bare, y: false, points: { show: false }, drag: { x: !!onSelect, setScale: false } },
      hooks: { setCursor: [(self) => setHovered(self.cursor.idx ?? null)], setSelect: [select] },
    };
    const made = new uPlot(options, [xs, ...series.map(({ values }) => values)], element);
    const observer = new ResizeObserver(() => made.setSize(size()));
    observer.observe(element);
    plot.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [look]);

  useEffect(() => plot.current?.setData([xs, ...series.map(({ values }) => values)]), [xs, series]);

  const at = hovered !== null && hovered < xs.length ? hovered : null;
  return (
    <figure className="chart">
      {!bare && (
        <figcaption className="row">
          {series
            .filter(({ shape }) => shape !== "floor")
            .map((each) => (
              <span key={each.label} className="row">
                <span className={`dot ${each.tone} ${each.shape}`} />
                {each.label}
              </span>
            ))}
          {at !== null && (
            <span className={`readout ${at < xs.length / 2 ? "right" : ""}`}>
              {caption?.(at)}
              {series.map(
                ({ label, tone, shape, values }) =>
                  shape !== "point" && (
                    <span key={label} className="row">
                      <span className={`dot ${tone}`} />
                      <span className="grow">{label}</span>
                      <strong>{format?.(values[at])}</strong>
                    </span>
                  ),
              )}
            </span>
          )}
        </figcaption>
      )}
      <div ref={host} role="img" aria-label={label} style={{ minHeight: height }} />
    </figure>
  );
}
