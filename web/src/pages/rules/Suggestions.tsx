import { useState } from "react";
import { Link } from "wouter";
import { Money } from "../../activity/Money";
import { graphql, type ResultOf } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { count, percent, plural } from "../../format";
import { useMay } from "../../session/session";
import { useRange } from "../../time/range";
import { TimeSpan } from "../../time/Time";
import { Stat, Stats } from "../../ui/Figures";
import { Page } from "../../ui/Page";
import { Empty, Frame, Panel } from "../../ui/Panel";
import { href, useParams } from "../../url";
import { readFilter } from "../search/filter";
import { RulesTabs } from "./RulesTabs";
import { MODE_WORDS, RulesQuery, useSaveRule } from "./saving";
import "./Suggestions.css";

const RecordFields = graphql(`
  fragment SuggestionRecord on TrackRecord {
    hitCount pendingCount caughtCount fraudCount precision recall
    amounts { currency fraudCaught goodStopped }
    billing { currency fraudCaught goodStopped } unconvertedCount
  }
`);

const SuggestionsQuery = graphql(
  `
  query Suggestions($target: TransactionFilter, $case: ID) {
    suggestRules(target: $target, case: $case) {
      condition learnedFrom testedFrom testedTo targetCount targetHitCount
      alone { hitCount precision }
      added { ...SuggestionRecord }
      together { ...SuggestionRecord }
    }
  }
`,
  [RecordFields],
);

type Suggested = ResultOf<typeof SuggestionsQuery>["suggestRules"][number];

const wasTested = ({ testedFrom, testedTo }: Suggested) => testedFrom !== testedTo;

function Figures({ of, hits }: { of: ResultOf<typeof RecordFields>; hits: string }) {
  return (
    <Stats>
      <Stat label={hits} note={of.pendingCount > 0 && `${count(of.pendingCount)} to review`}>
        {count(of.hitCount)}
      </Stat>
      <Stat label="Precision" note={plural(of.caughtCount, "fraud")}>
        {percent(of.precision)}
      </Stat>
      <Stat label="Recall" note={`of ${plural(of.fraudCount, "fraud")}`}>
        {percent(of.recall)}
      </Stat>
      <Stat label="Fraud caught">
        <Money {...of} field="fraudCaught" />
      </Stat>
      <Stat label="Good stopped">
        <Money amounts={of.amounts} billing={of.billing} field="goodStopped" />
      </Stat>
    </Stats>
  );
}

function SaveInShadow({ condition, description }: { condition: string; description: string }) {
  // Deleted rules keep their names, so counting the rules on screen wouldn't give a free one.
  const [name] = useState(() => `suggested-${Math.random().toString(36).slice(2, 8)}`);
  const rules = useAnswer(RulesQuery, {}).data?.rules;
  const save = useSaveRule(() => {});
  const edits = useMay("edit");
  const saved = rules?.find((rule) => rule.condition === condition);
  if (saved) {
    return (
      <Link className="button small" href={href("/rules/edit", { id: saved.name })}>
        {saved.name} is {MODE_WORDS[saved.mode]}
      </Link>
    );
  }
  return (
    edits && (
      <button
        type="button"
        className="button small primary"
        disabled={!rules || save.pending}
        onClick={() =>
          save.run({ name, condition, description, action: "REVIEW", mode: "SHADOW", version: 0 })
        }
      >
        Save in shadow
      </button>
    )
  );
}

function Suggestion({ of, place, sought }: { of: Suggested; place: number; sought: string }) {
  const { condition, alone } = of;
  const learned = `Hits ${count(of.targetHitCount)} of the ${count(of.targetCount)} that it was learned from`;
  const actions = (
    <>
      <Link className="button small" href={href("/rules/edit", { condition })}>
        Backtest
      </Link>
      <SaveInShadow condition={condition} description={`Suggested for ${sought}`} />
    </>
  );
  return (
    <Frame title={`Suggestion ${place}`} hint={learned} actions={actions} className="suggestion">
      <pre>{condition}</pre>
      {wasTested(of) && (
        <>
          <Figures of={of.added} hits="Hits added" />
          {alone.hitCount !== of.added.hitCount && (
            <p className="muted padded">
              By itself it has {plural(alone.hitCount, "hit")}, with a precision of {percent(alone.precision)}
              .
            </p>
          )}
        </>
      )}
    </Frame>
  );
}

function Together({ last }: { last: Suggested }) {
  if (!wasTested(last)) {
    return (
      <p className="padded">
        No transaction came after these, so there were no later days to test on. Backtest a suggestion to see
        what else it finds.
      </p>
    );
  }
  return (
    <>
      <p className="padded">
        Learned from <TimeSpan from={last.learnedFrom} to={last.testedFrom} />, and tested with no hindsight
        on <TimeSpan from={last.testedFrom} to={last.testedTo} />. Together with today's live rules, they
        would have had:
      </p>
      <Figures of={last.together} hits="Hits" />
    </>
  );
}

/** The address names what to find: a `case`, a search with `like=search`, or else the fraud that is missed. */
export function Suggestions() {
  const [params, range] = [useParams(), useRange()];
  const [run, setRun] = useState(0);
  const caseId = params.get("case");
  const target = params.has("like") ? { ...range.where, ...readFilter(params) } : null;
  const answer = useAnswer(SuggestionsQuery, { case: caseId, target }, { run });
  const suggestions = answer.outdated ? [] : (answer.data?.suggestRules ?? []);
  const sought = caseId
    ? `more like case ${caseId}`
    : target
      ? "more like the results of a search"
      : "the fraud that the live rules miss";
  const again = (
    <button
      type="button"
      className="button small"
      disabled={answer.refreshing}
      onClick={() => setRun(run + 1)}
    >
      Learn again
    </button>
  );
  return (
    <Page title="Rules" about={<RulesTabs />}>
      <Panel
        title="Suggested rules"
        hint={answer.refreshing ? "Learning, which can take a minute" : `For ${sought}`}
        actions={again}
        answer={answer}
      >
        {({ suggestRules }) => {
          const last = suggestRules.at(-1);
          return last ? (
            <Together last={last} />
          ) : (
            <Empty title="Nothing to suggest">No short rule would add enough to those that are live.</Empty>
          );
        }}
      </Panel>
      {suggestions.map((each, index) => (
        <Suggestion key={each.condition} of={each} place={index + 1} sought={sought} />
      ))}
    </Page>
  );
}
