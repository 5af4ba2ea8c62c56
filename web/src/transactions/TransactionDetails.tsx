import type { ReactNode } from "react";
import { Link } from "wouter";
import { cardName, EntityLink } from "../activity/links";
import { graphql, type ResultOf } from "../api/graphql";
import { useAnswer } from "../api/queries";
import { count, money, words } from "../format";
import { useMay } from "../session/session";
import { Time } from "../time/Time";
import { Badge } from "../ui/Badge";
import { attributeFacts, Facts } from "../ui/Figures";
import { Empty, Panel } from "../ui/Panel";
import { href } from "../url";
import { CaseLink } from "./CaseLink";
import { History } from "./History";
import { describeNet, Life, Timeline } from "./Timeline";
import { Billed, TransactionRow } from "./TransactionTable";
import { type Reviewing, VerdictForm } from "./VerdictForm";
import { VerdictHistory } from "./VerdictHistory";
import { Standing, useVerdicts } from "./verdicts";
import { Explanation, Why } from "./Why";
import "./TransactionDetails.css";

const Details = graphql(
  `
  fragment Details on Transaction {
    ...TransactionRow
    type location country device ip email declineReason threeDSecure tags notes attributes
    card { network bin { prefix } }
    category { id name }
    items { name amount }
    ...Standing
    ...Life
    decision { ...Explanation }
  }
`,
  [TransactionRow, Explanation, Standing, Life],
);

const DetailsQuery = graphql("query Transaction($id: ID!) { transaction(id: $id) { ...Details } }", [
  Details,
]);

/** How soon a colleague's verdict shows. */
const REFRESH_MS = 5000;

type Transaction = ResultOf<typeof Details>;

function factsOf(transaction: Transaction): [string, ReactNode][] {
  const { card, account, category, status, riskScore, currency } = transaction;
  const traces = [transaction.device, transaction.ip, transaction.email];
  const sharing = (field: "device" | "ip" | "email") =>
    transaction[field] && (
      <Link href={href("/search", { [field]: transaction[field], last: "all" })}>{transaction[field]}</Link>
    );
  return [
    ["Time", <Time key="time" at={transaction.occurredAt} />],
    ["Card", card && <EntityLink kind="card" id={card.id} name={cardName(card)} />],
    ["Account", account && <EntityLink kind="account" {...account} />],
    [
      "BIN",
      card?.bin && (
        <EntityLink
          kind="bin"
          id={card.bin.prefix}
          at={transaction.occurredAt}
          name={`${card.bin.prefix} ${card.network ?? ""}`}
        />
      ),
    ],
    ["Issuer's answer", status && words(status)],
    ["Decline reason", transaction.declineReason],
    ["3-D Secure", transaction.threeDSecure],
    ["Risk score", riskScore !== null && count(riskScore)],
    ["Category", category?.name ?? category?.id],
    ["Type", transaction.type],
    ["Location", transaction.location],
    ["Country", transaction.country],
    ["Device", sharing("device")],
    ["IP address", sharing("ip")],
    ["Email", sharing("email")],
    ["Tags", transaction.tags.join(", ")],
    ["Items", transaction.items.map(({ name, amount }) => `${name} ${money(amount, currency)}`).join(", ")],
    ["Notes", transaction.notes],
    // A file's column of devices, say, fills both the field and an attribute.
    ...attributeFacts(transaction.attributes).filter(([, value]) => !traces.includes(value)),
  ];
}

function Summary({ transaction }: { transaction: Transaction }) {
  const { amount, currency, merchant, decision, label } = transaction;
  return (
    <>
      <div className="row wrap headline">
        <strong>{money(amount, currency, "exact")}</strong>
        <Billed transaction={transaction} />
        <span className="grow">
          {merchant && <EntityLink kind="merchant" id={merchant.name} at={transaction.occurredAt} />}
        </span>
        {decision && <Badge value={decision.outcome} />}
        {label && <Badge value={label} />}
      </div>
      <Facts facts={factsOf(transaction)} />
      <VerdictHistory standing={transaction} />
    </>
  );
}

/** All that it takes to judge a transaction: what it is, why it was flagged, and what surrounds it. */
export function TransactionDetails({ id, ...reviewing }: Reviewing & { id: string }) {
  const answer = useAnswer(DetailsQuery, { id }, { every: REFRESH_MS });
  const verdicts = useVerdicts();
  const judges = useMay("review");
  const read = answer.data?.transaction;
  const transaction = read && { ...read, ...verdicts.since(read.id, answer.readAt) };
  const holder = transaction?.card ?? transaction?.account;
  return (
    <div className="stack">
      <Panel
        title="Transaction"
        hint={transaction?.id}
        actions={transaction?.alert && <CaseLink transaction={transaction.id} />}
        answer={answer}
        height={200}
      >
        {() =>
          transaction ? (
            <div className="stack padded">
              <Summary transaction={transaction} />
              {judges && (
                <VerdictForm
                  key={transaction.id}
                  standing={transaction}
                  ready={!answer.outdated}
                  {...reviewing}
                />
              )}
            </div>
          ) : (
            <Empty>There is no transaction with this id.</Empty>
          )
        }
      </Panel>
      {!!transaction?.adjustments.length && (
        <Panel title="Timeline" hint={describeNet(transaction)} answer={answer}>
          {() => <Timeline payment={transaction} />}
        </Panel>
      )}
      {transaction?.adjustments.map(
        ({ id, amount, decision }) =>
          !!decision?.hits.length && (
            <Panel
              key={id}
              title={`Why, for the increment of ${money(amount, transaction.currency, "exact")}`}
              answer={answer}
            >
              {() => <Why decision={decision} />}
            </Panel>
          ),
      )}
      {transaction?.decision && (
        <Panel title="Why" answer={answer}>
          {() => transaction.decision && <Why decision={transaction.decision} />}
        </Panel>
      )}
      {holder && transaction && (
        <History kind={transaction.card ? "card" : "account"} id={holder.id} around={transaction} />
      )}
    </div>
  );
}
