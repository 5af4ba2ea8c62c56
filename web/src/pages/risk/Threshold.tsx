import { useState } from "react";
import { Link } from "wouter";
import { Money } from "../../activity/Money";
import { graphql, type ResultOf } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { Chart } from "../../charts/Chart";
import { count, percent, percentTick } from "../../format";
import { useMay } from "../../session/session";
import { Stat, Stats } from "../../ui/Figures";
import { Panel } from "../../ui/Panel";
import { adjustParams, href, useParams } from "../../url";
import "./Threshold.css";

export const CurvePoint = graphql(`
  fragment CurvePoint on ThresholdReport {
    threshold precision recall truePositives falsePositives falseNegatives trueNegatives
    amounts { currency fraudCaught fraudMissed goodStopped }
    billing { currency fraudCaught fraudMissed goodStopped }
  }
`);

const CurveQuery = graphql(
  "query Curve($id: ID!) { model(id: $id) { report { curve { ...CurvePoint } } } }",
  [CurvePoint],
);

type Point = ResultOf<typeof CurvePoint>;

function Curve({ curve, chosen }: { curve: Point[]; chosen: Point }) {
  const points = curve.filter(({ precision }) => precision !== null).toReversed();
  return (
    <Chart
      label="The precision-recall curve"
      height={240}
      xs={points.map(({ recall }) => recall)}
      series={[
        {
          label: "Precision",
          tone: "accent",
          shape: "area",
          values: points.map(({ precision }) => precision),
        },
        {
          label: `At ${chosen.threshold}`,
          tone: "bad",
          shape: "point",
          values: points.map((point) => (point === chosen ? point.precision : null)),
        },
      ]}
      x={{ range: [0, 1], tick: percentTick }}
      y={{ range: [0, 1], tick: percentTick }}
      format={percent}
      caption={(index) => `recall ${percent(points[index]?.recall)}`}
    />
  );
}

function Matrix({ point }: { point: Point }) {
  const cell = (tone: string, number: number, name: string) => (
    <td className={`notice ${tone}`}>
      <strong>{count(number)}</strong>
      {name}
    </td>
  );
  return (
    <table className="matrix" aria-label="Confusion matrix">
      <thead>
        <tr>
          <td />
          <th scope="col">Flagged</th>
          <th scope="col">Passed</th>
        </tr>
      </thead>
      <tbody>
        <tr>
          <th scope="row">Fraud</th>
          {cell("good", point.truePositives, "caught")}
          {cell("bad", point.falseNegatives, "missed")}
        </tr>
        <tr>
          <th scope="row">Good</th>
          {cell("warn", point.falsePositives, "false alarms")}
          {cell("plain", point.trueNegatives, "left alone")}
        </tr>
      </tbody>
    </table>
  );
}

interface SliderProps {
  value: number;
  onChange(value: number): void;
  onRelease?(): void;
}

export function ThresholdSlider({ value, onChange, onRelease }: SliderProps) {
  return (
    <div className="row">
      <label htmlFor="threshold">Flag a score of</label>
      <input
        id="threshold"
        className="grow"
        type="range"
        value={value}
        onChange={(event) => onChange(event.target.valueAsNumber)}
        onPointerUp={onRelease}
        onKeyUp={onRelease}
      />
      <strong className="threshold">{value} or more</strong>
    </div>
  );
}

export function Threshold({ id }: { id: string }) {
  const answer = useAnswer(CurveQuery, { id });
  const linked = useParams().get("threshold");
  // A drag makes more changes than a browser lets into the address, which gets only the last.
  const [threshold, setThreshold] = useState(Number(linked ?? 50));
  const keep = () => adjustParams({ threshold: String(threshold) });
  const curve = answer.data?.model?.report.curve ?? [];
  const point = curve.find((each) => each.threshold >= threshold);
  const asRule = useMay("edit") && (
    <Link className="button small" href={href("/rules/edit", { condition: `score >= ${threshold}` })}>
      Make it a rule
    </Link>
  );

  return (
    <div className="columns">
      <Panel title="Precision against recall" answer={answer} height={270}>
        {() => point && <Curve curve={curve} chosen={point} />}
      </Panel>
      <Panel title="Threshold" actions={asRule} answer={answer} height={270}>
        {() =>
          point && (
            <>
              <div className="stack padded">
                <ThresholdSlider value={threshold} onChange={setThreshold} onRelease={keep} />
                <Matrix point={point} />
              </div>
              <Stats>
                <Stat label="Fraud caught" note={`${percent(point.recall)} recall`}>
                  <Money amounts={point.amounts} billing={point.billing} field="fraudCaught" />
                </Stat>
                <Stat label="Fraud missed">
                  <Money amounts={point.amounts} billing={point.billing} field="fraudMissed" />
                </Stat>
                <Stat label="Good stopped" note={`${percent(point.precision)} precision`}>
                  <Money amounts={point.amounts} billing={point.billing} field="goodStopped" />
                </Stat>
              </Stats>
            </>
          )
        }
      </Panel>
    </div>
  );
}
