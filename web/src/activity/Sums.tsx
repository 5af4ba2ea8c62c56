import { graphql, type ResultOf } from "../api/graphql";
import { count } from "../format";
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
  if (!hasStatuses(metrics) || metrics.approvedCount === metrics.count)
    return <Money {...metrics} field="total" />;
  const { amounts, billing, unconvertedCount } = metrics;
  return (
    <>
      <Money amounts={amounts} billing={billing} field="approvedTotal" /> approved of{" "}
      <Money amounts={amounts} billing={billing} field="total" /> attempted
      {!!unconvertedCount && `, and ${count(unconvertedCount)} with no rate`}
    </>
  );
}
