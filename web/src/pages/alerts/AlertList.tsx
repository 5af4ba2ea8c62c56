import { Link } from "wouter";
import { cardName } from "../../activity/links";
import { money } from "../../format";
import { reveal } from "../../queue/useSelection";
import { useStore } from "../../store";
import { Ago } from "../../time/Time";
import { draftNotes } from "../../transactions/notes";
import { Badge } from "../../ui/Badge";
import type { Alert } from "./useAlerts";
import "../../queue/QueueList.css";

interface Props {
  alerts: Alert[];
  /** A transaction's id. */
  selected?: string;
  link(transactionId: string): string;
}

export function AlertList({ alerts, selected, link }: Props) {
  const drafts = useStore(draftNotes);
  // A payment and its increments may each have an alert, and one verdict resolves them all.
  const ids = alerts.map(({ transaction }) => transaction.id);
  const firsts = alerts.filter(({ transaction }, place) => ids.indexOf(transaction.id) === place);
  return (
    <ol className="queue-list">
      {firsts.map(
        ({
          raisedAt,
          adjustment,
          decision,
          transaction: { id, merchant, card, amount, currency, label },
        }) => (
          <li key={id} ref={id === selected ? reveal : undefined}>
            <Link href={link(id)} aria-current={id === selected || undefined}>
              <span className="row">
                <strong className="clip grow">{merchant?.name ?? (card ? cardName(card) : id)}</strong>
                <strong>
                  {money(amount, currency, "exact")}
                  {adjustment && ` + ${money(adjustment.amount, currency, "exact")}`}
                </strong>
              </span>
              <span className="row muted">
                <Badge value={label ?? decision.outcome} />
                <span className="clip grow">
                  {decision.hits
                    .flatMap(({ rule, exempt }) => (rule.mode === "LIVE" && !exempt ? rule.name : []))
                    .join(", ")}
                </span>
                {drafts.has(id) && <span className="badge accent">Unsaved note</span>}
                <Ago at={raisedAt} />
              </span>
            </Link>
          </li>
        ),
      )}
    </ol>
  );
}
