import { Link } from "wouter";
import { entityHref, type Kind } from "../../activity/links";
import { type Dimension, graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { MISSING, plural } from "../../format";
import { HOUR, iso } from "../../time/range";
import { Time } from "../../time/Time";
import { TransactionRow, TransactionTable } from "../../transactions/TransactionTable";
import { Stat, Stats } from "../../ui/Figures";
import { Page } from "../../ui/Page";
import { Loaded, Missing, Panel } from "../../ui/Panel";
import { href } from "../../url";
import { dimensionName, formatOf, summaryOf } from "./definitions";
import { Causes, ExplanationFields, IncidentChart } from "./Explanation";
import { IncidentRow, IncidentState, type Row, subjectOf } from "./IncidentTable";

const IncidentQuery = graphql("query Incident($id: ID!) { incident(id: $id) { ...IncidentRow } }", [
  IncidentRow,
]);
const ExplanationQuery = graphql(
  "query IncidentExplanation($id: ID!) { incident(id: $id) { ...ExplanationFields } }",
  [ExplanationFields],
);
const TransactionsQuery = graphql(
  `
  query IncidentTransactions($id: ID!) {
    incident(id: $id) { activity { metrics { count } transactions(first: 10) { nodes { ...TransactionRow } } } }
  }
`,
  [TransactionRow],
);

const PAGES: Partial<Record<Dimension, Kind>> = {
  MERCHANT: "merchant",
  BIN: "bin",
  CARD: "card",
  ACCOUNT: "account",
};

/** The pages of the incident's merchant, BIN, card or account, on the hours around it. */
function KeyLinks({ incident: { key, definition, startedAt, endedAt } }: { incident: Row }) {
  const range = {
    from: iso(Date.parse(startedAt) - 6 * HOUR),
    to: iso(Date.parse(endedAt ?? startedAt) + 24 * HOUR),
  };
  return definition.by.map((by, at) => {
    const [kind, id] = [PAGES[by], key[at]];
    return (
      kind &&
      id && (
        <Link key={by} className="button" href={entityHref(kind, id, endedAt ? range : {})}>
          {dimensionName(by)} page
        </Link>
      )
    );
  });
}

function Found({ id, incident }: { id: string; incident: Row }) {
  const { definition, key, monitor, value, expected, worstAt, startedAt, endedAt } = incident;
  const every = endedAt ? undefined : 60_000;
  const explanation = useAnswer(ExplanationQuery, { id }, { every });
  const explained = explanation.data?.incident;
  const transactions = useAnswer(TransactionsQuery, { id }, { every });
  const activity = transactions.data?.incident?.activity;
  const format = formatOf(definition, key);
  const about = (
    <>
      <IncidentState incident={incident} />
      <Link className="toned accent" href={href("/monitors/edit", { id: monitor?.name })}>
        {monitor?.name}
      </Link>
    </>
  );
  return (
    <Page title={subjectOf(incident)} about={about} tools={<KeyLinks incident={incident} />}>
      <Panel title={`Incident ${id}`} hint={summaryOf(definition)} answer={explanation} height={340}>
        {() => (
          <>
            <Stats>
              <Stat label="At worst" note={<Time at={worstAt} style="minute" />}>
                {format(value)}
              </Stat>
              {expected !== null && (
                <Stat label="Usually" note="at that time of the week">
                  {format(expected)}
                </Stat>
              )}
              <Stat label="Started" note={<Time at={startedAt} style="day" />}>
                <Time at={startedAt} style="clock" />
              </Stat>
              <Stat label="Ended" note={endedAt && <Time at={endedAt} style="day" />}>
                {endedAt ? <Time at={endedAt} style="clock" /> : MISSING}
              </Stat>
            </Stats>
            {explained && <IncidentChart incident={{ ...incident, ...explained }} />}
          </>
        )}
      </Panel>
      {explained && <Causes incident={{ ...incident, ...explained }} />}
      <Panel
        title="Its newest transactions"
        hint={activity && `${plural(activity.metrics.count, "transaction")} from the first window that fired`}
        answer={transactions}
      >
        {() => <TransactionTable rows={activity?.transactions?.nodes ?? []} without={["account"]} />}
      </Panel>
    </Page>
  );
}

export function Incident({ id }: { id: string }) {
  return (
    <Loaded answer={useAnswer(IncidentQuery, { id }, { every: 10_000, fresh: true })}>
      {({ incident }) =>
        incident ? (
          <Found id={id} incident={incident} />
        ) : (
          <Page title="Incident">
            <Missing kind="incident" />
          </Page>
        )
      }
    </Loaded>
  );
}
