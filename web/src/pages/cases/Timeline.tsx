import type { ReactNode } from "react";
import { Link } from "wouter";
import { money, plural } from "../../format";
import { Ago, Time } from "../../time/Time";
import { here } from "../../url";
import type { CaseEvent } from "./caseQuery";

/** What happened, in a sentence with no full stop. `count` is how many alerts it happened to in a row. */
export function Deed({ event, count = 1 }: { event: CaseEvent; count?: number }): ReactNode {
  const { author, assignee, rule, movedTo } = event;
  const label = event.label?.toLowerCase();
  const until = event.until && <Time at={event.until} style="minute" />;
  const t = event.alert?.transaction;
  const increment = event.alert?.adjustment;
  const alert =
    t && count === 1 ? (
      <Link href={here({ transaction: t.id })}>
        {increment && "an increment of "}
        {money((increment ?? t).amount, t.currency, "exact")}
        {t.merchant && ` at ${t.merchant.name}`}
      </Link>
    ) : (
      plural(count, "alert")
    );
  switch (event.type) {
    case "CASE_OPENED":
      return <>Opened with {alert}</>;
    case "CASE_ALERT_ADDED":
      return <>Joined by {alert}</>;
    case "CASE_ALERT_SETTLED":
      return (
        <>
          {author ?? "The sender"} {label ? "marked" : "dismissed"} {alert}
          {label && ` as ${label}`}
        </>
      );
    case "CASE_ALERT_REOPENED":
      return <>The verdict on {alert} was taken back</>;
    case "CASE_ALERT_MOVED":
      return (
        <>
          Moved {alert} to{" "}
          {movedTo ? <Link href={here({ id: movedTo.id })}>case {movedTo.id}</Link> : "another case"}
        </>
      );
    case "CASE_MEMBERS_ADDED":
      return `${author} added members`;
    case "CASE_MEMBERS_REMOVED":
      return `${author} removed members`;
    case "CASE_ASSIGNED":
      if (!assignee) return `${author} put it back in the queue`;
      return assignee === author ? `${author} took it` : `${author} handed it to ${assignee}`;
    case "CASE_PRIORITISED":
      return (
        <>
          {author ? `${author} made it` : "It became"} {event.priority?.toLowerCase()} priority, due {until}
        </>
      );
    case "CASE_SNOOZED":
      return (
        <>
          {author} snoozed it until {until}
        </>
      );
    case "CASE_WOKEN":
      return author ? `${author} woke it` : "It woke";
    case "CASE_NOTED":
      return `${author} added a note`;
    case "CASE_LISTED":
      return (
        <>
          {author} put the {event.field?.toLowerCase()} of {alert} on {event.list}
          {until && <> until {until}</>}
        </>
      );
    case "CASE_EXEMPTED":
      return (
        <>
          {author} let the card past "{rule}" until {until}
        </>
      );
    case "CASE_EXEMPTION_ENDED":
      return `${author} ended the exemption from "${rule}"`;
    case "CASE_CLOSED":
      return `${author ? `${author} closed it` : "It closed"} ${label ? `as ${label}` : "with no label"}`;
    case "CASE_REOPENED":
      return author ? `${author} reopened it` : "It reopened, as a label was taken back";
    default:
      return null;
  }
}

/** Runs of the same thing happening to one alert after another become one entry. */
function inRuns(events: CaseEvent[]): { event: CaseEvent; count: number }[] {
  const kind = ({ type, author, label, movedTo, note }: CaseEvent) =>
    type.startsWith("CASE_ALERT_") && !note && JSON.stringify([type, author, label, movedTo]);
  const runs: ReturnType<typeof inRuns> = [];
  for (const event of events) {
    const last = runs.at(-1);
    if (last && kind(event) && kind(event) === kind(last.event)) last.count++;
    else runs.push({ event, count: 1 });
  }
  return runs;
}

export function Timeline({ events }: { events: CaseEvent[] }) {
  return (
    <ol className="timeline padded">
      {inRuns(events).map(({ event, count }) => (
        <li key={event.version}>
          <p className="row">
            <span className="grow">
              <Deed event={event} count={count} />
            </span>
            <span className="muted">
              <Ago at={event.at} />
            </span>
          </p>
          {event.note && <p className="note">{event.note}</p>}
        </li>
      ))}
    </ol>
  );
}
