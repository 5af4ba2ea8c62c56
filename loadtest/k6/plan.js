// What load.py prepared: the server, the rates, and request bodies that are already JSON.
import { SharedArray } from "k6/data";
import http from "k6/http";
import { Counter } from "k6/metrics";

export const plan = JSON.parse(open(`${__ENV.PLAN}/plan.json`));

const failed = new Counter("failed_requests");
const url = `${plan.url}/graphql`;
const params = {
  headers: { Authorization: `Bearer ${plan.key}`, "Content-Type": "application/json" },
  timeout: "120s",
};

export function bodies(name) {
  return new SharedArray(name, () => open(`${__ENV.PLAN}/${name}.ndjson`).split("\n"));
}

// Gives the milliseconds, or null if it failed. The reply is searched, not parsed: k6 shares the server's cores.
export function post(body, expected) {
  const response = http.post(url, body, params);
  if (response.status === 200 && response.body.includes(expected) && !response.body.includes('"errors":[{')) {
    return response.timings.duration;
  }
  failed.add(1);
  console.error(`${response.status} ${response.error} ${(response.body ?? "").slice(0, 200)}`);
  return null;
}
