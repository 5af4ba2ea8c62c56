import type { ReactNode } from "react";
import { Link } from "wouter";
import { type Dimension, graphql, type ResultOf, type VariablesOf } from "../api/graphql";
import { useAnswer } from "../api/queries";
import { count, percent, plural } from "../format";
import type { Tone } from "../ui/Badge";
import { Bar } from "../ui/Figures";
import { Empty, Panel } from "../ui/Panel";
import { href } from "../url";
import { GroupName, groupName } from "./groups";
import { entityHref } from "./links";
import { useBilled } from "./Money";
import { SumFields, Sums } from "./Sums";
import type { Scope } from "./scope";
import "./Ranking.css";

const RankingQuery = graphql(
  `
  query Ranking(
    $where: TransactionFilter, $by: Dimension!, $orderBy: Measure! = COUNT,
    $direction: Direction! = DESC, $having: [Threshold!], $billed: Boolean!
  ) {
    activity(where: $where) {
      groups(by: [$by], orderBy: $orderBy, direction: $direction, having: $having, first: 9) {
        nodes { ...GroupName metrics { ...SumFields approvalRate fraudCount } }
      }
    }
  }
`,
  [GroupName, SumFields],
);

type Metrics = NonNullable<ResultOf<typeof RankingQuery>["activity"]["groups"]>["nodes"][number]["metrics"];

/** What groups are ranked by, and how a row shows it. */
interface Measure {
  order: Omit<VariablesOf<typeof RankingQuery>, "where" | "by" | "billed">;
  tone: Tone;
  value(metrics: Metrics): number | null;
  format(value: number | null): string;
  aside(metrics: Metrics): ReactNode;
  /** The value that fills a bar. By default, the first row's. */
  full?: number;
  none: string;
}

const ROWS = 8; // One more is asked for, since the group with no value is dropped.
const ENOUGH = 20;

const outOf = (metrics: Metrics) => `of ${plural(metrics.count, "transaction")}`;

const VOLUME: Measure = {
  order: {},
  tone: "accent",
  value: (metrics) => metrics.count,
  format: count,
  aside: (metrics) => <Sums metrics={metrics} />,
  none: "No transaction here names one.",
};

const FRAUD: Measure = {
  order: { orderBy: "FRAUD_COUNT" },
  tone: "bad",
  value: ({ fraudCount }) => fraudCount || null,
  format: count,
  aside: outOf,
  none: "No fraud is known here.",
};

const APPROVAL: Measure = {
  order: {
    orderBy: "APPROVAL_RATE",
    direction: "ASC",
    having: [{ measure: "COUNT", range: { gte: ENOUGH } }],
  },
  tone: "good",
  value: ({ approvalRate }) => approvalRate,
  format: percent,
  aside: outOf,
  full: 1,
  none: `None here has a status and ${ENOUGH} transactions.`,
};

const RANKINGS = {
  merchants: ["Top merchants", "merchant", VOLUME],
  categories: ["Top categories", "category", VOLUME],
  accounts: ["Top accounts", "account", VOLUME],
  cards: ["Top cards", "card", VOLUME],
  locations: ["Top locations", "location", VOLUME],
  bins: ["Lowest approval by BIN", "bin", APPROVAL],
  defraudedMerchants: ["Most fraud by merchant", "merchant", FRAUD],
  defraudedCards: ["Most fraud by card", "card", FRAUD],
} as const;

export type Ranked = keyof typeof RANKINGS;

interface Props {
  of: Ranked;
  /** Shown in its place for data that lacks the field. */
  otherwise?: Ranked;
  scope: Scope;
}

export function Ranking({ of, otherwise, scope }: Props) {
  const { where, range, params, every } = scope;
  const [title, field, measure] = RANKINGS[of];
  const by = field.toUpperCase() as Dimension;
  // Rankings cost more than totals and move less.
  const answer = useAnswer(
    RankingQuery,
    { where, by, billed: useBilled(), ...measure.order },
    { every: every && every * 3 },
  );
  const groups = answer.data?.activity.groups?.nodes ?? [];
  if (otherwise && groups.length === 1 && groups[0]?.key[0] === null)
    return <Ranking of={otherwise} scope={scope} />;

  const rows = groups.flatMap((group) => {
    const [id, value] = [group.key[0], measure.value(group.metrics)];
    return id == null || value === null ? [] : { id, value, group };
  });
  const full = measure.full ?? rows[0]?.value ?? 1;
  const link = (id: string) =>
    field === "category" || field === "location"
      ? href("/search", { ...params, [field]: id })
      : entityHref(field, id, range.params);

  return (
    <Panel title={title} answer={answer} height={420}>
      {() =>
        rows.length ? (
          <ol className="ranking">
            {rows.slice(0, ROWS).map(({ id, value, group }) => (
              <li key={id}>
                <Link href={link(id)}>
                  <span className="clip">{groupName(group)}</span>
                  <strong>{measure.format(value)}</strong>
                  <Bar share={value / full} tone={measure.tone} />
                  <span className="muted">{measure.aside(group.metrics)}</span>
                </Link>
              </li>
            ))}
          </ol>
        ) : (
          <Empty>{measure.none}</Empty>
        )
      }
    </Panel>
  );
}
