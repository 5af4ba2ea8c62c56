import { useState } from "react";
import { Link } from "wouter";
import { Money } from "../../activity/Money";
import { type Filter, graphql, type ResultOf } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { count, percent, plural, thousandths } from "../../format";
import { useMay } from "../../session/session";
import { Badge } from "../../ui/Badge";
import { Empty, Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { href } from "../../url";
import { ChallengerSwitch, ModelSwitch } from "./activation";
import { CurvePoint, ThresholdSlider } from "./Threshold";

const ContenderFields = graphql(
  "fragment ContenderFields on Contender { model { id active } averagePrecision rocAuc curve { ...CurvePoint } }",
  [CurvePoint],
);

const ComparisonQuery = graphql(
  `
  query Comparison($where: TransactionFilter) {
    compareModels(where: $where) {
      transactionCount fraudCount winner gain { value low high }
      champion { ...ContenderFields }
      challenger { ...ContenderFields }
    }
  }
`,
  [ContenderFields],
);

type Compared = NonNullable<ResultOf<typeof ComparisonQuery>["compareModels"]>;

const VERDICTS = {
  CHALLENGER: ["good", "The challenger is better"],
  CHAMPION: ["warn", "The active model is better"],
  NEITHER: ["plain", "Neither is clearly better"],
};

function Verdict({ of: { gain, winner } }: { of: Compared }) {
  if (!gain) return <p className="notice plain">Too early to tell: it takes fraud on ten cards.</p>;
  const [tone, verdict] = VERDICTS[winner ?? "NEITHER"];
  return (
    <p className={`notice ${tone}`}>
      <strong>{verdict}.</strong> The challenger's average precision differs by {thousandths(gain.value)},
      with a 95% interval from {thousandths(gain.low)} to {thousandths(gain.high)}.
    </p>
  );
}

function Contenders({ of }: { of: Compared }) {
  const [threshold, setThreshold] = useState(50);
  const rows = [of.champion, of.challenger].map((each) => ({
    ...each,
    at: each.curve.find((point) => point.threshold >= threshold),
  }));
  return (
    <>
      <div className="stack padded">
        <Verdict of={of} />
        <ThresholdSlider value={threshold} onChange={setThreshold} />
      </div>
      <Table
        rows={rows}
        rowKey={({ model }) => model.id}
        empty={null}
        columns={[
          {
            title: "Model",
            cell: ({ model: { id, active } }) => (
              <Link href={href("/risk/model", { id })}>
                Model {id} <Badge value={active ? "ACTIVE" : "CHALLENGER"} />
              </Link>
            ),
          },
          { title: "Average precision", kind: "number", cell: (each) => thousandths(each.averagePrecision) },
          { title: "ROC AUC", kind: "number", cell: ({ rocAuc }) => thousandths(rocAuc) },
          { title: "Precision", kind: "number", cell: ({ at }) => percent(at?.precision) },
          { title: "Recall", kind: "number", cell: ({ at }) => percent(at?.recall) },
          { title: "False alarms", kind: "number", cell: ({ at }) => count(at?.falsePositives) },
          {
            title: "Fraud caught",
            kind: "number",
            cell: ({ at }) => <Money amounts={at?.amounts ?? []} billing={at?.billing} field="fraudCaught" />,
          },
          {
            title: "Good stopped",
            kind: "number",
            cell: ({ at }) => <Money amounts={at?.amounts ?? []} billing={at?.billing} field="goodStopped" />,
          },
        ]}
      />
    </>
  );
}

export function Comparison({ where }: { where: Filter }) {
  const answer = useAnswer(ComparisonQuery, { where });
  const compared = answer.data?.compareModels;
  const actions = useMay("edit") && compared && (
    <>
      <ChallengerSwitch id={compared.challenger.model.id} challengerId={compared.challenger.model.id} />
      <ModelSwitch
        id={compared.challenger.model.id}
        activeId={compared.champion.model.id}
        label="Activate the challenger"
      />
    </>
  );
  const hint =
    compared &&
    `${plural(compared.transactionCount, "transaction")} that both scored, ${count(compared.fraudCount)} of them labelled fraud so far`;
  return (
    <Panel title="Challenger" hint={hint} actions={actions} answer={answer} height={180}>
      {({ compareModels }) =>
        compareModels ? (
          <Contenders of={compareModels} />
        ) : (
          <Empty title="Nothing to compare">
            A challenger scores live traffic beside the active model, and decides nothing. Choose both under{" "}
            <Link href={href("/risk/model")}>Model</Link>.
          </Empty>
        )
      }
    </Panel>
  );
}
