import { Time } from "../time/Time";
import { Badge } from "../ui/Badge";
import type { Standing } from "./verdicts";

type Verdict = Standing["verdicts"][number];

export function describeVerdict({ kind, label, note, author }: Verdict): string {
  const deed = label
    ? `marked it as ${label.toLowerCase()}`
    : kind === "NOTE"
      ? "added a note"
      : "took the label back";
  return `${author ?? "The sender"} ${deed}${note ? `: ${note}` : "."}`;
}

function Entry({
  mark,
  author,
  at,
  note,
}: {
  mark: string;
  author: string | null;
  at: string;
  note: string | null;
}) {
  return (
    <li>
      <p className="row wrap">
        <Badge value={mark} />
        {author ?? "The sender"}
        <span className="muted">
          <Time at={at} style="minute" />
        </span>
      </p>
      {note && <p className="note">{note}</p>}
    </li>
  );
}

/** Every label and note that a transaction was given, oldest first, and its alert's dismissal if that stands. */
export function VerdictHistory({ standing: { verdicts, alert } }: { standing: Standing }) {
  const dismissedAt = alert?.state === "DISMISSED" && alert.resolvedAt;
  if (!verdicts.length && !dismissedAt) return null;
  return (
    <ol className="verdicts" aria-label="Verdicts">
      {verdicts.map(({ kind, label, author, knownAt, recordedAt, note }) => (
        <Entry
          key={`${recordedAt} ${knownAt} ${label} ${note}`}
          mark={label ?? (kind === "NOTE" ? kind : "LABEL_REMOVED")}
          author={author}
          at={knownAt}
          note={note}
        />
      ))}
      {dismissedAt && (
        <Entry mark={alert.state} author={alert.resolvedBy} at={dismissedAt} note={alert.note} />
      )}
    </ol>
  );
}
