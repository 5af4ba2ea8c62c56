import { XMarkIcon } from "@heroicons/react/16/solid";
import { type ReactNode, useEffect, useRef, useState } from "react";
import "./Dialog.css";

interface Props {
  title: string;
  /** Full height, at the side: for a record rather than a question. */
  drawer?: boolean;
  onClose(): void;
  children: ReactNode;
}

export function Dialog({ title, drawer, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector<HTMLElement>("form input, form textarea")?.focus();
  }, []);
  return (
    <dialog
      ref={dialog}
      className={drawer ? "drawer" : ""}
      aria-label={title}
      closedby="any"
      onClose={onClose}
    >
      <header className="row">
        <h2 className="grow">{title}</h2>
        <button
          type="button"
          className="icon-button"
          aria-label="Close"
          onClick={() => dialog.current?.close()}
        >
          <XMarkIcon />
        </button>
      </header>
      {children}
    </dialog>
  );
}

interface ConfirmProps {
  label: string;
  question: string;
  small?: boolean;
  onConfirm(): void;
}

/** A button for what can't be taken back. */
export function Confirm({ label, question, small, onConfirm }: ConfirmProps) {
  const [asking, setAsking] = useState(false);
  return (
    <>
      <button type="button" className={small ? "button small" : "button"} onClick={() => setAsking(true)}>
        {label}
      </button>
      {asking && (
        <Dialog title={label} onClose={() => setAsking(false)}>
          <form method="dialog" className="stack" onSubmit={onConfirm}>
            <p>{question}</p>
            <div className="row">
              <span className="grow" />
              <button
                type="button"
                className="button"
                onClick={(event) => event.currentTarget.closest("dialog")?.close()}
              >
                Cancel
              </button>
              <button type="submit" className="button bad">
                {label}
              </button>
            </div>
          </form>
        </Dialog>
      )}
    </>
  );
}
