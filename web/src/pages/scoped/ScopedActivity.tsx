import { parse } from "@0no-co/graphql.web";
import { useMemo } from "react";
import { cardName } from "../../activity/links";
import { Money } from "../../activity/Money";
import { hasStatuses, SumFields } from "../../activity/Sums";
import { type Document, type Filter, graphql, type ResultOf, type Reveal } from "../../api/graphql";
import { type Answer, useAnswer } from "../../api/queries";
import { count, money } from "../../format";
import { RangePicker } from "../../time/RangePicker";
import { useRange } from "../../time/range";
import { Time } from "../../time/Time";
import { FLAGS_COLUMN, RISK_COLUMN, type Row } from "../../transactions/TransactionTable";
import { Stat, Stats } from "../../ui/Figures";
import { Page } from "../../ui/Page";
import { type PageInfo, Pager, useCursor } from "../../ui/Pager";
import { Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { Export } from "../search/Export";

const ScopedTotalsQuery = graphql(
  "query ScopedTotals($where: TransactionFilter, $billed: Boolean! = false) { activity(where: $where) { snapshot { to asOf metrics { ...SumFields } } } }",
  [SumFields],
);

const REVEALED_FIELDS: Partial<Record<Reveal, string>> = {
  SCORES: "riskScore",
  LABELS: "label",
  OUTCOMES: "decision { outcome }",
};

type Listed = { activity: { transactions: { nodes: Row[]; pageInfo: PageInfo } | null } };

/** The server refuses a withheld field even under `@skip`, so the document is put together for the scope. */
function listQuery(revealed: readonly Reveal[]) {
  return parse(`
    query ScopedTransactions($where: TransactionFilter, $after: String) {
      activity(where: $where) {
        transactions(first: 25, after: $after) {
          nodes {
            id occurredAt amount currency status card { id display } merchant { name }
            ${revealed.map((each) => REVEALED_FIELDS[each] ?? "").join(" ")}
          }
          pageInfo { hasNextPage endCursor }
        }
      }
    }
  `) as Document<Listed, { where: Filter; after?: string }>;
}

function Totals({ answer }: { answer: Answer<ResultOf<typeof ScopedTotalsQuery>> }) {
  return (
    <Panel title="Totals" answer={answer} height={82}>
      {({
        activity: {
          snapshot: { metrics },
        },
      }) => (
        <Stats>
          <Stat label="Transactions">{count(metrics.count)}</Stat>
          {hasStatuses(metrics) && (
            <Stat label="Approved">
              <Money amounts={metrics.amounts} field="approvedTotal" />
            </Stat>
          )}
          <Stat label={hasStatuses(metrics) ? "Attempted" : "Amount"}>
            <Money amounts={metrics.amounts} field="total" />
          </Stat>
          {hasStatuses(metrics) && <Stat label="Declined">{count(metrics.declinedCount)}</Stat>}
        </Stats>
      )}
    </Panel>
  );
}

/** The one page of someone who has a scope. Every other page asks for what a scope is refused. */
export function ScopedActivity({ revealed }: { revealed: readonly Reveal[] }) {
  const range = useRange();
  const query = useMemo(() => listQuery(revealed), [revealed]);
  const answer = useAnswer(query, { where: range.where, after: useCursor() }, range);
  const totals = useAnswer(ScopedTotalsQuery, { where: range.where }, range);
  const snapshot = totals.outdated ? undefined : totals.data?.activity.snapshot;
  return (
    <Page title="Your transactions" tools={<RangePicker range={range} />}>
      <Totals answer={totals} />
      <Panel
        title="Transactions"
        answer={answer}
        actions={<Export where={range.where} snapshot={snapshot} />}
      >
        {({ activity: { transactions } }) => (
          <>
            <Table
              className="transactions"
              rows={transactions?.nodes ?? []}
              rowKey={({ id }) => id}
              empty="There are none in this range."
              columns={[
                { title: "Time", cell: ({ occurredAt }) => <Time at={occurredAt} /> },
                { title: "Merchant", kind: "text", cell: ({ merchant }) => merchant?.name },
                { title: "Card", kind: "text", cell: ({ card }) => card && cardName(card) },
                { title: "Amount", kind: "number", cell: (row) => money(row.amount, row.currency, "exact") },
                revealed.includes("SCORES") && RISK_COLUMN,
                FLAGS_COLUMN,
              ]}
            />
            {transactions && <Pager page={transactions.pageInfo} />}
          </>
        )}
      </Panel>
    </Page>
  );
}
