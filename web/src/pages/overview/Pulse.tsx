import { graphql } from "../../api/graphql";
import { connection, useLiveAnswer } from "../../api/live";
import { useAnswer } from "../../api/queries";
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

const LastHourQuery = graphql(
  `query LastHour { activity(where: { last: "1h" }) { series(every: MINUTE) { metrics { count } } } }`,
);

function LastHour() {
  const minutes = useAnswer(LastHourQuery, {}, { every: 3000 }).data?.activity.series ?? [];
  return (
    <Chart
      label="Transactions in each minute of the last hour"
      bare
      height={32}
      xs={[...minutes.keys()]}
      series={[
        { label: "Count", tone: "plain", shape: "bars", values: minutes.map(({ metrics }) => metrics.count) },
      ]}
      x={{ tick: String }}
      y={{ tick: String }}
    />
  );
}

export function Pulse() {
  const live = useStore(connection) === "live";
  const moment = useLiveAnswer(PulseSubscription, MOMENT).data?.activity.metrics;
  const minute = useLiveAnswer(PulseSubscription, MINUTE);
  const rate = moment && live ? moment.count / SECONDS : null;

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
          <LastHour />
        </>
      )}
    </Panel>
  );
}
