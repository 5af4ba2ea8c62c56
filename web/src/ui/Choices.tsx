interface Props<T extends string> {
  label: string;
  /** Each value, and what the user reads for it. */
  choices: Record<T, string>;
  value: NoInfer<T> | null;
  /** The label is only read out, as that of segments always is. */
  unlabelled?: boolean;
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

export function Select<T extends string>({ label, choices, value, onChange, unlabelled }: Props<T>) {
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

/** Choices for a filter that may be off. The chosen name is among them, even if it is no longer listed. */
export function choicesOf(any: string, names: readonly string[] = [], chosen: string | null = null) {
  const all = chosen ? [...names, chosen] : names;
  return Object.fromEntries([["", any], ...all.map((name) => [name, name])]) as Record<string, string>;
}
