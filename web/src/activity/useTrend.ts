import { graphql, type ResultOf } from "../api/graphql";
import { useAnswer } from "../api/queries";
import { grainFor } from "../time/range";
import { useBilled } from "./Money";
import type { Scope } from "./scope";

const MonthsQuery = graphql(`
  query Months($where: TransactionFilter, $timeZone: String!) {
    activity(where: $where, timeZone: $timeZone) { series(every: MONTH) { start end metrics { count } } }
  }
`);

const TrendQuery = graphql(
  `
  query Trend($where: TransactionFilter, $timeZone: String!, $every: Grain!, $billed: Boolean!) {
    activity(where: $where, timeZone: $timeZone) {
      series(every: $every) {
        start end
        metrics {
          count approvedCount declinedCount approvalRate fraudCount fraudRate flaggedCount
          amounts { currency total approvedTotal fraudTotal }
          billing @include(if: $billed) { currency total approvedTotal fraudTotal }
        }
      }
    }
  }
`,
);

type Month = NonNullable<ResultOf<typeof MonthsQuery>["activity"]["series"]>[number];

/** A few rows from long before all the others, such as one dated 1970, would squeeze the rest into a sliver. */
function withoutStrays(months: Month[]): { kept: Month[]; strays: number } {
  const total = months.reduce((sum, { metrics }) => sum + metrics.count, 0);
  const few = Math.min(Math.max(3, total / 100), total / 4);
  let result = { kept: months, strays: 0 };
  let before = 0;
  let lastBusy = 0;
  for (const [place, { metrics }] of months.entries()) {
    if (!metrics.count || before > few) continue;
    const [gap, rest] = [place - lastBusy, months.length - place];
    if (gap > Math.max(12, rest)) result = { kept: months.slice(place), strays: before };
    before += metrics.count;
    lastBusy = place;
  }
  return result;
}

/** The series behind a page's charts. They share this question, and so one request. */
export function useTrend({ where, range, every }: Scope) {
  const { timeZone } = range;
  // "All" is as long as the history of this card or merchant, which may be far shorter than the store's.
  const measured = range.preset === "all";
  const months = useAnswer(MonthsQuery, { where, timeZone }, { enabled: measured });
  const { kept, strays } = withoutStrays((measured && months.data?.activity.series) || []);
  const [first, last] = [kept[0], kept.at(-1)];
  const own = first && last ? Date.parse(last.end) - Date.parse(first.start) : Infinity;
  const grain = grainFor(Math.min(own, range.to - range.from));
  const answer = useAnswer(
    TrendQuery,
    { where: strays ? { ...where, from: first?.start } : where, timeZone, every: grain, billed: useBilled() },
    { every, enabled: !measured || !!months.error || (!!months.data && !months.outdated) },
  );
  return { answer, grain, strays };
}
