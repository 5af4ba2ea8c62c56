import { useState } from "react";
import { Ranking } from "../../activity/Ranking";
import type { Scope } from "../../activity/scope";
import { graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { count } from "../../format";
import { Panel } from "../../ui/Panel";

const SizeQuery = graphql(`
  query Size($where: TransactionFilter) { activity(where: $where) { metrics { count } } }
`);

const MANY = 2_000_000;

/** No rollup holds accounts. Over many rows the scan would slow every other panel, so it waits to be asked. */
export function TopAccounts({ scope }: { scope: Scope }) {
  const [asked, setAsked] = useState(false);
  const answer = useAnswer(SizeQuery, { where: scope.where });
  const size = answer.data?.activity.metrics.count;
  if (asked || (size !== undefined && size <= MANY))
    return <Ranking of="accounts" otherwise="cards" scope={scope} />;
  return (
    <Panel title="Top accounts" answer={answer} height={420}>
      {({ activity }) => (
        <div className="vacant">
          <p className="muted">
            This reads all {count(activity.metrics.count)} transactions, and takes a while.
          </p>
          <button type="button" className="button small" onClick={() => setAsked(true)}>
            Rank accounts
          </button>
        </div>
      )}
    </Panel>
  );
}
