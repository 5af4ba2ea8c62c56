// One transaction a request.
import exec from "k6/execution";
import { Counter, Trend } from "k6/metrics";
import { bodies, plan, post } from "./plan.js";

const transactions = bodies("transactions");
const acknowledged = new Counter("acknowledged");
const [decision, warmUp, firstMinute, lastMinute] = ["decision", "warm_up", "first_minute", "last_minute"].map(
  (name) => new Trend(name, true),
);
// A short run compares its first third with its last.
const minute = Math.min(60, plan.seconds / 3);

export function ingest() {
  const { iterationInTest, startTime } = exec.scenario;
  const now = new Date();
  const body = transactions[iterationInTest % transactions.length]
    .replace("@UNIQUE@", `${plan.run}-${iterationInTest}`)
    .replace("@NOW@", now.toISOString());
  const milliseconds = post(body, '"state":"RECORDED","decision":{');
  if (milliseconds === null) return;
  acknowledged.add(1);
  const second = (now - startTime) / 1000 - plan.warmUpSeconds;
  (second < 0 ? warmUp : decision).add(milliseconds);
  if (second >= 0 && second < minute) firstMinute.add(milliseconds);
  if (second >= plan.seconds - minute) lastMinute.add(milliseconds);
}
