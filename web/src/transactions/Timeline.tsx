import { graphql, type ResultOf } from "../api/graphql";
import { money, words } from "../format";
import { Time } from "../time/Time";
import { Badge } from "../ui/Badge";
import { Table } from "../ui/Table";
import { Explanation } from "./Why";

export const Life = graphql(
  `
  fragment Life on Transaction {
    id occurredAt amount currency status netAmount chargebackTotal decision { outcome }
    adjustments { id kind occurredAt amount reason decision { outcome ...Explanation } }
  }
`,
  [Explanation],
);

type Payment = ResultOf<typeof Life>;

/** These lower the amount that they apply to. */
const LOWERING = ["REVERSAL", "REFUND", "CHARGEBACK_REVERSAL"];

/** A payment's authorisation and all that happened to it since, in order of time. */
export function Timeline({ payment }: { payment: Payment }) {
  const { occurredAt, amount, currency, status, decision } = payment;
  const first = { id: "", kind: "AUTHORISATION", occurredAt, amount, reason: null, decision };
  const signed = (kind: string, amount: string) =>
    `${kind === "INCREMENT" ? "+" : LOWERING.includes(kind) ? "−" : ""}${money(amount, currency, "exact")}`;
  return (
    <Table
      className="transactions"
      rows={[first, ...payment.adjustments]}
      rowKey={({ id }) => id}
      empty=""
      columns={[
        { title: "Time", cell: ({ occurredAt }) => <Time at={occurredAt} /> },
        {
          title: "Event",
          kind: "text",
          cell: (event) => (
            <span className="row">
              {words(event.kind)}
              {event.reason && (
                <span className="muted clip" title={event.reason}>
                  {event.reason}
                </span>
              )}
              {event.decision && event.decision.outcome !== "ALLOW" && (
                <Badge value={event.decision.outcome} />
              )}
              {event === first && status === "DECLINED" && <Badge value={status} />}
            </span>
          ),
        },
        { title: "Amount", kind: "number", cell: ({ kind, amount }) => signed(kind, amount) },
      ]}
    />
  );
}

/** Where the timeline ends up. */
export function describeNet({ netAmount, chargebackTotal, currency }: Payment): string {
  const disputed = Number(chargebackTotal)
    ? ` · ${money(chargebackTotal, currency, "exact")} charged back`
    : "";
  return `${money(netAmount, currency, "exact")} net${disputed}`;
}
