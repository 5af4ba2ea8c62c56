import { type ReactNode, useState } from "react";
import { cardName, EntityLink } from "../../activity/links";
import { useChange } from "../../api/changes";
import { graphql } from "../../api/graphql";
import { type Answer, useAnswer } from "../../api/queries";
import { count, plural, words } from "../../format";
import { tell } from "../../messages";
import { useMay } from "../../session/session";
import { Time } from "../../time/Time";
import { History } from "../../transactions/History";
import { Why } from "../../transactions/Why";
import { Facts } from "../../ui/Figures";
import { Empty, Frame, Panel } from "../../ui/Panel";
import { MoreLikeThese } from "../rules/MoreLikeThese";
import { Changed } from "./actions";
import { CaseAlerts } from "./CaseAlerts";
import { CaseMarks, subjectOf, sumsText } from "./CaseList";
import { CaseRing } from "./CaseRing";
import { CaseTools } from "./CaseTools";
import { CaseVerdict } from "./CaseVerdict";
import { type Case, CaseQuery, cardsOf, eventsOf } from "./caseQuery";
import { useCaseEvents } from "./live";
import { Timeline } from "./Timeline";
import "../../transactions/TransactionDetails.css";

const EndExemption = graphql(
  "mutation EndExemption($rule: String!, $card: ID!) { result: endExemption(rule: $rule, card: $card) { ...Changed } }",
  [Changed],
);

const FIRST_SHOWN = 20;
const MOST_SHOWN = 2500;
const REFRESH_MS = 15_000;

/** Left out where all of it was approved, or where no transaction has a status to say so. */
function approvedPart({ amounts, approvedAmounts, alerts }: Case): string | undefined {
  const approved = sumsText(approvedAmounts);
  const known = approved || alerts.nodes.some(({ transaction }) => transaction.status);
  return known && approved !== sumsText(amounts) ? approved || "Nothing" : undefined;
}

function factsOf(of: Case): [string, ReactNode][] {
  const time = (at: string | null) => at && <Time at={at} style="minute" />;
  const [card, ...others] = cardsOf(of);
  const closed = of.state === "CLOSED";
  return [
    ["Approved", approvedPart(of)],
    ["Assignee", of.assignee ?? (!closed && "Nobody")],
    ["Priority", words(of.priority)],
    ["Opened", time(of.openedAt)],
    ["Due", !closed && time(of.dueAt)],
    ["Snoozed until", time(of.snoozedUntil)],
    ["Closed", time(of.closedAt)],
    ["Closed by", of.closedBy],
    [
      "Card",
      of.account && card && !others.length && <EntityLink kind="card" id={card.id} name={cardName(card)} />,
    ],
  ];
}

function Exemptions({ of }: { of: Case }) {
  const works = useMay("review");
  const end = useChange(EndExemption, (_, { rule }) => tell(`"${rule}" holds for this card again`));
  return of.exemptions.map(({ rule, card, expiresAt }) => (
    <p key={`${rule} ${card.id}`} className="notice accent row wrap">
      <span className="grow">
        {cardName(card)} passes "{rule}" until <Time at={expiresAt} style="minute" />.
      </span>
      {works && (
        <button type="button" className="button small" onClick={() => end.run({ rule, card: card.id })}>
          End now
        </button>
      )}
    </p>
  ));
}

interface Props {
  of: Case;
  answer: Answer<unknown>;
  /** False while another case is on its way, when a keystroke must do nothing. */
  ready: boolean;
  showMore?(): void;
  onDone(): void;
}

/** Give it the case's id as its key: it remembers which alerts are left out of the verdict. */
function LoadedCase({ of, answer, ready, showMore, onDone }: Props) {
  const works = useMay("review");
  const [unticked, setUnticked] = useState<string[]>([]);
  const alerts = of.alerts.nodes;
  const excepted = unticked.filter((id) => alerts.some(({ transaction: t }) => t.id === id && !t.label));
  const newest = alerts[0]?.transaction;
  const decision = of.newest.nodes[0]?.decision;
  const holder = of.account ?? of.card;
  const ringStart = holder ? of : of.members[0];
  const more = (pages: { pageInfo: { hasNextPage: boolean } }[]) =>
    showMore &&
    pages.some(({ pageInfo }) => pageInfo.hasNextPage) && (
      <button type="button" className="button small" onClick={showMore}>
        Show more
      </button>
    );
  return (
    <>
      <Panel
        title={`Case ${of.id}`}
        hint={[plural(of.alertCount, "alert"), of.rules.join(", ")].filter(Boolean).join(" · ")}
        actions={of.alertCount > 0 && <MoreLikeThese params={{ case: of.id }} />}
        answer={answer}
      >
        {() => (
          <div className="stack padded">
            <div className="row wrap headline">
              <strong>
                {sumsText(of.amounts)} {approvedPart(of) && <small className="muted">attempted</small>}
              </strong>
              <span className="grow">
                {holder ? (
                  <EntityLink kind={of.account ? "account" : "card"} id={holder.id} name={subjectOf(of)} />
                ) : of.memberCount ? (
                  subjectOf(of)
                ) : (
                  newest?.merchant?.name
                )}
              </span>
              <CaseMarks of={of} />
            </div>
            <Facts facts={factsOf(of)} />
            <Exemptions of={of} />
            {works && <CaseTools of={of} ready={ready} onDone={onDone} />}
            {works && <CaseVerdict of={of} ready={ready} excepted={excepted} onDone={onDone} />}
          </div>
        )}
      </Panel>
      <div className="split top case-parts">
        <Frame title="Alerts" hint={`${count(of.openAlertCount)} open`} actions={more([of.alerts])}>
          <CaseAlerts
            of={of}
            unticked={excepted}
            onChange={works && of.state !== "CLOSED" ? setUnticked : undefined}
          />
        </Frame>
        <Frame title="Timeline" actions={more([of.arrivals, of.deeds])}>
          <Timeline events={eventsOf(of)} />
        </Frame>
      </div>
      {ringStart && <CaseRing of={of} start={ringStart} ready={ready} />}
      {decision && (
        <Frame title="Why" hint={of.alertCount > 1 && "Of the newest alert"}>
          <Why decision={decision} />
        </Frame>
      )}
      {holder && newest && <History kind={of.account ? "account" : "card"} id={holder.id} around={newest} />}
    </>
  );
}

/** All that it takes to work on a case. `onDone` is called when the user has put it out of their queue. */
export function CaseView({ id, onDone }: { id: string; onDone(): void }) {
  const [shown, setShown] = useState({ id, first: FIRST_SHOWN });
  const first = shown.id === id ? shown.first : FIRST_SHOWN;
  const answer = useAnswer(CaseQuery, { id, first }, { every: REFRESH_MS });
  const of = answer.data?.case;
  useCaseEvents(answer, of ? eventsOf(of)[0]?.cursor : undefined, id);
  if (!of) {
    return (
      <Panel title="Case" answer={answer} height={200}>
        {() => <Empty>There is no case with this id.</Empty>}
      </Panel>
    );
  }
  const showMore = first < MOST_SHOWN ? () => setShown({ id, first: first * 5 }) : undefined;
  return (
    <LoadedCase
      key={of.id}
      of={of}
      answer={answer}
      ready={!answer.outdated}
      showMore={showMore}
      onDone={onDone}
    />
  );
}
