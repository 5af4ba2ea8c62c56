/** Asks the store what a text could name. A card number is swapped for its card's id, and never enters an address. */
import { cardName, entityHref } from "../activity/links";
import { type Filter, graphql, type ResultOf } from "../api/graphql";
import { Refusal, request } from "../api/http";
import { cardNumbersIn } from "../cards";
import { money } from "../format";
import { readFilter } from "../pages/search/filter";
import { here, href } from "../url";
import { describe, isTrace, isWordsAlone, type Reading, readingsOf } from "./readings";

export interface Match {
  kind: "Card" | "Account" | "Merchant" | "BIN" | "Transaction" | "Case" | "Search";
  name: string;
  href: string;
  /** When the transaction occurred, or the card was last used. */
  at?: string;
}

export interface Options {
  /** Whether merchants and accounts are offered by a part of their names. */
  names: boolean;
  /** An ANONYMOUS key can't search by words or last digits, nor by an account's name. */
  anonymous: boolean;
  /** The address of a search for words. */
  wordsHref(text: string): string;
}

const MOST = 6;

const Found = graphql(`
  fragment Found on Transaction { id occurredAt amount currency merchant { name } card { id display } }
`);

const ByIdQuery = graphql(
  `
  query FindById($id: ID!) {
    card(id: $id) { id display }
    account(id: $id) { id name }
    transaction(id: $id) { ...Found }
  }
`,
  [Found],
);

const CaseQuery = graphql("query FindCase($id: ID!) { case(id: $id) { id } }");

const ByNameQuery = graphql(`
  query FindByName($text: String!, $first: Int!, $anonymous: Boolean!) {
    exact: merchant(name: $text) { name }
    merchants: completions(of: MERCHANT, text: $text, first: $first) { key }
    accounts: completions(of: ACCOUNT, text: $text, first: $first) @skip(if: $anonymous) { key name }
  }
`);

const LatestQuery = graphql(
  `
  query FindLatest($where: TransactionFilter, $first: Int!) {
    activity(where: $where) { transactions(first: $first) { nodes { ...Found } } }
  }
`,
  [Found],
);

function cardMatch(card: { id: string; display: string }, at?: string): Match {
  return { kind: "Card", name: cardName(card), href: entityHref("card", card.id), at };
}

function accountMatch(id: string, name: string | null): Match {
  return { kind: "Account", name: name ? `${name} · ${id}` : id, href: entityHref("account", id) };
}

function transactionMatch({
  id,
  occurredAt,
  amount,
  currency,
  merchant,
  card,
}: ResultOf<typeof Found>): Match {
  const parts = [money(amount, currency, "exact"), merchant?.name, card && cardName(card)];
  const name = parts.filter(Boolean).join(" · ");
  return { kind: "Transaction", name, href: here({ transaction: id }), at: occurredAt };
}

async function latest(where: Filter, first: number) {
  return (await request(LatestQuery, { where, first })).activity.transactions?.nodes ?? [];
}

async function byId(id: string): Promise<Match[]> {
  const { card, account, transaction } = await request(ByIdQuery, { id });
  return [
    ...(card ? [cardMatch(card)] : []),
    ...(account ? [accountMatch(account.id, account.name)] : []),
    ...(transaction ? [transactionMatch(transaction)] : []),
  ];
}

/** A case is named as the console writes it, since a bare number is an amount or a card's last digits. */
async function byCaseNumber(text: string): Promise<Match[]> {
  const id = /^(?:case ?#?|#)(\d+)$/i.exec(text)?.[1];
  if (!id || !(await request(CaseQuery, { id })).case) return [];
  return [{ kind: "Case", name: `Case ${id}`, href: href("/cases", { id }) }];
}

async function byName(text: string, anonymous: boolean): Promise<Match[]> {
  const { exact, merchants, accounts = [] } = await request(ByNameQuery, { text, first: MOST, anonymous });
  const names = [...(exact ? [exact.name] : []), ...merchants.map(({ key }) => key)];
  return [
    ...names.map((name): Match => ({ kind: "Merchant", name, href: entityHref("merchant", name) })),
    ...accounts.map(({ key, name }) => accountMatch(key, name)),
  ];
}

/** The cards that have a matching transaction, the last used first. A busy one must not hide the others. */
async function cardsOf(where: Filter): Promise<Match[]> {
  const cards = new Map<string, Match>();
  while (cards.size < MOST) {
    const before = cards.size;
    for (const { card, occurredAt } of await latest({ ...where, not: { card: [...cards.keys()] } }, MOST)) {
      if (card && !cards.has(card.id)) cards.set(card.id, cardMatch(card, occurredAt));
    }
    if (cards.size === before) break;
  }
  return [...cards.values()];
}

function searchMatch(reading: Reading, { wordsHref }: Options): Match {
  const address = isWordsAlone(reading)
    ? wordsHref(reading.text ?? "")
    : href("/search", { ...reading, last: "all" });
  return { kind: "Search", name: describe(reading), href: address };
}

async function byReading(reading: Reading, options: Options): Promise<Match[]> {
  const { bin, last4, min, text } = reading;
  const where = readFilter(new URLSearchParams(Object.entries(reading).filter(([, value]) => value)));
  const all = searchMatch(reading, options);
  const withAll = (some: Match[]) => (some.length > 1 ? [...some, all] : some);
  if (min) return withAll((await latest(where, MOST)).map(transactionMatch));
  if (last4 && !text) return withAll(await cardsOf(where));
  if (!(await latest(where, 1)).length) return [];
  return [bin && !text ? { kind: "BIN", name: bin, href: entityHref("bin", bin) } : all];
}

function distinct(matches: Match[]): Match[] {
  return [...new Map(matches.map((match) => [match.href, match])).values()];
}

/** All that the text could mean: at least one thing, or else a `Refusal` that says why there is none. */
export async function matchesOf(text: string, options: Options): Promise<Match[]> {
  const numbers = cardNumbersIn(text);
  if (numbers.length) {
    const found = distinct((await Promise.all([...new Set([text, ...numbers])].map(byId))).flat());
    if (!found.length) throw new Refusal("No card has this number.");
    return found;
  }
  const { names, anonymous } = options;
  const readings = readingsOf(text).filter(
    (each) => !(anonymous && (each.text || each.last4 || isTrace(each))),
  );
  const [exact, named, ...read] = await Promise.all([
    Promise.all([byId(text), byCaseNumber(text)]).then((both) => both.flat()),
    names || anonymous ? byName(text, anonymous) : [],
    ...readings.map((reading) => byReading(reading, options)),
  ]);
  // An id is meant in full, so the longer ids that begin with it are not offered.
  const found = distinct([...exact, ...read.flat(), ...(exact.length ? [] : named)]);
  const things = found.filter(({ kind }) => kind !== "Search");
  // A merchant's whole name needs no choice between its page and a search for its words.
  if (things.length === 1 && things[0]?.name === text) return things;
  if (found.length) return [...things, ...found.filter(({ kind }) => kind === "Search")];
  if (readings[0]) return [searchMatch(readings[0], options)];
  throw new Refusal("Nothing has this name or id. An anonymous key can't search by words or last digits.");
}
