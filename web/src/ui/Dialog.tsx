import { XMarkIcon } from "@heroicons/react/16/solid";
import { type MouseEvent, type ReactNode, useEffect, useRef, useState } from "react";
import { showMessagesIn } from "./Messages";
import "./Dialog.css";

interface Props {
  title: string;
  /** Full height, at the side: for a record rather than a question. A click beside it closes it. */
  drawer?: boolean;
  onClose(): void;
  children: ReactNode;
}

/** Closes the dialog that the clicked element is in. */
export function closeDialog({ currentTarget }: MouseEvent): void {
  currentTarget.closest("dialog")?.close();
}

export function Dialog({ title, drawer, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const pressedBeside = useRef(false);
  useEffect(() => {
    const element = dialog.current as HTMLDialogElement;
    element.showModal();
    if (!drawer) element.querySelector<HTMLElement>("input, select, textarea, .options a")?.focus();
    return showMessagesIn(element);
  }, [drawer]);
  const isBeside = ({ target, currentTarget, clientX }: MouseEvent) =>
    target === currentTarget && clientX < currentTarget.getBoundingClientRect().left;
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: Escape closes a dialog too
    <dialog
      ref={dialog}
      className={drawer ? "drawer" : ""}
      aria-label={title}
      onClose={({ target, currentTarget }) => target === currentTarget && onClose()}
      // The browser's own `closedby` would also close it on the second half of the double click that opened it.
      onPointerDown={(event) => {
        pressedBeside.current = isBeside(event);
      }}
      onClick={(event) => drawer && pressedBeside.current && isBeside(event) && closeDialog(event)}
    >
      <header className="row">
        <h2 className="grow">{title}</h2>
        <button type="button" className="icon-button" aria-label="Close" onClick={closeDialog}>
          <XMarkIcon />
        </button>
      </header>
      {children}
    </dialog>
  );
}

interface QuestionProps {
  /** The title, and the text of the button that says yes. */
  label: string;
  disabled?: boolean;
  /** Fields that go below the question. */
  fields?: ReactNode;
  onConfirm(): void;
  onClose(): void;
  children: ReactNode;
}

export function Question({ label, disabled, fields, onConfirm, onClose, children }: QuestionProps) {
  return (
    <Dialog title={label} onClose={onClose}>
      <form method="dialog" className="stack" onSubmit={() => onConfirm()}>
        <p>{children}</p>
        {fields}
        <div className="row">
          <span className="grow" />
          <button type="button" className="button" onClick={closeDialog}>
            Cancel
          </button>
          <button type="submit" className="button bad" disabled={disabled}>
            {label}
          </button>
        </div>
      </form>
    </Dialog>
  );
}

interface ConfirmProps {
  label: string;
  question: string;
  small?: boolean;
  onConfirm(): void;
}

/**
 * A button that asks first. The question and the action stay as they were when it was pressed, so that a
 * "yes" never covers what has changed since.
 */
export function Confirm({ label, question, small, onConfirm }: ConfirmProps) {
  const [asked, setAsked] = useState<Pick<ConfirmProps, "question" | "onConfirm">>();
  return (
    <>
      <button
        type="button"
        className={small ? "button small" : "button"}
        onClick={() => setAsked({ question, onConfirm })}
      >
        {label}
      </button>
      {asked && (
        <Question label={label} onConfirm={asked.onConfirm} onClose={() => setAsked(undefined)}>
          {asked.question}
        </Question>
      )}
    </>
  );
}
