import { graphql } from "../api/graphql";
import { useAnswer } from "../api/queries";
import { TimeChart } from "../charts/TimeChart";
import { MISSING, money, percent, percentTick, ratio } from "../format";
import { useSession } from "../session/session";
import { Select } from "../ui/Choices";
import { Panel } from "../ui/Panel";
import { setParams, useChoice } from "../url";
import type { Scope } from "./scope";

const TrendQuery = graphql(`
  query Trend($where: TransactionFilter, $timeZone: String!, $every: Grain!) {
    activity(where: $where, timeZone: $timeZone) {
      series(every: $every) {
        start end
        metrics { count approvalRate fraudCount fraudRate flaggedCount amounts { currency total fraudTotal } }
      }
    }
  }
`);

interface Props {
  scope: Scope;
  height?: number;
}

/** The charts of one page share this question, and so one request. */
function useTrend({ where, range }: Scope) {
  return useAnswer(TrendQuery, { where, timeZone: range.timeZone, every: range.grain }, range);
}

/** A sliding range cuts its first bucket to a sliver, whose rates would be noise that sets the scale. */
function fromFirstWhole<Point extends { start: string }>(points: Point[] | null, { range }: Scope): Point[] {
  return (points ?? []).filter(
    ({ start }, index) => index > 0 || !range.where.last || Date.parse(start) >= range.from,
  );
}

export function Volume({ scope, height = 200 }: Props) {
  const hint = `by ${scope.range.grain.toLowerCase()} · drag to zoom`;
  return (
    <Panel title="Volume" hint={hint} answer={useTrend(scope)} height={height + 27}>
      {({ activity }) => (
        <TimeChart
          label="Transactions over time"
          height={height}
          points={activity.series ?? []}
          series={[
            { label: "Transactions", tone: "accent", shape: "bars", value: ({ metrics }) => metrics.count },
            { label: "Flagged", tone: "warn", shape: "bars", value: ({ metrics }) => metrics.flaggedCount },
            { label: "Fraud", tone: "bad", shape: "bars", value: ({ metrics }) => metrics.fraudCount },
          ]}
        />
      )}
    </Panel>
  );
}

export function Approval({ scope }: Props) {
  return (
    <Panel title="Approval rate" answer={useTrend(scope)} height={177}>
      {({ activity }) => {
        const points = fromFirstWhole(activity.series, scope);
        const lowest = Math.min(0.9, ...points.map(({ metrics }) => metrics.approvalRate ?? 1));
        return (
          <TimeChart
            label="Approval rate over time"
            empty="No transaction here has a status."
            points={points}
            series={[
              {
                label: "Approved",
                tone: "good",
                shape: "area",
                value: ({ metrics }) => metrics.approvalRate,
              },
            ]}
            format={percent}
            y={{ tick: percentTick, range: [Math.floor(lowest * 10) / 10, 1] }}
          />
        );
      }}
    </Panel>
  );
}

export function FraudRate({ scope }: Props) {
  return (
    <Panel title="Fraud and flagged rates" answer={useTrend(scope)} height={177}>
      {({ activity }) => (
        <TimeChart
          label="Fraud and flagged rates over time"
          points={fromFirstWhole(activity.series, scope)}
          series={[
            {
              label: "Flagged",
              tone: "warn",
              shape: "line",
              value: ({ metrics }) => ratio(metrics.flaggedCount, metrics.count),
            },
            { label: "Fraud", tone: "bad", shape: "line", value: ({ metrics }) => metrics.fraudRate },
          ]}
          format={percent}
          y={{ tick: percentTick }}
        />
      )}
    </Panel>
  );
}

export function Amount({ scope }: Props) {
  const choices = Object.fromEntries(useSession().currencies.map((code) => [code, code]));
  const currency = useChoice("currency", choices);
  const picker = Object.keys(choices).length > 1 && (
    <Select
      label="Currency"
      unlabelled
      choices={choices}
      value={currency}
      onChange={(code) => setParams({ currency: code })}
    />
  );
  return (
    <Panel title="Amount" actions={picker} answer={useTrend(scope)} height={177}>
      {({ activity }) => (
        <TimeChart
          label="Amount over time"
          points={(activity.series ?? []).map(({ metrics, ...bucket }) => ({
            ...bucket,
            sums: metrics.amounts.find((sums) => sums.currency === currency),
          }))}
          series={[
            { label: "Total", tone: "accent", shape: "bars", value: ({ sums }) => Number(sums?.total ?? 0) },
            {
              label: "Fraud",
              tone: "bad",
              shape: "bars",
              value: ({ sums }) => Number(sums?.fraudTotal ?? 0),
            },
          ]}
          format={(value) => (value == null ? MISSING : money(value, currency))}
          y={{ tick: (value) => money(value, currency, "compact") }}
        />
      )}
    </Panel>
  );
}
