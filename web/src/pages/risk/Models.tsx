import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { count, percent, thousandths } from "../../format";
import { useMay } from "../../session/session";
import { Time, TimeSpan } from "../../time/Time";
import { Badge } from "../../ui/Badge";
import { Bar, Stat, Stats } from "../../ui/Figures";
import { Page } from "../../ui/Page";
import { Empty, Missing, Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { here } from "../../url";
import { ChallengerSwitch, ModelSwitch } from "./activation";
import { RiskTabs } from "./RiskTabs";
import { Threshold } from "./Threshold";
import { TrainButton, TrainingNotice } from "./Training";

const ModelFields = graphql(`
  fragment ModelFields on Model {
    id active challenging trainedAt author start end transactionCount
    report { heldOutFrom transactionCount fraudCount rocAuc averagePrecision cardPrecision(k: 100) beatsChance }
  }
`);

const ModelsQuery = graphql(
  `
  query Models($id: ID!) {
    models(first: 20) { ...ModelFields }
    activeModel { ...ModelFields }
    challengerModel { id }
    named: model(id: $id) { ...ModelFields }
  }
`,
  [ModelFields],
);

const ImportanceQuery = graphql(`
  query Importance($id: ID!) { model(id: $id) { report { importance { share feature { name description expression } } } } }
`);

type Model = ResultOf<typeof ModelFields>;

function Importance({ id }: { id: string }) {
  return (
    <Panel
      title="What the model relies on"
      className="tall"
      answer={useAnswer(ImportanceQuery, { id })}
      height={372}
    >
      {({ model }) => {
        const rows = model?.report.importance ?? [];
        return (
          <Table
            rows={rows}
            rowKey={({ feature }) => feature.name}
            empty="It reads no feature."
            columns={[
              {
                title: "Feature",
                kind: "prose",
                cell: ({ feature }) => <span title={feature.expression}>{feature.description}</span>,
              },
              { title: "Share", kind: "number", cell: ({ share }) => percent(share) },
              {
                title: "Importance",
                kind: "wide",
                cell: ({ share }) => <Bar share={share / (rows[0]?.share ?? 1)} />,
              },
            ]}
          />
        );
      }}
    </Panel>
  );
}

interface InUse {
  activeId: string | undefined;
  challengerId: string | undefined;
}

function Switch({ model: { id, report }, activeId, challengerId }: { model: Model } & InUse) {
  if (!report.beatsChance) return <span className="muted">No better than chance</span>;
  return (
    <>
      {id !== activeId && <ChallengerSwitch id={id} challengerId={challengerId} />}
      <ModelSwitch id={id} activeId={activeId} />
    </>
  );
}

function Use({ model: { active, challenging } }: { model: Model }) {
  return (active || challenging) && <Badge value={active ? "ACTIVE" : "CHALLENGER"} />;
}

function Summary({ model: { report, start, end, transactionCount } }: { model: Model }) {
  return (
    <Stats>
      <Stat
        label="Average precision"
        note={`chance is ${thousandths(report.fraudCount / report.transactionCount)}`}
      >
        {thousandths(report.averagePrecision)}
      </Stat>
      <Stat label="ROC AUC" note={`chance is ${thousandths(0.5)}`}>
        {thousandths(report.rocAuc)}
      </Stat>
      <Stat label="Card precision" note="of each day's top 100 cards">
        {percent(report.cardPrecision)}
      </Stat>
      <Stat label="Learned from" note={<TimeSpan from={start} to={end} />}>
        {count(transactionCount)}
      </Stat>
      <Stat
        label="Judged on"
        note={
          <>
            {count(report.fraudCount)} fraud, from <Time at={report.heldOutFrom} style="minute" />
          </>
        }
      >
        {count(report.transactionCount)}
      </Stat>
    </Stats>
  );
}

export function Models({ selected }: { selected: string }) {
  const answer = useAnswer(ModelsQuery, { id: selected });
  const edits = useMay("edit");
  const models = answer.data?.models ?? [];
  const activeId = answer.data?.activeModel?.id;
  const inUse = { activeId, challengerId: answer.data?.challengerModel?.id };
  const model = selected ? answer.data?.named : (answer.data?.activeModel ?? models[0]);
  if (model === null && !answer.outdated) {
    return (
      <Page title="Risk" about={<RiskTabs />}>
        <Missing kind="model" />
      </Page>
    );
  }
  return (
    <Page
      title="Risk"
      about={<RiskTabs />}
      tools={edits && answer.data && <TrainButton activeId={activeId} />}
    >
      <TrainingNotice shownId={model?.id} />
      <Panel
        title={model ? `Model ${model.id}` : "Model"}
        hint={model && <Use model={model} />}
        actions={edits && model && <Switch model={model} {...inUse} />}
        answer={answer}
        height={82}
      >
        {() =>
          model ? (
            <Summary model={model} />
          ) : (
            !models.length && (
              <Empty title="No model yet">
                A model learns from the transactions that are labelled as fraud. Once active, it gives each
                new one a score from 0 to 100 that rules can use.
              </Empty>
            )
          )
        }
      </Panel>
      {model && (
        <>
          <Threshold id={model.id} />
          <Importance id={model.id} />
          <Panel title="All models" answer={answer}>
            {() => (
              <Table
                rows={models}
                rowKey={({ id }) => id}
                selected={({ id }) => id === model.id}
                empty={null}
                columns={[
                  {
                    title: "Model",
                    cell: (each) => (
                      <Link href={here({ id: each.id })}>
                        Model {each.id} <Use model={each} />
                      </Link>
                    ),
                  },
                  { title: "Trained", cell: ({ trainedAt }) => <Time at={trainedAt} style="minute" /> },
                  { title: "By", kind: "text", cell: ({ author }) => author },
                  {
                    title: "Average precision",
                    kind: "number",
                    cell: ({ report }) => thousandths(report.averagePrecision),
                  },
                  { title: "ROC AUC", kind: "number", cell: ({ report }) => thousandths(report.rocAuc) },
                  edits && {
                    title: "Actions",
                    kind: "action",
                    cell: (each) => <Switch model={each} {...inUse} />,
                  },
                ]}
              />
            )}
          </Panel>
        </>
      )}
    </Page>
  );
}
