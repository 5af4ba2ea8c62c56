import type { ReactNode } from "react";
import { Link } from "wouter";
import { graphql, type ResultOf } from "../api/graphql";
import { isBehindRetention } from "../api/http";
import { type Answer, useAnswer } from "../api/queries";
import { count, percent, ratio } from "../format";
import { Stat, Stats } from "../ui/Figures";
import { hasFailed, Panel } from "../ui/Panel";
import { type Changes, href } from "../url";
import { Money, useBilled } from "./Money";
import { hasStatuses } from "./Sums";
import type { Scope } from "./scope";
import { type Snapshot, useTotals } from "./snapshot";

function Amounts({ metrics }: { metrics: Snapshot["metrics"] }) {
  const unanswered = metrics.count - metrics.approvedCount - metrics.declinedCount;
  const mean = (
    <>
      <Money amounts={metrics.amounts} billing={metrics.billing} field="mean" /> on average
    </>
  );
  return (
    <>
      {hasStatuses(metrics) && (
        <Stat label="Approved" note={unanswered > 0 && `${count(unanswered)} with no status left out`}>
          <Money amounts={metrics.amounts} billing={metrics.billing} field="approvedTotal" />
        </Stat>
      )}
      <Stat label={hasStatuses(metrics) ? "Attempted" : "Amount"} note={metrics.count > 0 && mean}>
        <Money amounts={metrics.amounts} billing={metrics.billing} field="total" />
      </Stat>
    </>
  );
}

// Asked apart from the other totals, since retention can refuse these alone.
const AftermathQuery = graphql(`
  query Aftermath($where: TransactionFilter, $billed: Boolean!) {
    activity(where: $where) {
      metrics {
        chargebackCount chargebackRatio
        amounts { currency total approvedTotal netTotal chargebackTotal fraudTotal fraudLoss }
        billing @include(if: $billed) { currency netTotal chargebackTotal fraudTotal fraudLoss }
      }
    }
  }
`);

interface AftermathProps {
  answer: Answer<ResultOf<typeof AftermathQuery>>;
  /** A link to the transactions that were charged back. */
  chargedBack(text: string): ReactNode;
}

/** What the payments came to in the end. Net amounts and chargebacks show only where there are adjustments. */
function Aftermath({ answer, chargedBack }: AftermathProps) {
  const metrics = hasFailed(answer) || answer.outdated ? undefined : answer.data?.activity.metrics;
  const sums = { amounts: metrics?.amounts ?? [], billing: metrics?.billing };
  const problem = isBehindRetention(answer.error)
    ? "Retention has dropped these days"
    : answer.error?.message;
  const attempted = (
    <>
      of <Money {...sums} field="fraudTotal" /> attempted
    </>
  );
  const adjusted = sums.amounts.some((each) => ![each.total, each.approvedTotal].includes(each.netTotal));
  return (
    <>
      <Stat label="Fraud loss" note={sums.amounts.length ? attempted : problem}>
        <Money {...sums} field="fraudLoss" />
      </Stat>
      {adjusted && (
        <Stat label="Net" note="paid or held, less refunds">
          <Money {...sums} field="netTotal" />
        </Stat>
      )}
      {!!metrics?.chargebackCount && (
        <Stat label="Charged back" note={chargedBack(`${percent(metrics.chargebackRatio)} of payments`)}>
          <Money {...sums} field="chargebackTotal" />
        </Stat>
      )}
    </>
  );
}

const NO_RATE = "billing_amount is None";

const NoRateQuery = graphql(
  "query NoRate($where: TransactionFilter) { activity(where: $where) { metrics { amounts { currency total } } } }",
);

/** What the transactions with no rate come to, in their own currencies. */
function Unconverted({ where, every }: Pick<Scope, "where" | "every">) {
  const answer = useAnswer(NoRateQuery, { where: { ...where, condition: NO_RATE } }, { every });
  return <Money amounts={answer.data?.activity.metrics.amounts ?? []} field="total" />;
}

export function Totals({ scope: { where, every, params } }: { scope: Scope }) {
  const loss = useAnswer(AftermathQuery, { where, billed: useBilled() }, { every });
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
            <Aftermath answer={loss} chargedBack={(text) => search({ chargedBack: "0.0001" }, text)} />
            {!!metrics.unconvertedCount && (
              <Stat
                label="No rate"
                note={search(
                  { condition: NO_RATE },
                  `${count(metrics.unconvertedCount)} left out of the sums`,
                )}
              >
                <Unconverted where={where} every={every} />
              </Stat>
            )}
          </Stats>
        );
      }}
    </Panel>
  );
}
