/** The ring around a card or an account, as the address's parameters ask for it. */
import { cardName } from "../activity/links";
import { graphql, type ResultOf } from "../api/graphql";
import { type Answer, useAnswer } from "../api/queries";
import { useChoice, useParams } from "../url";

export const VIAS = { ACCOUNT: "Account", DEVICE: "Device", IP: "IP address", EMAIL: "Email" };
export const HOPS = { 1: "1 hop", 2: "2 hops", 3: "3 hops" };
export const MAX_HOLDERS = { 10: "10 cards", 50: "50 cards", 200: "200 cards", 1000: "1,000 cards" };

export type Via = keyof typeof VIAS;

const Found = graphql(`
  fragment Found on Ring {
    truncated
    passedOver { via value holderCount }
    members { hops fraudCount card { id display } account { id name } shared { via value hops holderCount } }
  }
`);

const RingQuery = graphql(
  `
  query Ring($id: ID!, $ofCard: Boolean!, $via: [Link!], $hops: Int!, $maxHolders: Int!) {
    card(id: $id) @include(if: $ofCard) { ring(via: $via, hops: $hops, maxHolders: $maxHolders) { ...Found } }
    account(id: $id) @skip(if: $ofCard) { ring(via: $via, hops: $hops, maxHolders: $maxHolders) { ...Found } }
  }
`,
  [Found],
);

export type Ring = ResultOf<typeof Found>;
export type Member = Ring["members"][number];
export type Shared = Ring["passedOver"][number];
export type Holder = Pick<Member, "card" | "account">;

export interface Start {
  kind: "card" | "account";
  id: string;
}

/** What a link to a holder's page needs. */
export function entityOf({ card, account }: Holder): Start & { name: string } {
  if (card) return { kind: "card", id: card.id, name: cardName(card) };
  return { kind: "account", id: account?.id ?? "", name: account?.name ?? account?.id ?? "" };
}

export function keyOf(holder: Holder): string {
  const { kind, id } = entityOf(holder);
  return `${kind} ${id}`;
}

export const valueKey = ({ via, value }: Shared) => `${via} ${value}`;

export function useRingChoices() {
  const all = Object.keys(VIAS) as Via[];
  const named = useParams().getAll("via");
  const via = all.filter((each) => named.includes(each));
  return {
    via: via.length ? via : all,
    hops: useChoice<`${keyof typeof HOPS}`>("hops", HOPS, "2"),
    maxHolders: useChoice<`${keyof typeof MAX_HOLDERS}`>("maxHolders", MAX_HOLDERS, "50"),
  };
}

const NONE: Ring = { truncated: false, passedOver: [], members: [] };

export function useRing({ kind, id }: Start): Answer<Ring> {
  const { via, hops, maxHolders } = useRingChoices();
  const variables = { id, ofCard: kind === "card", via, hops: Number(hops), maxHolders: Number(maxHolders) };
  const answer = useAnswer(RingQuery, variables);
  return { ...answer, data: answer.data && ((answer.data.card ?? answer.data.account)?.ring ?? NONE) };
}
