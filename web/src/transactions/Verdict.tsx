import { useRef, useState } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import type { Label } from "../api/graphql";
import { useLabel } from "./useLabel";

export type OnLabel = (id: string, label: Label | null, previous: Label | null) => void;

interface Props {
  onLabel?: OnLabel;
  id: string;
  label: Label | null;
  ready: boolean;
}

export function Verdict({ id, label, ready, onLabel }: Props) {
  const [note, setNote] = useState("");
  const host = useRef<HTMLDivElement>(null);
  const { run, pending } = useLabel((id, next) => onLabel?.(id, next, label));
  const idle = ready && !pending;
  const mark = (label: Label | null) => run({ id, label, note: note.trim() || null });
  // A key held down would label the whole queue, and one pressed in a dialog what lies behind it.
  const stray = (event: KeyboardEvent) =>
    event.repeat || !(document.querySelector("dialog[open]") ?? document).contains(host.current);
  const options = { useKey: true, enabled: idle, ignoreEventWhen: stray };
  useHotkeys("f", () => mark("FRAUD"), options, [mark]);
  useHotkeys("l", () => mark("LEGITIMATE"), options, [mark]);
  return (
    <div ref={host} className="row wrap verdict">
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
