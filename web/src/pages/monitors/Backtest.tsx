import { useState } from "react";
import { graphql, type VariablesOf } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { plural } from "../../format";
import { TimeSpan } from "../../time/Time";
import { Panel } from "../../ui/Panel";
import { Causes, ExplanationFields, IncidentChart } from "./Explanation";
import { IncidentRow, IncidentTable, subjectOf } from "./IncidentTable";

const BacktestQuery = graphql(
  `
  query MonitorBacktest($monitor: MonitorInput!, $from: DateTime!, $to: DateTime!) {
    backtestMonitor(monitor: $monitor, from: $from, to: $to) { ...IncidentRow }
  }
`,
  [IncidentRow],
);
const ExplanationQuery = graphql(
  `
  query BacktestExplanation($monitor: MonitorInput!, $from: DateTime!, $to: DateTime!, $skip: Int!) {
    backtestMonitor(monitor: $monitor, from: $from, to: $to, skip: $skip, first: 1) { ...IncidentRow ...ExplanationFields }
  }
`,
  [IncidentRow, ExplanationFields],
);

const MOST_SHOWN = 50;
/** The measures of what is reported days after a transaction. */
const KNOWN_LATE = /^(FRAUD|CHARGEBACK|NET)_/;

export type Trial = VariablesOf<typeof BacktestQuery>;

/** A backtest stores nothing, so it is run again to get one incident's chart. */
function Explained({ trial, skip, title }: { trial: Trial; skip: number; title: string }) {
  const answer = useAnswer(ExplanationQuery, { ...trial, skip }, { run: 0 });
  const [incident] = answer.data?.backtestMonitor ?? [];
  return (
    <>
      <Panel title={incident ? subjectOf(incident) : title} answer={answer} height={260}>
        {() => incident && <IncidentChart incident={incident} />}
      </Panel>
      {incident && <Causes incident={incident} />}
    </>
  );
}

interface Props {
  trial: Trial;
  /** Another value runs it again. */
  run: number;
  edited: boolean;
}

export function Backtest({ trial, run, edited }: Props) {
  const answer = useAnswer(BacktestQuery, trial, { run });
  const found = answer.data?.backtestMonitor;
  const [chosen, choose] = useState(0);
  const selected = found?.[chosen];
  const hint = edited ? (
    <span className="badge warn">The monitor has changed since</span>
  ) : (
    found && (
      <>
        {plural(found.length, "incident")} in <TimeSpan from={trial.from} to={trial.to} />
        {found.length > MOST_SHOWN && `, of which these are the first ${MOST_SHOWN}`}
      </>
    )
  );
  return (
    <>
      {KNOWN_LATE.test(trial.monitor.measure) && (
        <p className="notice warn">
          This counts fraud, chargebacks and refunds from the time of their transactions. A live monitor sees
          them only once they are reported, so it fires later, or not at all if its window is too short.
        </p>
      )}
      <Panel title="Backtest" hint={hint} answer={answer} className="trial">
        {({ backtestMonitor }) => (
          <IncidentTable
            rows={backtestMonitor.slice(0, MOST_SHOWN)}
            selected={selected}
            empty="It would have opened no incident."
            opener={(row, name) => (
              <button type="button" onClick={() => choose(backtestMonitor.indexOf(row))}>
                {name}
              </button>
            )}
          />
        )}
      </Panel>
      {selected && <Explained key={chosen} trial={trial} skip={chosen} title={subjectOf(selected)} />}
    </>
  );
}
