import { type Filter, graphql, type ResultOf } from "../api/graphql";
import { useAnswer } from "../api/queries";
import { useBilled } from "./Money";

const TotalsQuery = graphql(
  `
  query Totals($where: TransactionFilter, $billed: Boolean!) {
    activity(where: $where) {
      snapshot {
        to asOf
        metrics {
          count approvedCount declinedCount approvalRate fraudCount fraudRate flaggedCount
          amounts { currency total approvedTotal mean }
          unconvertedCount @include(if: $billed) billing @include(if: $billed) { currency total approvedTotal mean }
        }
      }
    }
  }
`,
);

export type Snapshot = ResultOf<typeof TotalsQuery>["activity"]["snapshot"];

/** A page's totals. Its panels share this question, and so one request and one moment. */
export function useTotals(where: Filter, every?: number) {
  const answer = useAnswer(TotalsQuery, { where, billed: useBilled() }, { every });
  return { answer, snapshot: answer.outdated ? undefined : answer.data?.activity.snapshot };
}

/** All that it takes to find a snapshot's transactions again, and to tell whether they have changed. */
export type Count = Pick<Snapshot, "to" | "asOf"> & { metrics: { count: number } };

/** A filter for the very transactions that the snapshot counted, whatever has arrived since. */
export function counted(where: Filter, { to, asOf }: Count): Filter {
  return { ...where, to, asOf };
}
