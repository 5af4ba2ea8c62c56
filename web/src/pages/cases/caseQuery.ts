import { graphql, type ResultOf } from "../../api/graphql";
import { TransactionRow } from "../../transactions/TransactionTable";
import { Explanation } from "../../transactions/Why";
import { CaseRow } from "./CaseList";

const Events = graphql(`
  fragment Events on CaseEventConnection {
    nodes {
      cursor version type at author note label assignee priority until list field rule
      movedTo { id }
      alert { adjustment { amount } transaction { id amount currency merchant { name } } }
    }
    pageInfo { hasNextPage }
  }
`);

export const CaseQuery = graphql(
  `
  query Case($id: ID!, $first: Int!) {
    case(id: $id) {
      ...CaseRow
      dueAt snoozedUntil closedAt closedBy openAlertCount
      approvedAmounts { currency total }
      members(first: 1000) { card { id display } account { id name } }
      exemptions { rule expiresAt card { id display } }
      newest: alerts(first: 1) { nodes { decision { ...Explanation } } }
      alerts(first: $first) {
        nodes { id state adjustment { amount } decision { outcome } transaction { ...TransactionRow device } }
        pageInfo { hasNextPage }
      }
      # An attack's alerts would crowd out what people did, so the two are read apart and merged.
      arrivals: timeline(first: $first, types: [CASE_OPENED, CASE_ALERT_ADDED, CASE_ALERT_SETTLED, CASE_ALERT_REOPENED, CASE_ALERT_MOVED]) {
        ...Events
      }
      deeds: timeline(first: $first, types: [
        CASE_ASSIGNED, CASE_PRIORITISED, CASE_SNOOZED, CASE_WOKEN, CASE_NOTED, CASE_LISTED, CASE_EXEMPTED,
        CASE_EXEMPTION_ENDED, CASE_MEMBERS_ADDED, CASE_MEMBERS_REMOVED, CASE_CLOSED, CASE_REOPENED
      ]) {
        ...Events
      }
    }
  }
`,
  [CaseRow, TransactionRow, Explanation, Events],
);

export type Case = NonNullable<ResultOf<typeof CaseQuery>["case"]>;
export type CaseEvent = Case["deeds"]["nodes"][number];

/** The newest first. */
export const eventsOf = ({ arrivals, deeds }: Case): CaseEvent[] =>
  [...arrivals.nodes, ...deeds.nodes].sort((a, b) => b.version - a.version);

/** The different cards of the alerts that have been read. */
export const cardsOf = ({ alerts }: Case) => [
  ...new Map(
    alerts.nodes.flatMap(({ transaction: { card } }) => (card ? [[card.id, card] as const] : [])),
  ).values(),
];
