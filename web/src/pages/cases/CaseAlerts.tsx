import { Link } from "wouter";
import { cardName, EntityLink } from "../../activity/links";
import { MISSING, money } from "../../format";
import { Time } from "../../time/Time";
import { toggled } from "../../toggled";
import { Badge } from "../../ui/Badge";
import { Table } from "../../ui/Table";
import { here } from "../../url";
import { type Case, cardsOf } from "./caseQuery";

interface Props {
  of: Case;
  /** The ids of the transactions that the verdict is not for. */
  unticked: string[];
  /** Left out where no verdict can be given. */
  onChange?(unticked: string[]): void;
}

export function CaseAlerts({ of, unticked, onChange }: Props) {
  const rows = of.alerts.nodes.map(({ id, state, adjustment, decision, transaction }) => ({
    ...transaction,
    alertId: id,
    state,
    decision,
    increment: adjustment?.amount,
  }));
  const toggle = (id: string) => onChange?.(toggled(unticked, id));
  const severalCards = cardsOf(of).length > 1;
  const ticks = onChange !== undefined && of.alertCount > 1;
  return (
    <Table
      className="case-alerts"
      rows={rows}
      rowKey={({ alertId }) => alertId}
      empty="Its alerts have moved to another case."
      columns={[
        {
          title: "Time",
          cell: ({ id, occurredAt, label, amount, currency }) => (
            <span className="row">
              {ticks && (
                <input
                  type="checkbox"
                  aria-label={`Include ${money(amount, currency, "exact")}, ${id}`}
                  checked={!label && !unticked.includes(id)}
                  disabled={label !== null}
                  onChange={() => toggle(id)}
                />
              )}
              <Link href={here({ transaction: id })} className="muted">
                <Time at={occurredAt} />
              </Link>
            </span>
          ),
        },
        {
          title: "Merchant",
          kind: "text",
          cell: ({ merchant, occurredAt, card }) => (
            <>
              {merchant ? <EntityLink kind="merchant" id={merchant.name} at={occurredAt} /> : MISSING}
              {severalCards && card && (
                <div className="muted clip">
                  <EntityLink kind="card" id={card.id} name={cardName(card)} />
                </div>
              )}
            </>
          ),
        },
        {
          title: "Amount",
          kind: "number",
          cell: ({ amount, increment, currency }) =>
            `${increment ? "+ " : ""}${money(increment ?? amount, currency, "exact")}`,
        },
        {
          title: "State",
          cell: ({ state, label, decision, status }) => (
            <span className="row marks">
              <Badge value={label ?? (state === "OPEN" ? decision.outcome : state)} />
              {status === "DECLINED" && <Badge value={status} />}
            </span>
          ),
        },
      ]}
    />
  );
}
