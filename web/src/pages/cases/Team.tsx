import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { count, elapsed, MISSING, percent, ratio } from "../../format";
import { useMay } from "../../session/session";
import { Ago } from "../../time/Time";
import { Segments } from "../../ui/Choices";
import { Stat, Stats } from "../../ui/Figures";
import { Page } from "../../ui/Page";
import { Panel } from "../../ui/Panel";
import { type Column, Table } from "../../ui/Table";
import { href, setParams, useChoice } from "../../url";
import "./Cases.css";

const Figures = graphql(`
  fragment Figures on CaseMetrics {
    openCount snoozedCount unassignedCount overdueCount oldestOpenedAt
    closedCount fraudCount legitimateCount dismissedCount lateCount medianSecondsToClose p90SecondsToClose
  }
`);

const TotalsQuery = graphql(
  "query CaseTotals($closed: TimeRange) { caseMetrics(closed: $closed) { ...Figures } }",
  [Figures],
);

const GroupsQuery = graphql(
  `
  query CaseGroups($by: CaseDimension!, $closed: TimeRange) {
    caseGroups(by: $by, closed: $closed) { key metrics { ...Figures } }
  }
`,
  [Figures],
);

const RANGES = { "24h": "24 hours", "7d": "7 days", "30d": "30 days", "365d": "1 year" };
const REFRESH_MS = 10_000;

type Group = ResultOf<typeof GroupsQuery>["caseGroups"][number];

const figure = (title: string, cell: (metrics: Group["metrics"]) => string): Column<Group> => ({
  title,
  kind: "number",
  cell: ({ metrics }) => cell(metrics),
});

const COLUMNS = [
  figure("Open", ({ openCount }) => count(openCount)),
  figure("Overdue", ({ overdueCount }) => count(overdueCount)),
  figure("Closed", ({ closedCount }) => count(closedCount)),
  figure("Fraud", ({ fraudCount }) => count(fraudCount)),
  figure("Legitimate", ({ legitimateCount }) => count(legitimateCount)),
  figure("Dismissed", ({ dismissedCount }) => count(dismissedCount)),
  figure("Share of fraud", ({ fraudCount, closedCount }) => percent(ratio(fraudCount, closedCount))),
  figure("Median to close", ({ medianSecondsToClose }) => elapsed(medianSecondsToClose)),
];

const BY = {
  ANALYST: {
    name: "Analyst",
    hint: "Open cases by who has them, and closed ones by who closed them",
    link: (key: string | null) => (key === null ? { view: "unassigned" } : { assignee: key }),
  },
  RULE: {
    name: "Rule",
    hint: "A case counts under each rule that raised one of its alerts",
    link: (key: string | null) => ({ rule: key }),
  },
};

function Groups({ by, last }: { by: keyof typeof BY; last: string }) {
  const { name, hint, link } = BY[by];
  const answer = useAnswer(GroupsQuery, { by, closed: { last } }, { every: REFRESH_MS });
  const first: Column<Group> = {
    title: name,
    kind: "text",
    cell: ({ key }) => <Link href={href("/cases", link(key))}>{key ?? "Nobody"}</Link>,
  };
  return (
    <Panel title={`By ${name.toLowerCase()}`} hint={hint} answer={answer}>
      {({ caseGroups }) => (
        <Table
          rows={caseGroups}
          rowKey={({ key }) => key ?? ""}
          empty="No cases yet."
          columns={[first, ...COLUMNS]}
        />
      )}
    </Panel>
  );
}

/** A lead's view: what is waiting, how long cases take, and how they end. */
export function Team() {
  const last = useChoice("last", RANGES);
  const answer = useAnswer(TotalsQuery, { closed: { last } }, { every: REFRESH_MS });
  const seesNames = useMay("read");
  const inQueue = (view: string, number: number) => (
    <Link href={href("/cases", { view })}>{count(number)}</Link>
  );
  const ranges = (
    <Segments
      label="Closed in the last"
      choices={RANGES}
      value={last}
      onChange={(last) => setParams({ last })}
    />
  );
  return (
    <Page
      title="Team"
      className="team"
      about={ranges}
      tools={
        <Link href={href("/cases")} className="button">
          Queue
        </Link>
      }
    >
      <Panel title="Backlog" hint="As it stands" answer={answer} height={60}>
        {({ caseMetrics: m }) => (
          <Stats>
            <Stat label="Open">{inQueue("open", m.openCount)}</Stat>
            <Stat label="Unassigned">{inQueue("unassigned", m.unassignedCount)}</Stat>
            <Stat label="Overdue" tone="bad">
              {inQueue("overdue", m.overdueCount)}
            </Stat>
            <Stat label="Snoozed">{inQueue("snoozed", m.snoozedCount)}</Stat>
            <Stat label="Oldest opened">{m.oldestOpenedAt ? <Ago at={m.oldestOpenedAt} /> : MISSING}</Stat>
          </Stats>
        )}
      </Panel>
      <Panel title="Closed" hint={`In the last ${RANGES[last]}`} answer={answer} height={80}>
        {({ caseMetrics: m }) => (
          <Stats>
            <Stat label="Cases" note={`${count(m.lateCount)} after they were due`}>
              {count(m.closedCount)}
            </Stat>
            <Stat
              label="Median time to close"
              note={m.closedCount > 0 && `9 in 10 within ${elapsed(m.p90SecondsToClose)}`}
            >
              {elapsed(m.medianSecondsToClose)}
            </Stat>
            <Stat label="Fraud" tone="bad">
              {count(m.fraudCount)}
            </Stat>
            <Stat label="Legitimate" tone="good">
              {count(m.legitimateCount)}
            </Stat>
            <Stat label="Dismissed" tone="plain">
              {count(m.dismissedCount)}
            </Stat>
          </Stats>
        )}
      </Panel>
      {seesNames && <Groups by="ANALYST" last={last} />}
      <Groups by="RULE" last={last} />
    </Page>
  );
}
