import "../styles/index.css";
import "graphiql/style.css";
import "graphiql/setup-workers/vite";
import "./main.css";
import { createTransport } from "@graphiql/toolkit";
import { GraphiQL } from "graphiql";
import { createRoot } from "react-dom/client";
import { send } from "../api/http";
import { openSocket } from "../api/socket";
import { holdsCardNumber } from "../cards";
import { SignedIn } from "../session/SignIn";
import { Brand } from "../ui/Brand";
import { guardStorage } from "./storage";

const examples = Object.values(
  import.meta.glob<string>("./examples/*.graphql", { query: "?raw", import: "default", eager: true }),
).map((query) => ({ query }));

const fragment = new URLSearchParams(location.hash.slice(1));
const linked = { query: fragment.get("query"), variables: fragment.get("variables") };
if ([...fragment.values()].some(holdsCardNumber)) history.replaceState(null, "", location.pathname);

const transport = createTransport({
  url: "/graphql",
  supportedMethods: ["POST"],
  enableIncrementalDelivery: false,
  subscriptionClient: openSocket(),
  fetch: (url, init) => send(String(url), init),
});

guardStorage();

createRoot(document.getElementById("root") as HTMLElement).render(
  <SignedIn>
    <GraphiQL
      transport={transport}
      defaultTabs={linked.query ? [linked, ...examples] : examples}
      initialQuery={linked.query ?? undefined}
      initialVariables={linked.query ? (linked.variables ?? "") : undefined}
      showPersistHeadersSettings={false}
      brand={
        <a href="/" title="Open the console">
          <Brand />
        </a>
      }
    />
  </SignedIn>,
);
