import { type Filter, graphql, type ResultOf } from "../api/graphql";
import { useAnswer } from "../api/queries";

const TotalsQuery = graphql(
  `
  query Totals($where: TransactionFilter) {
    activity(where: $where) {
      snapshot {
        to asOf
        metrics {
          count approvedCount declinedCount approvalRate fraudCount fraudRate flaggedCount
          amounts { currency total approvedTotal mean }
        }
      }
    }
  }
`,
);

export type Snapshot = ResultOf<typeof TotalsQuery>["activity"]["snapshot"];

/** A page's totals. Its panels share this question, and so one request and one moment. */
export function useTotals(where: Filter, every?: number) {
  const answer = useAnswer(TotalsQuery, { where }, { every });
  return { answer, snapshot: answer.outdated ? undefined : answer.data?.activity.snapshot };
}

/** A filter for the very transactions that the snapshot counted, whatever has arrived since. */
export function counted(where: Filter, { to, asOf }: Snapshot): Filter {
  return { ...where, to, asOf };
}
