import { useState } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import type { Label } from "../api/graphql";
import { useLabel } from "./useLabel";

export interface VerdictOptions {
  hotkeys: boolean;
  onLabel?(id: string, label: Label | null): void;
}

interface Props extends VerdictOptions {
  id: string;
  label: Label | null;
  ready: boolean;
}

export function Verdict({ id, label, ready, hotkeys, onLabel }: Props) {
  const [note, setNote] = useState("");
  const { run, pending } = useLabel(onLabel);
  const idle = ready && !pending;
  const mark = (label: Label | null) => run({ id, label, note: note.trim() || null });
  // A key held down would otherwise label the whole queue.
  const options = { enabled: hotkeys && idle, ignoreEventWhen: (event: KeyboardEvent) => event.repeat };
  useHotkeys("f", () => mark("FRAUD"), options, [mark]);
  useHotkeys("l", () => mark("LEGITIMATE"), options, [mark]);
  return (
    <div className="row wrap verdict">
      <input
        className="grow"
        aria-label="Note"
        placeholder="Add a note"
        value={note}
        onChange={(event) => setNote(event.target.value)}
        onKeyDown={(event) => event.key === "Enter" && event.currentTarget.blur()}
      />
      {label && (
        <button type="button" className="button" disabled={!idle} onClick={() => mark(null)}>
          Remove label
        </button>
      )}
      <button type="button" className="button good" disabled={!idle} onClick={() => mark("LEGITIMATE")}>
        Legitimate <kbd className="desktop">L</kbd>
      </button>
      <button type="button" className="button bad" disabled={!idle} onClick={() => mark("FRAUD")}>
        Fraud <kbd className="desktop">F</kbd>
      </button>
    </div>
  );
}
