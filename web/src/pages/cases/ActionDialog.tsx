import type { KeyboardEvent, ReactNode, SubmitEvent } from "react";
import { closeDialog, Dialog } from "../../ui/Dialog";
import type { Case } from "./caseQuery";

export interface DialogProps {
  of: Case;
  /** Whom a hand-over proposes. */
  to?: string;
  /** Called when the action has put the case out of the user's queue. */
  onDone(): void;
  onClose(): void;
}

interface Props {
  /** The title, and the text of the button that does it. */
  label: string;
  disabled?: boolean;
  onSubmit(): unknown;
  onClose(): void;
  children: ReactNode;
}

/** A form that the arrows and Enter are enough for. It stays open until `onClose`, so a refusal loses nothing. */
export function ActionDialog({ label, disabled, onSubmit, onClose, children }: Props) {
  function submit(event: SubmitEvent | KeyboardEvent) {
    event.preventDefault();
    if (!disabled) onSubmit();
  }
  return (
    <Dialog title={label} onClose={onClose}>
      <form
        className="stack"
        onSubmit={submit}
        onKeyDown={(event) =>
          event.key === "Enter" && event.target instanceof HTMLSelectElement && submit(event)
        }
      >
        {children}
        <div className="row">
          <span className="grow" />
          <button type="button" className="button" onClick={closeDialog}>
            Cancel
          </button>
          <button type="submit" className="button primary" disabled={disabled}>
            {label}
          </button>
        </div>
      </form>
    </Dialog>
  );
}

export function NoteField({ value, onChange }: { value: string; onChange(value: string): void }) {
  return (
    <label className="field">
      Note
      <input autoComplete="off" value={value} onChange={(event) => onChange(event.target.value)} />
    </label>
  );
}
