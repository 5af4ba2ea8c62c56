import { closeDialog, Dialog } from "../../ui/Dialog";

interface Props {
  title: string;
  /** Each value, by its name for the user. */
  values: Record<string, string>;
  onClose(): void;
}

/** It is no form, or the Enter that made the secret could, pressed twice, close it unread. */
export function Secret({ title, values, onClose }: Props) {
  return (
    <Dialog title={title} onClose={onClose}>
      <div className="stack">
        <p className="notice warn">Copy it now. It can't be shown again.</p>
        {Object.entries(values).map(([name, value]) => (
          <label key={name} className="field">
            {name}
            <input readOnly value={value} onFocus={(event) => event.target.select()} />
          </label>
        ))}
        <button type="button" className="button primary" onClick={closeDialog}>
          Done
        </button>
      </div>
    </Dialog>
  );
}
