import { Money } from "../../activity/Money";
import { graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { TimeChart } from "../../charts/TimeChart";
import { count, percent, ratio } from "../../format";
import { useSession } from "../../session/session";
import { DAY, type Range } from "../../time/range";
import { TransactionRow, TransactionTable } from "../../transactions/TransactionTable";
import { Segments } from "../../ui/Choices";
import { Stat, Stats } from "../../ui/Figures";
import { Panel } from "../../ui/Panel";
import { setParams, useChoice } from "../../url";

const BacktestQuery = graphql(
  `
  query Backtest($condition: String!, $where: TransactionFilter) {
    backtest(condition: $condition, where: $where) {
      transactionCount skippedCount hitCount pendingCount caughtCount fraudCount precision recall
      caveats { code message }
      amounts { currency fraudCaught fraudMissed goodStopped }
      billing { currency fraudCaught fraudMissed goodStopped } unconvertedCount
      days { start hitCount caughtCount }
      hits(first: 10) { ...TransactionRow }
      missed(first: 10) { ...TransactionRow }
    }
  }
`,
  [TransactionRow],
);

const SAMPLES = { hits: "Hits", missed: "Fraud missed" };

const also = (number: number, what: string) => (number ? `; ${count(number)} ${what}` : "");

interface Props {
  condition: string;
  /** Another value runs it again. */
  run: number;
  range: Range;
  edited: boolean;
}

export function Backtest({ condition, run, range, edited }: Props) {
  const answer = useAnswer(BacktestQuery, { condition, where: range.where }, { run });
  const { billedIn } = useSession();
  const sample = useChoice("sample", SAMPLES);
  const backtest = answer.data?.backtest;
  const hint = edited ? (
    <span className="badge warn">The condition has changed since</span>
  ) : (
    backtest &&
    `${count(backtest.transactionCount)} transactions, judged with no hindsight${also(backtest.skippedCount, "left out")}`
  );
  return (
    <>
      <Panel title="Backtest" hint={hint} answer={answer} height={260}>
        {() =>
          backtest && (
            <>
              {backtest.caveats.length > 0 && (
                <ul className="stack padded" aria-label="Caveats">
                  {backtest.caveats.map(({ code, message }) => (
                    <li key={code} className="notice warn">
                      {message}
                    </li>
                  ))}
                </ul>
              )}
              <Stats>
                <Stat
                  label="Hits"
                  note={`${percent(ratio(backtest.hitCount, backtest.transactionCount))} of all`}
                >
                  {count(backtest.hitCount)}
                </Stat>
                <Stat
                  label="Precision"
                  note={`${count(backtest.caughtCount)} were fraud${also(backtest.pendingCount, "to review")}`}
                >
                  {percent(backtest.precision)}
                </Stat>
                <Stat label="Recall" note={`of ${count(backtest.fraudCount)} frauds`}>
                  {percent(backtest.recall)}
                </Stat>
                <Stat
                  label="Fraud caught"
                  note={
                    <>
                      <Money amounts={backtest.amounts} billing={backtest.billing} field="fraudMissed" />{" "}
                      missed
                    </>
                  }
                >
                  <Money amounts={backtest.amounts} billing={backtest.billing} field="fraudCaught" />
                </Stat>
                <Stat label="Good stopped" note="neither fraud nor awaiting review">
                  <Money amounts={backtest.amounts} billing={backtest.billing} field="goodStopped" />
                </Stat>
                {billedIn && backtest.unconvertedCount > 0 && (
                  <Stat label="No rate" note="left out of the sums">
                    {count(backtest.unconvertedCount)}
                  </Stat>
                )}
              </Stats>
              <TimeChart
                label="Hits by UTC day"
                zone="UTC"
                points={backtest.days.map((day) => ({
                  ...day,
                  end: new Date(Date.parse(day.start) + DAY).toISOString(),
                }))}
                series={[
                  { label: "Hits by UTC day", tone: "accent", shape: "bars", value: (day) => day.hitCount },
                  { label: "Fraud among them", tone: "bad", shape: "bars", value: (day) => day.caughtCount },
                ]}
              />
            </>
          )
        }
      </Panel>
      {backtest && (
        <Panel
          title="Samples"
          actions={
            <Segments
              label="Samples"
              choices={SAMPLES}
              value={sample}
              onChange={(sample) => setParams({ sample })}
            />
          }
          answer={answer}
        >
          {() => <TransactionTable rows={backtest[sample]} without={["account"]} />}
        </Panel>
      )}
    </>
  );
}
