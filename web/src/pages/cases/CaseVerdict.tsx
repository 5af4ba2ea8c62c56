import { useEffect, useRef, useState } from "react";
import { useChange } from "../../api/changes";
import { graphql, type Label } from "../../api/graphql";
import { plural } from "../../format";
import { tell } from "../../messages";
import { select } from "../../queue/useSelection";
import { useSession } from "../../session/session";
import { useStore } from "../../store";
import { draftNotes, setDraftNote } from "../../transactions/notes";
import { Select } from "../../ui/Choices";
import { Confirm } from "../../ui/Dialog";
import { Changed, close, noteKey, reopen, useCaseActions } from "./actions";
import type { Case } from "./caseQuery";
import { KeyButton, useKey } from "./KeyButton";
import { Deed } from "./Timeline";

const AddCaseNote = graphql(
  "mutation AddCaseNote($id: ID!, $note: String!) { result: addCaseNote(id: $id, note: $note) { ...Changed } }",
  [Changed],
);

const EXCEPTIONS = { "": "Get no label", LEGITIMATE: "Are legitimate", FRAUD: "Are fraud" };

interface Props {
  of: Case;
  ready: boolean;
  /** The ids of the transactions that the verdict is not for. */
  excepted: string[];
  onDone(): void;
}

/** The note and the verdict. Give it the case's id as its key: it remembers what the analyst has seen. */
export function CaseVerdict({ of, ready, excepted, onDone }: Props) {
  const { id, version, assignee } = of;
  const { name } = useSession();
  const { busy, hasLeft } = useCaseActions();
  const note = useStore(draftNotes).get(noteKey(id)) ?? "";
  const [exception, setException] = useState<keyof typeof EXCEPTIONS>("");
  const field = useRef<HTMLInputElement>(null);
  useKey("m", () => field.current?.focus(), ready);

  // The reply to a verdict may come after the analyst has moved on by themselves.
  const latest = useRef<(() => void) | undefined>(undefined);
  useEffect(() => {
    latest.current = ready ? onDone : undefined;
    return () => {
      latest.current = undefined;
    };
  });

  // A colleague's note may come an instant before a keystroke, so it has to be acknowledged first.
  const [seen, setSeen] = useState(version);
  const open = of.state !== "CLOSED";
  const theirs = open && assignee !== null && assignee !== name;
  const last = of.deeds.nodes.find(({ author }) => author);
  const news = last && last.version > seen && last.author !== name ? last : undefined;
  const idle = ready && !busy && !news && !theirs && !hasLeft(of);

  const addNote = useChange(AddCaseNote, (_, sent) => {
    if (draftNotes.get().get(noteKey(id)) === sent.note) setDraftNote(noteKey(id), "");
    tell("The note is saved");
  });
  const saveNote = () => note.trim() && addNote.run({ id, note });

  function give(label: Label | null) {
    const verdict = excepted.length
      ? { transactions: excepted, label: exception || null, others: label }
      : { label };
    return close({ id, version, ...verdict }, () => latest.current?.());
  }

  return (
    <div className="row wrap verdict">
      {open && theirs && (
        <p role="status" className="notice plain">
          {assignee} has this case. Take it over to close it.
        </p>
      )}
      {open && !theirs && news && (
        <div role="alert" className="notice warn row wrap">
          <span className="grow">
            This has just changed. <Deed event={news} />
            {news.note && `: ${news.note}`}
          </span>
          <KeyButton letter="y" className="small" onPress={() => setSeen(version)}>
            Go on
          </KeyButton>
        </div>
      )}
      {open && excepted.length > 0 && (
        <div className="notice plain row wrap exceptions">
          <Select
            label={`The ${plural(excepted.length, "unticked alert")}`}
            choices={EXCEPTIONS}
            value={exception}
            onChange={setException}
          />
        </div>
      )}
      <input
        ref={field}
        aria-label="Note"
        placeholder="Add a note"
        value={note}
        readOnly={!ready}
        onChange={(event) => setDraftNote(noteKey(id), event.target.value)}
        onKeyDown={({ key, currentTarget, nativeEvent }) => {
          if (nativeEvent.isComposing) return;
          if (key === "Enter") void saveNote();
          if (key === "Enter" || key === "Escape") currentTarget.blur();
        }}
      />
      {!note && <kbd className="desktop in-field">M</kbd>}
      {note.trim() && (
        <button type="button" className="button" disabled={addNote.pending} onClick={saveNote}>
          Save note
        </button>
      )}
      {open ? (
        <>
          <KeyButton letter="x" disabled={!idle} onPress={() => give(null)}>
            Dismiss
          </KeyButton>
          <KeyButton letter="l" className="good" disabled={!idle} onPress={() => give("LEGITIMATE")}>
            Legitimate
          </KeyButton>
          <KeyButton letter="f" className="bad" disabled={!idle} onPress={() => give("FRAUD")}>
            Fraud
          </KeyButton>
        </>
      ) : (
        of.alertCount > 0 && (
          <Confirm
            label="Reopen"
            question={`The labels and dismissals that closing case ${id} gave will be taken back.`}
            onConfirm={() => reopen(of, select)}
          />
        )
      )}
    </div>
  );
}
