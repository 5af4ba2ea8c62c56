import { useEffect, useEffectEvent, useState } from "react";
import { graphql } from "../../api/graphql";
import { connection, useLiveAnswer } from "../../api/live";
import { Chart } from "../../charts/Chart";
import { compact, count, percent } from "../../format";
import { useStore } from "../../store";
import { Stat, Stats } from "../../ui/Figures";
import { Panel } from "../../ui/Panel";

const PulseSubscription = graphql(`
  subscription Pulse($last: Duration!) {
    activity(where: { last: $last }) { metrics { count approvalRate flaggedCount } }
  }
`);

const SECONDS = 10;
const MOMENT = { last: `${SECONDS}s` };
const MINUTE = { last: "1m" };
const SAMPLES = [...Array(60).keys()];

/** The value at each of the last seconds. */
function useSamples(value: number | null): (number | null)[] {
  const [samples, setSamples] = useState<(number | null)[]>([]);
  const sample = useEffectEvent(() => setSamples((past) => [...past, value].slice(-SAMPLES.length)));
  useEffect(() => {
    const timer = setInterval(sample, 1000);
    return () => clearInterval(timer);
  }, []);
  return SAMPLES.map((index) => samples.at(index - SAMPLES.length) ?? null);
}

export function Pulse() {
  const live = useStore(connection) === "live";
  const moment = useLiveAnswer(PulseSubscription, MOMENT).data?.activity.metrics;
  const minute = useLiveAnswer(PulseSubscription, MINUTE);
  const rate = moment && live ? moment.count / SECONDS : null;
  const values = useSamples(rate);
  const state = <span className={`badge ${live ? "good" : "plain"}`}>{live ? "Live" : "Offline"}</span>;
  return (
    <Panel title="Right now" className="pulse" actions={state} answer={minute} height={126}>
      {({ activity: { metrics } }) => (
        <>
          <Stats>
            <Stat label="Per second" note={`last ${SECONDS} s`}>
              {compact(rate)}
            </Stat>
            <Stat label="Approved" note="last minute">
              {percent(metrics.approvalRate)}
            </Stat>
            <Stat label="Flagged" note="last minute">
              {count(metrics.flaggedCount)}
            </Stat>
          </Stats>
          <Chart
            label="Transactions a second over the last minute"
            bare
            height={36}
            xs={SAMPLES}
            series={[{ label: "Per second", tone: "accent", shape: "area", values }]}
            x={{ tick: String }}
            y={{ tick: String }}
          />
        </>
      )}
    </Panel>
  );
}
