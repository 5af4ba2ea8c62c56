// Uses the graphql-ws or the graphql-sse client as an application would, and prints what it saw.
import * as sse from "graphql-sse";
import * as ws from "graphql-ws";
import WebSocket from "ws";

const [url, key, transport] = process.argv.slice(2);
const headers = { Authorization: `Bearer ${key}` };
const client =
  transport === "ws"
    ? ws.createClient({ url: url.replace("http", "ws"), connectionParams: headers, webSocketImpl: WebSocket })
    : sse.createClient({ url, headers });

const next = async (results) => (await results.next()).value;
const once = (query) => next(client.iterate({ query }));
const record = (id) =>
  once(`mutation { recordTransactions(transactions: [{id: "${id}", occurredAt: "2024-01-01T00:00:00Z", amount: 5}]) { state } }`);
const alertsAfter = (after) =>
  client.iterate({
    query: "subscription ($after: String) { alerts(after: $after) { cursor transaction { id } } }",
    variables: { after },
  });

const live = client.iterate({ query: "subscription { activity { metrics { count } } }" });
const counts = [await next(live)];
const alerts = alertsAfter((await once("{ alerts { liveCursor } }")).data.alerts.liveCursor);
await record("first");
const first = (await next(alerts)).data.alerts;
counts.push(await next(live));
await Promise.all([alerts.return(), live.return()]);

await record("second");
const second = (await next(alertsAfter(first.cursor))).data.alerts;
const refusal = await once("subscription { nothing }").then((result) => result.errors, (errors) => errors);

console.log(
  JSON.stringify({
    counts: counts.map((result) => result.data.activity.metrics.count),
    alerts: [first.transaction.id, second.transaction.id],
    refusal: refusal[0].extensions.code,
  }),
);
await client.dispose();
