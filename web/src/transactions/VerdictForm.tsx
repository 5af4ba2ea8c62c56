import { useRef, useState } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import type { Label } from "../api/graphql";
import { useStore } from "../store";
import { draftNotes, setDraftNote } from "./notes";
import { describeVerdict } from "./VerdictHistory";
import { giveVerdict, type Standing, undoVerdict, useVerdicts } from "./verdicts";

export interface Reviewing {
  /** The transaction's `labelVersion` in the list that it was opened from. */
  listedVersion?: number;
  /** Called once a label is saved, if the transaction is still open. */
  onLabelled?(): void;
}

interface Props extends Reviewing {
  standing: Standing;
  /** False while another transaction is on its way, when a keystroke must judge nothing. */
  ready: boolean;
}

/** Give it the transaction's id as its key: it remembers which verdicts the analyst has seen. */
export function VerdictForm({ standing, ready, listedVersion, onLabelled }: Props) {
  const { id, label, labelVersion } = standing;
  const verdicts = useVerdicts();
  const note = useStore(draftNotes).get(id) ?? "";
  const host = useRef<HTMLDivElement>(null);
  const latest = useRef(onLabelled);
  latest.current = ready ? onLabelled : undefined;

  // A colleague's verdict may come an instant before a keystroke, so it has to be acknowledged first.
  const [seen, setSeen] = useState(listedVersion ?? labelVersion);
  const overtaken = labelVersion !== seen && !verdicts.isOwn(standing);
  const idle = ready && !overtaken && !verdicts.isSaving(id);

  async function give(label?: Label | null) {
    if ((await giveVerdict(standing, label)) && label && host.current) latest.current?.();
  }

  // A key held down would label the whole queue, and one pressed in a dialog what lies behind it.
  const stray = (event: KeyboardEvent) =>
    event.repeat || !(document.querySelector("dialog[open]") ?? document).contains(host.current);
  const options = { useKey: true, enabled: idle, ignoreEventWhen: stray };
  useHotkeys("f", () => give("FRAUD"), options, [give]);
  useHotkeys("l", () => give("LEGITIMATE"), options, [give]);

  const button = (text: string, onClick: () => void) => (
    <button type="button" className="button" disabled={!idle} onClick={onClick}>
      {text}
    </button>
  );
  const last = standing.verdicts.at(-1);
  return (
    <div ref={host} className="row wrap verdict">
      {overtaken && (
        <div role="alert" className="notice warn row wrap">
          <span className="grow">
            This has just changed. {last ? describeVerdict(last) : "Its verdict was undone."}
          </span>
          <button type="button" className="button small" onClick={() => setSeen(labelVersion)}>
            Add my verdict anyway
          </button>
        </div>
      )}
      <input
        aria-label="Note"
        placeholder="Add a note"
        value={note}
        readOnly={!ready}
        onChange={(event) => setDraftNote(id, event.target.value)}
        onKeyDown={({ key, currentTarget, nativeEvent }) =>
          key === "Enter" && !nativeEvent.isComposing && currentTarget.blur()
        }
      />
      {note.trim() && button("Save note", () => give())}
      {!onLabelled && verdicts.undoable === id && button("Undo", undoVerdict)}
      {label && button("Remove label", () => give(null))}
      <button type="button" className="button good" disabled={!idle} onClick={() => give("LEGITIMATE")}>
        Legitimate <kbd className="desktop">L</kbd>
      </button>
      <button type="button" className="button bad" disabled={!idle} onClick={() => give("FRAUD")}>
        Fraud <kbd className="desktop">F</kbd>
      </button>
    </div>
  );
}
