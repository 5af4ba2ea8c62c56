// Requests leave at fixed rates, however slow the replies are, so a stall shows in every request that meets it.
import { plan } from "./plan.js";

export { ingest } from "./ingest.js";
export { backtest, dashboard, report } from "./queries.js";
export { subscriptions } from "./subscriptions.js";

const seconds = plan.warmUpSeconds + plan.seconds;
const scenarios = {};
const thresholds = { failed_requests: ["count==0"], dropped_iterations: ["count==0"] };

function atRate(name, { rate, every = 1, from = 0, senders }) {
  scenarios[name] = {
    executor: "constant-arrival-rate",
    exec: name,
    rate,
    timeUnit: `${every}s`,
    startTime: `${from}s`,
    duration: `${seconds - from}s`,
    preAllocatedVUs: Math.ceil(senders),
    gracefulStop: "120s",
  };
}

if (plan.transactions) {
  // Enough senders to ride out a stall of half a second. A longer one drops iterations, and fails the run.
  atRate("ingest", { rate: plan.transactions, senders: 10 + plan.transactions / 2 });
  thresholds.decision = ["p(99)<40"];
}
if (plan.queries) {
  atRate("dashboard", { rate: plan.queries, senders: plan.queries * 3 });
  thresholds.dashboard = ["p(99)<1000"];
}
if (plan.heavyEvery) {
  const every = plan.heavyEvery;
  atRate("report", { rate: 1, every, from: plan.warmUpSeconds, senders: 4 });
  atRate("backtest", { rate: 1, every, from: plan.warmUpSeconds + Math.min(every, plan.seconds) / 2, senders: 4 });
}
if (plan.subscribers) {
  scenarios.subscriptions = {
    executor: "per-vu-iterations",
    exec: "subscriptions",
    vus: plan.subscribers,
    maxDuration: `${seconds + 60}s`,
  };
  thresholds.alert_delay = ["p(99)<1000"];
}

export const options = {
  scenarios,
  thresholds,
  systemTags: [],
  summaryTrendStats: ["count", "med", "p(99)", "p(99.9)", "max"],
};

export function handleSummary({ metrics }) {
  return { [`${__ENV.PLAN}/summary.json`]: JSON.stringify(metrics) };
}
