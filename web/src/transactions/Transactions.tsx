import type { ReactNode } from "react";
import type { Kind } from "../activity/links";
import { type Filter, graphql } from "../api/graphql";
import { useAnswer } from "../api/queries";
import { PageFields, Pager, useCursor } from "../ui/Pager";
import { Panel } from "../ui/Panel";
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

export const ORDERS: Record<Order, string> = {
  OCCURRED_AT: "Newest",
  AMOUNT: "Largest",
  RISK_SCORE: "Riskiest",
};
const DIRECTIONS = { DESC: "descending", ASC: "ascending" } as const;

interface Props {
  where: Filter;
  without?: Kind[];
  hint?: ReactNode;
  actions?: ReactNode;
}

/** Sortable and paged. It holds still, since rows that move can't be clicked. */
export function Transactions({ where, without, ...frame }: Props) {
  const orderBy = useChoice("order", ORDERS);
  const direction = useChoice("direction", DIRECTIONS);
  const selected = useParams().get("transaction") ?? undefined;
  const answer = useAnswer(TransactionsQuery, { where, orderBy, direction, after: useCursor() });
  const sort = (order: Order) => ({
    direction: order === orderBy ? DIRECTIONS[direction] : undefined,
    onSort: () => setParams({ order, direction: order === orderBy && direction === "DESC" ? "ASC" : null }),
  });
  return (
    <Panel title="Transactions" answer={answer} height={400} {...frame}>
      {({ activity: { transactions } }) =>
        transactions && (
          <>
            <TransactionTable rows={transactions.nodes} without={without} selected={selected} sort={sort} />
            <Pager page={transactions.pageInfo} />
          </>
        )
      }
    </Panel>
  );
}
