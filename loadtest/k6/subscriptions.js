// A subscriber to every alert. It stays for the whole run, and a little longer for the last alerts.
import { Counter, Trend } from "k6/metrics";
import { WebSocket } from "k6/experimental/websockets";
import { plan } from "./plan.js";

const delay = new Trend("alert_delay", true);
const received = new Counter("alerts_received");
const query = "subscription ($after: String) { alerts(after: $after) { transaction { occurredAt } } }";
const LINGER_SECONDS = 3;

export function subscriptions() {
  const socket = new WebSocket(`${plan.url.replace("http", "ws")}/graphql`, "graphql-transport-ws");
  const send = (message) => socket.send(JSON.stringify(message));
  let measuredFrom;
  socket.onopen = () => {
    measuredFrom = Date.now() + plan.warmUpSeconds * 1000;
    send({ type: "connection_init", payload: { Authorization: `Bearer ${plan.key}` } });
    setTimeout(() => socket.close(), (plan.warmUpSeconds + plan.seconds + LINGER_SECONDS) * 1000);
  };
  socket.onmessage = ({ data }) => {
    const { type, payload } = JSON.parse(data);
    if (type === "connection_ack") {
      send({ id: "1", type: "subscribe", payload: { query, variables: { after: plan.alertCursor } } });
    } else if (type === "next") {
      // The sender stamped it as it left, on this machine's clock.
      const sent = Date.parse(payload.data.alerts.transaction.occurredAt);
      received.add(1);
      if (sent >= measuredFrom) delay.add(Date.now() - sent);
    } else if (type === "ping") {
      send({ type: "pong" });
    }
  };
}
