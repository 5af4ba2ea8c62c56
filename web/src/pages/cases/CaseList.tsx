import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { count, money, plural } from "../../format";
import { entityOf } from "../../links/ring";
import { reveal } from "../../queue/useSelection";
import { useStore } from "../../store";
import { Ago } from "../../time/Time";
import { draftNotes } from "../../transactions/notes";
import { Badge } from "../../ui/Badge";
import { here } from "../../url";
import { noteKey } from "./actions";
import "../../queue/QueueList.css";

export const CaseRow = graphql(`
  fragment CaseRow on Case {
    id version state priority assignee label overdue openedAt alertCount memberCount rules
    account { id name } card { id display } amounts { currency total }
  }
`);

export type Row = ResultOf<typeof CaseRow>;

export const subjectOf = (of: Row) =>
  of.memberCount ? `A ring of ${count(of.memberCount)}` : entityOf(of).name || "One transaction";

export const sumsText = (amounts: Row["amounts"]) =>
  amounts.map(({ total, currency }) => money(total, currency, "exact")).join(" + ");

/** How it ended, or else whatever about it is out of the ordinary. */
export function CaseMarks({ of: { state, label, priority, overdue, alertCount } }: { of: Row }) {
  if (state === "CLOSED") return <Badge value={label ?? (alertCount ? "DISMISSED" : "MERGED")} />;
  return (
    <>
      {priority !== "NORMAL" && <Badge value={priority} />}
      {overdue && <Badge value="OVERDUE" />}
      {state === "SNOOZED" && <Badge value={state} />}
    </>
  );
}

export function CaseList({ cases, selected }: { cases: Row[]; selected?: string }) {
  const drafts = useStore(draftNotes);
  return (
    <ol className="queue-list">
      {cases.map((each) => (
        <li key={each.id} ref={each.id === selected ? reveal : undefined}>
          <Link href={here({ id: each.id })} aria-current={each.id === selected || undefined}>
            <span className="row wrap subject">
              <strong className="clip grow">{subjectOf(each)}</strong>
              <strong>{sumsText(each.amounts)}</strong>
            </span>
            <span className="row muted">
              <CaseMarks of={each} />
              <span className="clip grow">
                {plural(each.alertCount, "alert")} · {each.rules.join(", ")}
              </span>
              {drafts.has(noteKey(each.id)) && <span className="badge accent">Unsaved note</span>}
              {each.assignee && <span className="badge plain clip assignee">{each.assignee}</span>}
              <Ago at={each.openedAt} />
            </span>
          </Link>
        </li>
      ))}
    </ol>
  );
}
