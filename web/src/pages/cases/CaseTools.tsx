import { useState } from "react";
import { useChange } from "../../api/changes";
import { tell } from "../../messages";
import { useSession } from "../../session/session";
import { claim, useCaseActions } from "./actions";
import { type Case, cardsOf } from "./caseQuery";
import { KeyButton } from "./KeyButton";
import { AddToList, Exempt } from "./MeasureDialogs";
import { HandOver, Prioritise, Snooze, SnoozeCase } from "./QueueDialogs";

const DIALOGS = { HandOver, Snooze, Prioritise, AddToList, Exempt };

/** Everything that can be done with a case, short of a note or a verdict. */
export function CaseTools({ of, ready, onDone }: { of: Case; ready: boolean; onDone(): void }) {
  const { name } = useSession();
  const { busy } = useCaseActions();
  // A dialog keeps the case as it was when it opened, so that its choices don't move under the user.
  const [asking, setAsking] = useState<{
    Dialog: (typeof DIALOGS)[keyof typeof DIALOGS];
    of: Case;
    to?: string;
  }>();
  const wake = useChange(SnoozeCase, () => tell(`Case ${of.id} is back in the queue`));
  const open = of.state !== "CLOSED";
  const button = (letter: string, text: string, onPress: () => unknown) => (
    <KeyButton letter={letter} className="small" disabled={!ready || busy} onPress={onPress}>
      {text}
    </KeyButton>
  );
  const ask = (dialog: keyof typeof DIALOGS, to?: string) => () =>
    setAsking({ Dialog: DIALOGS[dialog], of, to });
  return (
    <div className="row wrap">
      {open && of.assignee === null && button("t", "Take", () => claim(of.id))}
      {open &&
        of.assignee !== null &&
        of.assignee !== name &&
        button("t", "Take over", ask("HandOver", name))}
      {open && button("h", "Hand over", ask("HandOver"))}
      {of.state === "OPEN" && button("z", "Snooze", ask("Snooze"))}
      {of.state === "SNOOZED" && button("z", "Wake", () => wake.run({ id: of.id }))}
      {open && button("e", "Edit priority", ask("Prioritise"))}
      {of.alertCount > 0 && button("b", "Add to a list", ask("AddToList"))}
      {cardsOf(of).length > 0 && button("p", "Pass a rule", ask("Exempt"))}
      {asking && (
        <asking.Dialog of={asking.of} to={asking.to} onDone={onDone} onClose={() => setAsking(undefined)} />
      )}
    </div>
  );
}
