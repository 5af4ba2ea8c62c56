import { TimeChart } from "../charts/TimeChart";
import { count, MISSING, money, percent, percentTick, ratio } from "../format";
import type { Tone } from "../ui/Badge";
import { Segments, Select } from "../ui/Choices";
import { Panel } from "../ui/Panel";
import { adjustParams, useChoice } from "../url";
import { useByUse } from "./Money";
import { hasStatuses } from "./Sums";
import type { Scope } from "./scope";
import { useTrend } from "./useTrend";

interface Props {
  scope: Scope;
  height?: number;
}

/** A sliding range cuts its first bucket to a sliver, whose rates would be noise that sets the scale. */
function fromFirstWhole<Point extends { start: string }>(points: Point[] | null, { range }: Scope): Point[] {
  return (points ?? []).filter(
    ({ start }, index) => index > 0 || !range.where.last || Date.parse(start) >= range.from,
  );
}

export function Volume({ scope, height = 200 }: Props) {
  const { answer, grain, strays } = useTrend(scope);
  const aside = strays ? `${count(strays)} much older not drawn` : "drag to zoom";
  const hint = `by ${grain.toLowerCase()} · ${aside}`;
  return (
    <Panel title="Volume" hint={hint} answer={answer} height={height + 27}>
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
    <Panel title="Approval rate" answer={useTrend(scope).answer} height={177}>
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
    <Panel title="Fraud and flagged rates" answer={useTrend(scope).answer} height={177}>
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

const FEW_CURRENCIES = 3;
const ALL = "all";

export function Amount({ scope }: Props) {
  const { answer } = useTrend(scope);
  const points = answer.data?.activity.series ?? [];
  // Only the currencies that are here can be chosen, so that the chart never opens blank.
  const present = useByUse(points.flatMap(({ metrics }) => metrics.amounts));
  const billedIn = points[0]?.metrics.billing?.currency;
  const together = present.some(({ currency }) => billedIn && currency !== billedIn);
  const choices: Record<string, string> = {
    ...(together && { [ALL]: `All, in ${billedIn}` }),
    ...Object.fromEntries(present.map(({ currency }) => [currency, currency])),
  };
  const choice = useChoice("currency", choices);
  const currency = (choice === ALL && billedIn) || choice;
  const sumsOf = ({ amounts, billing }: (typeof points)[number]["metrics"]) =>
    choice === ALL ? billing : amounts.find((sums) => sums.currency === currency);
  const Picker = Object.keys(choices).length > FEW_CURRENCIES ? Select : Segments;
  const picker = Object.keys(choices).length > 1 && (
    <Picker
      label="Currency"
      unlabelled
      choices={choices}
      value={choice}
      onChange={(code) => adjustParams({ currency: code })}
    />
  );
  const bars = (label: string, tone: Tone, field: "total" | "approvedTotal" | "fraudTotal") => ({
    label,
    tone,
    shape: "bars" as const,
    value: ({ metrics }: (typeof points)[number]) =>
      currency ? Number(sumsOf(metrics)?.[field] ?? 0) : null,
  });
  const sums = points.some(({ metrics }) => hasStatuses(metrics))
    ? [bars("Attempted", "plain", "total"), bars("Approved", "accent", "approvedTotal")]
    : [bars("Total", "accent", "total")];
  return (
    <Panel title="Amount" actions={picker} answer={answer} height={177}>
      {() => (
        <TimeChart
          label="Amount over time"
          points={points}
          series={[...sums, bars("Fraud", "bad", "fraudTotal")]}
          format={(value) => (value == null ? MISSING : money(value, currency))}
          y={{ tick: (value) => money(value, currency, "compact") }}
        />
      )}
    </Panel>
  );
}
