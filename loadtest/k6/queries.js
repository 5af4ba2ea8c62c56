// The dashboard's mix, and the heavy work that must not stall decisions.
import exec from "k6/execution";
import { Trend } from "k6/metrics";
import { bodies, post } from "./plan.js";

function inTurn(name) {
  const [all, trend] = [bodies(name), new Trend(name, true)];
  return () => {
    const milliseconds = post(all[exec.scenario.iterationInTest % all.length], '"data":{');
    if (milliseconds !== null) trend.add(milliseconds);
  };
}

export const dashboard = inTurn("dashboard");
export const report = inTurn("report");
export const backtest = inTurn("backtest");
