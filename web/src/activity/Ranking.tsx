import { Link } from "wouter";
import { graphql, type ResultOf } from "../api/graphql";
import { useAnswer } from "../api/queries";
import { count, percent } from "../format";
import { Bar } from "../ui/Figures";
import { Empty, Panel } from "../ui/Panel";
import { href } from "../url";
import { cardName, entityHref } from "./links";
import { Money } from "./Money";
import type { Scope } from "./scope";
import "./Ranking.css";

export const GroupName = graphql(`
  fragment GroupName on Group { key card { display } account { name } category { name } }
`);

export function groupName({ key, card, account, category }: ResultOf<typeof GroupName>): string | undefined {
  return (card ? cardName(card) : (account?.name ?? category?.name ?? key[0])) ?? undefined;
}

const RankingQuery = graphql(
  `
  query Ranking(
    $where: TransactionFilter, $by: Dimension!, $orderBy: Measure! = COUNT,
    $direction: Direction! = DESC, $having: [Threshold!]
  ) {
    activity(where: $where) {
      groups(by: [$by], orderBy: $orderBy, direction: $direction, having: $having, first: 9) {
        nodes { ...GroupName metrics { count approvalRate fraudCount amounts { currency total } } }
      }
    }
  }
`,
  [GroupName],
);

const ROWS = 8; // One more is asked for, since the group with no value is dropped.
const ENOUGH = 20;

const RANKINGS = {
  merchant: { title: "Top merchants", by: "MERCHANT" },
  category: { title: "Top categories", by: "CATEGORY" },
  account: { title: "Top accounts", by: "ACCOUNT" },
  card: { title: "Top cards", by: "CARD" },
  location: { title: "Top locations", by: "LOCATION" },
  bin: { title: "Lowest approval by BIN", by: "BIN" },
} as const;

export type Ranked = keyof typeof RANKINGS;

export function Ranking({ of, scope: { where, range, params } }: { of: Ranked; scope: Scope }) {
  const { title, by } = RANKINGS[of];
  const worst = of === "bin";
  const answer = useAnswer(
    RankingQuery,
    worst
      ? {
          where,
          by,
          orderBy: "APPROVAL_RATE",
          direction: "ASC",
          having: [{ measure: "COUNT", range: { gte: ENOUGH } }],
        }
      : { where, by },
    // Rankings cost more than totals and move less.
    { every: range.every && range.every * 3 },
  );
  const link = (id: string) =>
    of === "category" || of === "location"
      ? href("/search", { ...params, [of]: id })
      : entityHref(of, id, range.params);

  return (
    <Panel title={title} hint={!worst && "by count"} answer={answer} height={270}>
      {({ activity }) => {
        const groups = (activity.groups?.nodes ?? [])
          .filter(({ key, metrics }) => key[0] != null && !(worst && metrics.approvalRate === null))
          .slice(0, ROWS);
        const most = groups[0]?.metrics.count;
        if (!most) {
          return (
            <Empty>
              {worst
                ? `No BIN has ${ENOUGH} transactions and a status here.`
                : `No transaction here names its ${of}.`}
            </Empty>
          );
        }
        return (
          <ol className="ranking">
            {groups.map(({ metrics, ...group }) => (
              <li key={group.key[0]}>
                <Link href={link(group.key[0] ?? "")}>
                  <span className="clip">{groupName(group)}</span>
                  <span className="muted">
                    {worst ? (
                      `of ${count(metrics.count)}`
                    ) : (
                      <Money amounts={metrics.amounts} field="total" short />
                    )}
                  </span>
                  <strong>{worst ? percent(metrics.approvalRate) : count(metrics.count)}</strong>
                  <Bar
                    share={worst ? (metrics.approvalRate ?? 0) : metrics.count / most}
                    tone={worst ? "good" : "accent"}
                  />
                </Link>
              </li>
            ))}
          </ol>
        );
      }}
    </Panel>
  );
}
