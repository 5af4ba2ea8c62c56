import { Link } from "wouter";
import { graphql } from "../api/graphql";
import { useAnswer } from "../api/queries";
import { count, percent, ratio } from "../format";
import { Stat, Stats } from "../ui/Figures";
import { Panel } from "../ui/Panel";
import { type Changes, href } from "../url";
import { Money } from "./Money";
import type { Scope } from "./scope";

const TotalsQuery = graphql(`
  query Totals($where: TransactionFilter) {
    activity(where: $where) {
      metrics {
        count approvedCount declinedCount approvalRate fraudCount fraudRate flaggedCount
        amounts { currency total mean fraudTotal fraudLoss }
      }
    }
  }
`);

export function Totals({ scope: { where, range, params } }: { scope: Scope }) {
  const answer = useAnswer(TotalsQuery, { where }, range);
  const search = (only: Changes, text: string) => (
    <Link href={href("/search", { ...params, ...only })}>{text}</Link>
  );
  return (
    <Panel title="Totals" answer={answer} height={82}>
      {({ activity: { metrics } }) => (
        <Stats>
          <Stat label="Transactions" note={search({}, "See them all")}>
            {count(metrics.count)}
          </Stat>
          <Stat
            label="Amount"
            note={
              <>
                <Money amounts={metrics.amounts} field="mean" /> on average
              </>
            }
          >
            <Money amounts={metrics.amounts} field="total" short />
          </Stat>
          <Stat
            label="Approval rate"
            note={search({ status: "DECLINED" }, `${count(metrics.declinedCount)} declined`)}
          >
            {percent(metrics.approvalRate)}
          </Stat>
          <Stat
            label="Flagged rate"
            note={search({ outcome: ["REVIEW", "BLOCK"] }, `${count(metrics.flaggedCount)} flagged`)}
          >
            {percent(ratio(metrics.flaggedCount, metrics.count))}
          </Stat>
          <Stat
            label="Fraud rate"
            note={search({ label: "FRAUD" }, `${count(metrics.fraudCount)} labelled fraud`)}
          >
            {percent(metrics.fraudRate)}
          </Stat>
          <Stat
            label="Fraud loss"
            note={
              <>
                of <Money amounts={metrics.amounts} field="fraudTotal" short /> attempted
              </>
            }
          >
            <Money amounts={metrics.amounts} field="fraudLoss" short />
          </Stat>
        </Stats>
      )}
    </Panel>
  );
}
