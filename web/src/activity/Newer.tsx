import { useEffect, useState } from "react";
import { type Filter, graphql } from "../api/graphql";
import { refresh, useAnswer } from "../api/queries";
import { count } from "../format";
import { adjustParams } from "../url";
import { type Snapshot, useTotals } from "./snapshot";
import "./Newer.css";

const NewerQuery = graphql(`
  query Newer($same: TransactionFilter, $later: TransactionFilter, $slides: Boolean!) {
    same: activity(where: $same) { metrics { count approvedCount fraudCount } }
    later: activity(where: $later) @include(if: $slides) { metrics { count } }
  }
`);

const CHECK_MS = 3000;

/** Reads the page again, from its first row. */
function showNewest(): void {
  adjustParams({ after: null });
  refresh();
}

function Sign({ where, snapshot: { to, metrics: shown } }: { where: Filter; snapshot: Snapshot }) {
  const { last } = where;
  // The range is held where it was, or the rows that have slid out of it would hide as many new ones.
  const variables = {
    same: { ...where, to },
    later: last ? { ...where, last: undefined, from: to, or: [{ last }] } : null,
    slides: !!last,
  };
  const [due, setDue] = useState(false);
  useEffect(() => {
    const timer = setTimeout(setDue, CHECK_MS, true);
    return () => clearTimeout(timer);
  }, []);
  const { data } = useAnswer(NewerQuery, variables, { enabled: due, every: CHECK_MS, fresh: true });
  if (!data) return null;
  const now = data.same.metrics;
  const more = now.count - shown.count + (data.later?.metrics.count ?? 0);
  const changed = (["count", "approvedCount", "fraudCount"] as const).some(
    (name) => now[name] !== shown[name],
  );
  if (more <= 0 && !changed) return null;
  return (
    <button type="button" className="button primary" onClick={showNewest}>
      {more > 0 ? `${count(more)} more since this was read` : "This has changed since it was read"} · Refresh
    </button>
  );
}

/** On a page that holds still, says when its transactions are no longer all there are. */
export function Newer({ where }: { where: Filter }) {
  const { answer, snapshot } = useTotals(where);
  return (
    <div role="status" className="newer">
      {snapshot && !answer.refreshing && (
        <Sign key={JSON.stringify(snapshot)} where={where} snapshot={snapshot} />
      )}
    </div>
  );
}
