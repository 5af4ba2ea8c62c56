interface Props<T extends string> {
  label: string;
  /** Each value, and what the user reads for it. */
  choices: Record<T, string>;
  value: NoInfer<T> | null;
  onChange(value: NoInfer<T>): void;
}

export function Segments<T extends string>({ label, choices, value, onChange }: Props<T>) {
  return (
    <fieldset className="segments" aria-label={label}>
      {(Object.keys(choices) as T[]).map((choice) => (
        <button key={choice} type="button" aria-pressed={choice === value} onClick={() => onChange(choice)}>
          {choices[choice]}
        </button>
      ))}
    </fieldset>
  );
}

export function Select<T extends string>(props: Props<T> & { unlabelled?: boolean }) {
  const { label, choices, value, onChange, unlabelled } = props;
  return (
    <label className="field">
      <span className={unlabelled ? "unseen" : ""}>{label}</span>
      <select value={value ?? ""} onChange={(event) => onChange(event.target.value as T)}>
        {(Object.keys(choices) as T[]).map((choice) => (
          <option key={choice} value={choice}>
            {choices[choice]}
          </option>
        ))}
      </select>
    </label>
  );
}
