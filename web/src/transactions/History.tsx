import { Link } from "wouter";
import { entityHref } from "../activity/links";
import { Money } from "../activity/Money";
import { graphql } from "../api/graphql";
import { useAnswer } from "../api/queries";
import { plural } from "../format";
import { useSession } from "../session/session";
import { Panel } from "../ui/Panel";
import { TransactionRow, TransactionTable } from "./TransactionTable";

const HistoryQuery = graphql(
  `
  query History($all: TransactionFilter, $before: TransactionFilter, $since: TransactionFilter) {
    all: activity(where: $all) { metrics { count fraudCount amounts { currency mean } billing { currency mean } } }
    since: activity(where: $since) { transactions(direction: ASC, first: 5) { nodes { ...TransactionRow } } }
    before: activity(where: $before) { transactions(first: 10) { nodes { ...TransactionRow } } }
  }
`,
  [TransactionRow],
);

interface Props {
  kind: "card" | "account";
  id: string;
  around: { id: string; occurredAt: string };
}

/** What the card, or else the account, did just before and after a transaction. */
export function History({ kind, id, around: { id: selected, occurredAt } }: Props) {
  const all = { [kind]: [id] };
  const answer = useAnswer(HistoryQuery, {
    all: { ...all, from: useSession().keptFrom },
    before: { ...all, to: occurredAt },
    since: { ...all, from: occurredAt },
  });
  const metrics = answer.data?.all.metrics;
  const hint = metrics && (
    <>
      {plural(metrics.count, "transaction")} · {metrics.fraudCount} fraud · mean attempt{" "}
      <Money amounts={metrics.amounts} billing={metrics.billing} field="mean" />
    </>
  );
  const more = (
    <Link href={entityHref(kind, id)} className="button small">
      See all
    </Link>
  );
  return (
    <Panel title={`This ${kind}`} hint={hint} actions={more} answer={answer} height={300}>
      {({ since, before }) => (
        <TransactionTable
          rows={[...(since.transactions?.nodes.toReversed() ?? []), ...(before.transactions?.nodes ?? [])]}
          without={["card", "account"]}
          selected={selected}
        />
      )}
    </Panel>
  );
}
