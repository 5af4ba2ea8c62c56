import { useEffect, useEffectEvent, useState } from "react";
import { graphql, type ResultOf, type VariablesOf } from "../../api/graphql";
import { subscribe } from "../../api/live";
import { type Answer, useAnswer } from "../../api/queries";
import { PageFields } from "../../ui/Pager";

const AlertRow = graphql(`
  fragment AlertRow on Alert {
    cursor raisedAt
    adjustment { amount }
    decision { outcome hits { exempt rule { name mode } } }
    transaction {
      id amount currency label labelVersion
      merchant { name } card { display }
    }
  }
`);

const AlertsQuery = graphql(
  `
  query Alerts($where: TransactionFilter, $state: AlertState, $orderBy: TransactionOrder, $first: Int!, $after: String) {
    alerts(where: $where, state: $state, orderBy: $orderBy, first: $first, after: $after) {
      nodes { ...AlertRow }
      pageInfo { ...PageFields }
      totalCount
      liveCursor
    }
  }
`,
  [AlertRow, PageFields],
);

const AlertStream = graphql(
  `
  subscription AlertStream($where: TransactionFilter, $after: String) {
    alerts(where: $where, after: $after) { ...AlertRow }
  }
`,
  [AlertRow],
);

export type Alert = ResultOf<typeof AlertRow>;

/** How often the list is read again, to drop what colleagues have resolved. */
const REFRESH_MS = 5000;
/** Past this many arrivals the list is read again, so that a flood can't fill the page's memory. */
const MOST_ARRIVALS = 200;

/** A page of alerts and, if `live`, each one raised since: the stream starts where the page ended. */
export function useAlerts(
  variables: VariablesOf<typeof AlertsQuery>,
  live: boolean,
): Answer<ResultOf<typeof AlertsQuery>["alerts"]> {
  const answer = useAnswer(AlertsQuery, variables, { every: REFRESH_MS });
  const page = answer.data?.alerts;
  const [arrivals, setArrivals] = useState<{ page: typeof page; alerts: Alert[] }>();
  const following = live && !answer.outdated;
  const latest = useEffectEvent(() => ({ where: variables.where, reread: answer.retry }));

  useEffect(() => {
    if (!page || !following) return;
    let alerts: Alert[] = [];
    return subscribe(
      AlertStream,
      () => ({ where: latest().where, after: alerts[0]?.cursor ?? page.liveCursor }),
      ({ alerts: alert }) => {
        if (alerts.length === MOST_ARRIVALS) return;
        alerts = [alert, ...alerts];
        setArrivals({ page, alerts });
        if (alerts.length === MOST_ARRIVALS) latest().reread();
      },
    );
  }, [page, following]);

  const fresh = arrivals && arrivals.page === page ? arrivals.alerts : [];
  const data = page && {
    ...page,
    nodes: [...fresh, ...page.nodes],
    totalCount: page.totalCount + fresh.length,
  };
  return { ...answer, data };
}
