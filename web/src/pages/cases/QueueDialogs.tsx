/** The dialogs that change who works on a case, and when. */
import { useState } from "react";
import { useChange } from "../../api/changes";
import { graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { tell } from "../../messages";
import { useSession } from "../../session/session";
import { fromNow } from "../../time/range";
import { choicesOf, Select } from "../../ui/Choices";
import { ActionDialog, type DialogProps, NoteField } from "./ActionDialog";
import { Changed, markLeft } from "./actions";

const CaseworkersQuery = graphql("query Caseworkers { caseworkers }");

const AssignCase = graphql(
  `
  mutation AssignCase($id: ID!, $to: String, $note: String, $version: Count!) {
    result: assignCase(id: $id, to: $to, note: $note, version: $version) { ...Changed }
  }
`,
  [Changed],
);

export const SnoozeCase = graphql(
  `
  mutation SnoozeCase($id: ID!, $until: DateTime, $note: String) {
    result: snoozeCase(id: $id, until: $until, note: $note) { ...Changed }
  }
`,
  [Changed],
);

const PrioritiseCase = graphql(
  `
  mutation PrioritiseCase($id: ID!, $priority: CasePriority, $dueAt: DateTime) {
    result: prioritiseCase(id: $id, priority: $priority, dueAt: $dueAt) { ...Changed }
  }
`,
  [Changed],
);

const WAITS = { "1h": "1 hour", "4h": "4 hours", "1d": "1 day", "3d": "3 days", "7d": "1 week" };
const DUE = { "": "As the priority says", ...WAITS };
const PRIORITIES = { URGENT: "Urgent", HIGH: "High", NORMAL: "Normal", LOW: "Low" };

export function HandOver({ of, to: proposed, onDone, onClose }: DialogProps) {
  const { name } = useSession();
  const names = useAnswer(CaseworkersQuery, {}).data?.caseworkers;
  const [to, setTo] = useState(proposed ?? "");
  const [note, setNote] = useState("");
  const assign = useChange(AssignCase, (changed, { to }) => {
    tell(
      to === name
        ? `Case ${of.id} is yours`
        : to
          ? `${to} has case ${of.id}`
          : `Case ${of.id} is back in the queue`,
    );
    onClose();
    if (!changed.case || to === name || of.assignee !== name) return;
    markLeft(changed.case);
    onDone();
  });
  return (
    <ActionDialog
      label={proposed ? "Take over" : "Hand over"}
      disabled={assign.pending}
      onSubmit={() => assign.run({ id: of.id, to: to || null, note, version: of.version })}
      onClose={onClose}
    >
      {proposed ? (
        <p>{of.assignee} may be working on this case.</p>
      ) : (
        <Select
          label="To"
          choices={choicesOf("Nobody: back to the queue", names)}
          value={to}
          onChange={setTo}
        />
      )}
      <NoteField value={note} onChange={setNote} />
    </ActionDialog>
  );
}

export function Snooze({ of, onDone, onClose }: DialogProps) {
  const [wait, setWait] = useState<keyof typeof WAITS>("1h");
  const [note, setNote] = useState("");
  const snooze = useChange(SnoozeCase, (changed) => {
    tell(`Case ${of.id} is snoozed for ${WAITS[wait]}`);
    if (changed.case) markLeft(changed.case);
    onClose();
    onDone();
  });
  return (
    <ActionDialog
      label="Snooze"
      disabled={snooze.pending}
      onSubmit={() => snooze.run({ id: of.id, until: fromNow(wait), note })}
      onClose={onClose}
    >
      <Select label="For" choices={WAITS} value={wait} onChange={setWait} />
      <NoteField value={note} onChange={setNote} />
      <p className="muted">A new alert wakes it sooner.</p>
    </ActionDialog>
  );
}

export function Prioritise({ of, onClose }: DialogProps) {
  const [priority, setPriority] = useState(of.priority);
  const [due, setDue] = useState<keyof typeof DUE>("");
  const prioritise = useChange(PrioritiseCase, onClose);
  // A priority that a person has set no longer rises by itself, so it is sent only if it was changed.
  const changes = { priority: priority === of.priority ? null : priority, dueAt: due ? fromNow(due) : null };
  return (
    <ActionDialog
      label="Set priority"
      disabled={prioritise.pending || !(changes.priority || due)}
      onSubmit={() => prioritise.run({ id: of.id, ...changes })}
      onClose={onClose}
    >
      <Select label="Priority" choices={PRIORITIES} value={priority} onChange={setPriority} />
      <Select label="Due in" choices={DUE} value={due} onChange={setDue} />
    </ActionDialog>
  );
}
