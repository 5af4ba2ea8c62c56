import type { ReactNode } from "react";
import type { Kind } from "../activity/links";
import { anyTime } from "../activity/scope";
import { counted, useTotals } from "../activity/snapshot";
import { type Filter, graphql } from "../api/graphql";
import { useAnswer } from "../api/queries";
import { showPreset, useRange } from "../time/range";
import { Time } from "../time/Time";
import { PageFields, Pager, useCursor } from "../ui/Pager";
import { Empty, Panel } from "../ui/Panel";
import { setParams, useChoice, useParams } from "../url";
import { type Order, TransactionRow, TransactionTable } from "./TransactionTable";

const TransactionsQuery = graphql(
  `
  query Transactions($where: TransactionFilter, $orderBy: TransactionOrder!, $direction: Direction!, $after: String) {
    activity(where: $where) {
      transactions(orderBy: $orderBy, direction: $direction, first: 25, after: $after) {
        nodes { ...TransactionRow }
        pageInfo { ...PageFields }
      }
    }
  }
`,
  [TransactionRow, PageFields],
);

const LatestMatchQuery = graphql(`
  query LatestMatch($where: TransactionFilter) { activity(where: $where) { transactions(first: 1) { nodes { occurredAt } } } }
`);

export const ORDERS: Record<Order, string> = {
  OCCURRED_AT: "Newest",
  AMOUNT: "Largest",
  RISK_SCORE: "Riskiest",
};
const DIRECTIONS = { DESC: "descending", ASC: "ascending" } as const;

/** Where a range has no match, says whether any other time has one. */
export function NoMatch({ where }: { where: Filter }) {
  const bounded = useRange().preset !== "all";
  const { data } = useAnswer(LatestMatchQuery, { where: anyTime(where) }, { enabled: bounded, fresh: true });
  const latest = data?.activity.transactions?.nodes[0];
  if (!bounded || (data && !latest)) return <Empty>No transactions match, at any time.</Empty>;
  return (
    <div className="vacant">
      <p className="muted">
        No transactions match in this range.{" "}
        {latest && (
          <>
            The latest that does is from <Time at={latest.occurredAt} style="day" />.
          </>
        )}
      </p>
      <button type="button" className="button" onClick={() => showPreset("all")}>
        Look at all time
      </button>
    </div>
  );
}

interface Props {
  where: Filter;
  without?: Kind[];
  hint?: ReactNode;
  actions?: ReactNode;
}

/** The transactions that the page's totals count, sortable and paged. Rows that move can't be clicked, so it holds still. */
export function Transactions({ where, without, ...frame }: Props) {
  const orderBy = useChoice("order", ORDERS);
  const direction = useChoice("direction", DIRECTIONS);
  const selected = useParams().get("transaction") ?? undefined;
  const { answer: totals, snapshot } = useTotals(where);
  const answer = useAnswer(
    TransactionsQuery,
    { where: snapshot ? counted(where, snapshot) : where, orderBy, direction, after: useCursor() },
    // Retention can refuse the totals of a range whose rows can still be listed.
    { enabled: !!snapshot || !!totals.error },
  );
  const sort = (order: Order) => ({
    direction: order === orderBy ? DIRECTIONS[direction] : undefined,
    onSort: () => setParams({ order, direction: order === orderBy && direction === "DESC" ? "ASC" : null }),
  });
  return (
    <Panel title="Transactions" answer={answer} height={400} {...frame}>
      {({ activity: { transactions } }) => (
        <>
          {snapshot?.metrics.count === 0 ? (
            <NoMatch where={where} />
          ) : (
            <TransactionTable
              rows={transactions?.nodes ?? []}
              without={without}
              selected={selected}
              sort={sort}
            />
          )}
          {transactions && <Pager page={transactions.pageInfo} />}
        </>
      )}
    </Panel>
  );
}
