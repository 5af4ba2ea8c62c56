import { Dialog } from "../../ui/Dialog";

interface Props {
  title: string;
  /** Each value, by its name for the user. */
  values: Record<string, string>;
  onClose(): void;
}

export function Secret({ title, values, onClose }: Props) {
  return (
    <Dialog title={title} onClose={onClose}>
      <form method="dialog" className="stack">
        <p className="notice warn">Copy it now. It can't be shown again.</p>
        {Object.entries(values).map(([name, value]) => (
          <label key={name} className="field">
            {name}
            <input readOnly value={value} onFocus={(event) => event.target.select()} />
          </label>
        ))}
        <button type="submit" className="button primary">
          Done
        </button>
      </form>
    </Dialog>
  );
}
