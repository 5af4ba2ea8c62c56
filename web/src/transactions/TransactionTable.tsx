import { Link } from "wouter";
import { cardName, EntityLink, type Kind } from "../activity/links";
import { graphql, type ResultOf } from "../api/graphql";
import { count, money } from "../format";
import { useSession } from "../session/session";
import { Time } from "../time/Time";
import { Badge } from "../ui/Badge";
import { type Column, Table } from "../ui/Table";
import { here } from "../url";
import "./TransactionTable.css";

export const TransactionRow = graphql(`
  fragment TransactionRow on Transaction {
    id occurredAt amount currency billingAmount status label riskScore
    card { id display } account { id name } merchant { name } decision { outcome }
  }
`);

export type Row = ResultOf<typeof TransactionRow>;
export type Order = "OCCURRED_AT" | "AMOUNT" | "RISK_SCORE";

/** The score above which the server counts a transaction in `highRiskCount`. */
const HIGH_RISK = 60;

/** Only what is out of the ordinary, so that it stands out in a list. */
function Marks({ transaction: { status, decision, label } }: { transaction: Row }) {
  const marks = [
    decision?.outcome !== "ALLOW" && decision?.outcome,
    status === "DECLINED" && status,
    label === "FRAUD" && label,
  ];
  return <span className="row marks">{marks.map((mark) => mark && <Badge key={mark} value={mark} />)}</span>;
}

/** What a transaction in another currency comes to in the store's. */
export function Billed({ transaction: { currency, billingAmount } }: { transaction: Row }) {
  const { billedIn } = useSession();
  if (!billedIn || currency === billedIn) return null;
  return (
    <span className="muted">{billingAmount ? `≈\u00a0${money(billingAmount, billedIn)}` : "(no rate)"}</span>
  );
}

export const RISK_COLUMN: Column<Row> = {
  title: "Risk",
  kind: "number",
  cell({ riskScore }) {
    if (riskScore === null) return null;
    return riskScore > HIGH_RISK ? (
      <strong className="toned bad">{count(riskScore)}</strong>
    ) : (
      <span className="muted">{count(riskScore)}</span>
    );
  },
};

export const FLAGS_COLUMN: Column<Row> = { title: "Flags", cell: (row) => <Marks transaction={row} /> };

interface Props {
  rows: readonly Row[];
  /** Columns that the page makes needless. */
  without?: Kind[];
  selected?: string;
  sort?(order: Order): Column<Row>["sort"];
}

export function TransactionTable({ rows, without = [], selected, sort }: Props) {
  const shows = (kind: Exclude<Kind, "bin">) => !without.includes(kind) && rows.some((row) => row[kind]);
  return (
    <Table
      className="transactions"
      rows={rows}
      rowKey={({ id }) => id}
      selected={({ id }) => id === selected}
      empty="No transactions match."
      columns={[
        {
          title: "Time",
          sort: sort?.("OCCURRED_AT"),
          cell: ({ id, occurredAt }) => (
            <Link href={here({ transaction: id })} className="muted">
              <Time at={occurredAt} />
            </Link>
          ),
        },
        shows("merchant") && {
          title: "Merchant",
          kind: "text",
          cell: ({ merchant, occurredAt }) =>
            merchant && <EntityLink kind="merchant" id={merchant.name} at={occurredAt} />,
        },
        shows("card") && {
          title: "Card",
          kind: "text",
          cell: ({ card }) => card && <EntityLink kind="card" id={card.id} name={cardName(card)} />,
        },
        shows("account") && {
          title: "Account",
          kind: "text",
          cell: ({ account }) => account && <EntityLink kind="account" {...account} />,
        },
        {
          title: "Amount",
          kind: "number",
          sort: sort?.("AMOUNT"),
          cell: (row) => (
            <Link href={here({ transaction: row.id })} tabIndex={-1}>
              <Billed transaction={row} /> {money(row.amount, row.currency, "exact")}
            </Link>
          ),
        },
        rows.some(({ riskScore }) => riskScore !== null) && { ...RISK_COLUMN, sort: sort?.("RISK_SCORE") },
        FLAGS_COLUMN,
      ]}
    />
  );
}
