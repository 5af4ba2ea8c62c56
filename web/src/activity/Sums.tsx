import { graphql, type ResultOf } from "../api/graphql";
import { Money } from "./Money";

export const SumFields = graphql(`
  fragment SumFields on Metrics {
    count approvedCount declinedCount amounts { currency total approvedTotal }
    unconvertedCount @include(if: $billed) billing @include(if: $billed) { currency total approvedTotal }
  }
`);

type Metrics = ResultOf<typeof SumFields>;

/** Many files have no status. Their approved sum is zero, which would say that nothing was paid. */
export function hasStatuses({ approvedCount, declinedCount }: Metrics): boolean {
  return approvedCount + declinedCount > 0;
}

/** What some transactions come to. Where any was not approved, approved and attempted stand apart. */
export function Sums({ metrics }: { metrics: Metrics }) {
  const attempted = <Money {...metrics} field="total" />;
  if (!hasStatuses(metrics) || metrics.approvedCount === metrics.count) return attempted;
  return (
    <>
      <Money amounts={metrics.amounts} billing={metrics.billing} field="approvedTotal" /> approved of{" "}
      {attempted} attempted
    </>
  );
}
