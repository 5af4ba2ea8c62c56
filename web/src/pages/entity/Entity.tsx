import type { ReactNode } from "react";
import { Link, Redirect } from "wouter";
import { cardName, EntityLink, type Kind } from "../../activity/links";
import { Newer } from "../../activity/Newer";
import { type Ranked, Ranking } from "../../activity/Ranking";
import { scopeOf } from "../../activity/scope";
import { useTotals } from "../../activity/snapshot";
import { Totals } from "../../activity/Totals";
import { Amount, Approval, Volume } from "../../activity/Trends";
import { graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { Links } from "../../links/Links";
import { RangePicker } from "../../time/RangePicker";
import { useRange } from "../../time/range";
import { NoMatch, Transactions } from "../../transactions/Transactions";
import { attributeFacts, Facts } from "../../ui/Figures";
import { Page } from "../../ui/Page";
import { Frame, Loaded, Missing } from "../../ui/Panel";
import { here, href } from "../../url";
import { Profile } from "./Profile";
import { Recurring } from "./Recurring";

const KINDS: Record<Kind, { noun: string; rankings: Ranked[] }> = {
  card: { noun: "Card", rankings: ["merchants", "locations"] },
  account: { noun: "Account", rankings: ["cards", "merchants"] },
  merchant: { noun: "Merchant", rankings: ["cards", "defraudedCards", "bins"] },
  bin: { noun: "BIN", rankings: ["merchants", "defraudedMerchants", "cards"] },
};

interface Props {
  kind: Kind;
  id: string;
  title?: string;
  about?: ReactNode;
  children?: ReactNode;
}

/** What a card, an account, a merchant and a BIN all show. */
export function Entity({ kind, id, title = id, about, children }: Props) {
  const { noun, rankings } = KINDS[kind];
  const scope = scopeOf(useRange(), { [kind]: [id] });
  const empty = useTotals(scope.where).snapshot?.metrics.count === 0;
  const refine = (
    <Link href={href("/search", scope.params)} className="button small">
      Filter and export
    </Link>
  );
  return (
    <Page
      title={title}
      about={
        <>
          <span className="badge plain">{noun}</span>
          {about}
        </>
      }
      tools={<RangePicker range={scope.range} />}
    >
      <Newer where={scope.where} />
      {empty ? (
        <>
          <Frame title="Transactions">
            <NoMatch where={scope.where} />
          </Frame>
          {children}
        </>
      ) : (
        <>
          <Totals scope={scope} />
          <div className="columns">
            <Volume scope={scope} height={150} />
            <Amount scope={scope} />
            {(kind === "merchant" || kind === "bin") && <Approval scope={scope} />}
          </div>
          {children}
          <div className="split top">
            <Transactions
              where={scope.where}
              without={kind === "card" ? ["card", "account"] : [kind === "bin" ? "account" : kind]}
              actions={refine}
            />
            <div className="stack">
              {rankings.map((of) => (
                <Ranking key={of} of={of} scope={scope} />
              ))}
            </div>
          </div>
        </>
      )}
    </Page>
  );
}

function Unknown({ kind }: { kind: Kind }) {
  return (
    <Page title={KINDS[kind].noun}>
      <Missing kind={kind} />
    </Page>
  );
}

const CardQuery = graphql(`
  query Card($id: ID!) {
    card(id: $id) {
      id display network bin { prefix }
      activity { transactions(first: 1) { nodes { account { id name } } } }
    }
  }
`);

export function Card({ id }: { id: string }) {
  return (
    <Loaded answer={useAnswer(CardQuery, { id })}>
      {({ card }) => {
        if (!card) return <Unknown kind="card" />;
        // An address that someone made from a card number must not stay in the history.
        if (card.id !== id) return <Redirect replace href={here({ id: card.id })} />;
        const account = card.activity.transactions?.nodes[0]?.account;
        const about = (
          <>
            {card.network && <span>{card.network}</span>}
            {card.bin && <EntityLink kind="bin" id={card.bin.prefix} name={`BIN ${card.bin.prefix}`} />}
            {account && <EntityLink kind="account" {...account} />}
          </>
        );
        return (
          <Entity kind="card" id={card.id} title={cardName(card)} about={about}>
            <Links kind="card" id={card.id} />
          </Entity>
        );
      }}
    </Loaded>
  );
}

const AccountQuery = graphql("query Account($id: ID!) { account(id: $id) { id name attributes } }");

export function Account({ id }: { id: string }) {
  return (
    <Loaded answer={useAnswer(AccountQuery, { id })}>
      {({ account }) =>
        account ? (
          <Entity
            kind="account"
            id={account.id}
            title={account.name ?? account.id}
            about={account.name && <span>{account.id}</span>}
          >
            {Object.keys(account.attributes ?? {}).length > 0 && (
              <Frame title="Attributes">
                <div className="padded">
                  <Facts facts={attributeFacts(account.attributes)} />
                </div>
              </Frame>
            )}
            <Links kind="account" id={account.id} />
            <Profile id={account.id} />
            <Recurring id={account.id} />
          </Entity>
        ) : (
          <Unknown kind="account" />
        )
      }
    </Loaded>
  );
}
