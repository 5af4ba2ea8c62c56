import { Redirect, Route, Switch } from "wouter";
import { graphql, type ResultOf, type Reveal } from "../api/graphql";
import { reachable } from "../api/http";
import { connection } from "../api/live";
import { useAnswer } from "../api/queries";
import { ScopedActivity } from "../pages/scoped/ScopedActivity";
import { leave } from "../session/provider";
import { may, type Session, SessionContext } from "../session/session";
import { useStore } from "../store";
import { TransactionDrawer } from "../transactions/TransactionDrawer";
import { Messages } from "../ui/Messages";
import { hasFailed, Loaded } from "../ui/Panel";
import { Routes } from "./Routes";
import { Sidebar } from "./Sidebar";
import "./Shell.css";

const ViewerQuery = graphql("query Viewer { viewer { name role revealed } }");

const OutlineQuery = graphql(`
  query Outline {
    keptFrom storeCurrency convertsCurrencies
    activity {
      oldest: transactions(first: 1, direction: ASC) { nodes { occurredAt } }
      newest: transactions(first: 1) { nodes { occurredAt } }
      currencies: groups(by: [CURRENCY], first: 200) { nodes { key } }
    }
  }
`);

function outline({
  activity,
  keptFrom,
  storeCurrency,
  convertsCurrencies,
}: ResultOf<typeof OutlineQuery>): Omit<Session, "name" | "role" | "revealed"> {
  const oldest = activity.oldest?.nodes[0]?.occurredAt;
  const newest = activity.newest?.nodes[0]?.occurredAt;
  return {
    keptFrom,
    extent: oldest && newest ? { oldest: Date.parse(oldest), newest: Date.parse(newest) } : null,
    currencies: activity.currencies?.nodes.flatMap(({ key }) => key[0] ?? []) ?? [],
    billedIn: convertsCurrencies ? storeCurrency : null,
  };
}

function ScopedRoutes({ revealed }: { revealed: readonly Reveal[] }) {
  return (
    <Switch>
      <Route path="/transactions">
        <ScopedActivity revealed={revealed} />
      </Route>
      <Redirect to="/transactions" replace />
    </Switch>
  );
}

function Console({ session }: { session: Session }) {
  const streaming = useStore(connection) !== "lost";
  const lost = !useStore(reachable) || !streaming;
  return (
    <SessionContext value={session}>
      <div className="shell">
        <Sidebar />
        <main>
          <div role="status" className="reconnecting">
            {lost && (
              <p className="notice warn">
                Reconnecting… Alerts raised meanwhile will arrive when the server is back.
              </p>
            )}
          </div>
          {session.revealed ? <ScopedRoutes revealed={session.revealed} /> : <Routes />}
        </main>
      </div>
      {!session.revealed && <TransactionDrawer />}
    </SessionContext>
  );
}

export function Shell() {
  const viewer = useAnswer(ViewerQuery, {}, { every: 60_000 });
  // Asked beside the viewer, not after it, to save the first page a round trip.
  const blind = viewer.data !== undefined && !may(viewer.data.viewer.role, "analyse");
  const store = useAnswer(
    OutlineQuery,
    {},
    {
      enabled: !blind,
      every: (data) => (data && outline(data).extent ? 60_000 : 2000),
    },
  );
  // These two errors take the sidebar's place, and with it the usual way to sign out.
  const shutOut = hasFailed(viewer) || hasFailed(store);
  return (
    <div className="app console">
      <Loaded answer={viewer} height={0}>
        {({ viewer }) =>
          blind ? (
            <Console session={{ ...viewer, keptFrom: null, extent: null, currencies: [], billedIn: null }} />
          ) : (
            <Loaded answer={store} height={0}>
              {(data) => <Console session={{ ...viewer, ...outline(data) }} />}
            </Loaded>
          )
        }
      </Loaded>
      {shutOut && (
        <button type="button" className="button way-out" onClick={leave}>
          Sign out
        </button>
      )}
      <Messages />
    </div>
  );
}
