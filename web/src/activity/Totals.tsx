import { Link } from "wouter";
import { graphql, type ResultOf } from "../api/graphql";
import { isBehindRetention } from "../api/http";
import { type Answer, useAnswer } from "../api/queries";
import { count, percent, ratio } from "../format";
import { Stat, Stats } from "../ui/Figures";
import { hasFailed, Panel } from "../ui/Panel";
import { type Changes, href } from "../url";
import { Money } from "./Money";
import { hasStatuses } from "./Sums";
import type { Scope } from "./scope";
import { type Snapshot, useTotals } from "./snapshot";

function Amounts({ metrics }: { metrics: Snapshot["metrics"] }) {
  const unanswered = metrics.count - metrics.approvedCount - metrics.declinedCount;
  const mean = (
    <>
      <Money amounts={metrics.amounts} field="mean" /> on average
    </>
  );
  return (
    <>
      {hasStatuses(metrics) && (
        <Stat label="Approved" note={unanswered > 0 && `${count(unanswered)} with no status left out`}>
          <Money amounts={metrics.amounts} field="approvedTotal" />
        </Stat>
      )}
      <Stat label={hasStatuses(metrics) ? "Attempted" : "Amount"} note={metrics.count > 0 && mean}>
        <Money amounts={metrics.amounts} field="total" />
      </Stat>
    </>
  );
}

// Asked apart from the other totals, since retention can refuse this one alone.
const FraudLossQuery = graphql(`
  query FraudLoss($where: TransactionFilter) {
    activity(where: $where) { metrics { amounts { currency fraudTotal fraudLoss } } }
  }
`);

function FraudLoss({ answer }: { answer: Answer<ResultOf<typeof FraudLossQuery>> }) {
  const amounts = hasFailed(answer) || answer.outdated ? [] : (answer.data?.activity.metrics.amounts ?? []);
  const problem = isBehindRetention(answer.error)
    ? "Retention has dropped these days"
    : answer.error?.message;
  const attempted = (
    <>
      of <Money amounts={amounts} field="fraudTotal" /> attempted
    </>
  );
  return (
    <Stat label="Fraud loss" note={amounts.length ? attempted : problem}>
      <Money amounts={amounts} field="fraudLoss" />
    </Stat>
  );
}

export function Totals({ scope: { where, every, params } }: { scope: Scope }) {
  const loss = useAnswer(FraudLossQuery, { where }, { every });
  const search = (only: Changes, text: string) => (
    <Link href={href("/search", { ...params, ...only })}>{text}</Link>
  );
  return (
    <Panel title="Totals" answer={useTotals(where, every).answer} height={82}>
      {({ activity: { snapshot } }) => {
        const { metrics } = snapshot;
        return (
          <Stats>
            <Stat label="Transactions" note={search({}, "See them all")}>
              {count(metrics.count)}
            </Stat>
            <Amounts metrics={metrics} />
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
            <FraudLoss answer={loss} />
          </Stats>
        );
      }}
    </Panel>
  );
}
