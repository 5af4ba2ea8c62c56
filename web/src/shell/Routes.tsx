import { lazy, type ReactNode, Suspense, useEffect } from "react";
import { ErrorBoundary } from "react-error-boundary";
import { useLocation } from "wouter";
import { Alerts } from "../pages/alerts/Alerts";
import { Cases } from "../pages/cases/Cases";
import { Team } from "../pages/cases/Team";
import { AuditLog } from "../pages/data/AuditLog";
import { Data } from "../pages/data/Data";
import { Imports } from "../pages/data/Imports";
import { Keys } from "../pages/data/Keys";
import { Processors } from "../pages/data/Processors";
import { RejectedRows } from "../pages/data/RejectedRows";
import { Upload } from "../pages/data/upload/Upload";
import { Webhooks } from "../pages/data/Webhooks";
import { Account, Card, Entity } from "../pages/entity/Entity";
import { Incident } from "../pages/monitors/Incident";
import { Monitors } from "../pages/monitors/Monitors";
import { Overview } from "../pages/overview/Overview";
import { LiveModels } from "../pages/risk/LiveModels";
import { Models } from "../pages/risk/Models";
import { RiskTables } from "../pages/risk/RiskTables";
import { Lists } from "../pages/rules/Lists";
import { Rules } from "../pages/rules/Rules";
import { Suggestions } from "../pages/rules/Suggestions";
import { Search } from "../pages/search/Search";
import { may, type Permission, useSession } from "../session/session";
import { Page } from "../ui/Page";
import { Empty } from "../ui/Panel";
import { useParams } from "../url";

// The code editor is half of the console's weight, and only these pages need it.
const Rule = lazy(async () => ({ default: (await import("../pages/rules/Rule")).Rule }));
const Monitor = lazy(async () => ({ default: (await import("../pages/monitors/Monitor")).Monitor }));

/** Each path, what it needs of the key, and its page for the address's `id`. */
const ROUTES: Record<string, [Permission, (id: string) => ReactNode]> = {
  "/": ["analyse", () => <Overview />],
  "/cases": ["analyse", () => <Cases />],
  "/cases/team": ["analyse", () => <Team />],
  "/alerts": ["analyse", () => <Alerts />],
  "/search": ["analyse", () => <Search />],
  "/card": ["analyse", (id) => <Card key={id} id={id} />],
  "/account": ["analyse", (id) => <Account key={id} id={id} />],
  "/merchant": ["analyse", (id) => <Entity key={id} kind="merchant" id={id} />],
  "/bin": ["analyse", (id) => <Entity key={id} kind="bin" id={id} />],
  "/rules": ["read", () => <Rules />],
  "/rules/edit": ["read", (id) => <Rule key={id} name={id} />],
  "/rules/suggested": ["read", () => <Suggestions />],
  "/rules/lists": ["read", (id) => <Lists selected={id} />],
  "/monitors": ["analyse", () => <Monitors />],
  "/monitors/edit": ["analyse", (id) => <Monitor name={id} />],
  "/monitors/incident": ["analyse", (id) => <Incident key={id} id={id} />],
  "/risk": ["analyse", () => <RiskTables />],
  "/risk/live": ["read", () => <LiveModels />],
  "/risk/model": ["read", (id) => <Models selected={id} />],
  "/data": [
    "read",
    (id) => (
      <Data>
        <Imports selected={id} />
      </Data>
    ),
  ],
  "/data/import": [
    "administer",
    () => (
      <Data>
        <Upload />
      </Data>
    ),
  ],
  "/data/rejected": [
    "read",
    (id) => (
      <Data>
        <RejectedRows importId={id} />
      </Data>
    ),
  ],
  "/data/keys": [
    "administer",
    () => (
      <Data>
        <Keys />
      </Data>
    ),
  ],
  "/data/processors": [
    "administer",
    () => (
      <Data>
        <Processors />
      </Data>
    ),
  ],
  "/data/webhooks": [
    "administer",
    () => (
      <Data>
        <Webhooks />
      </Data>
    ),
  ],
  "/data/audit": [
    "administer",
    () => (
      <Data>
        <AuditLog />
      </Data>
    ),
  ],
};

function Broken() {
  return (
    <Page title="This page failed">
      <Empty>
        The server may have been updated since the console was opened.{" "}
        <a href={location.href}>Load it again</a>.
      </Empty>
    </Page>
  );
}

export function Routes() {
  const [path] = useLocation();
  const params = useParams();
  const id = params.get("id") ?? "";
  const { role } = useSession();
  // biome-ignore lint/correctness/useExhaustiveDependencies: each page and each record starts at its top
  useEffect(() => void scrollTo(0, 0), [path, id]);
  const [needs, page] = ROUTES[path] ?? [];
  if (needs && may(role, needs)) {
    return (
      <ErrorBoundary key={path} resetKeys={[params]} fallback={<Broken />}>
        <Suspense>{page?.(id)}</Suspense>
      </ErrorBoundary>
    );
  }
  return (
    <Page title={needs ? "Not for this key" : "Not found"}>
      <Empty>
        {needs
          ? `A key with the ${role} role can't open this page. Ask an admin for another.`
          : "There is no page at this address."}
      </Empty>
    </Page>
  );
}
