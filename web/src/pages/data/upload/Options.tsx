import { XMarkIcon } from "@heroicons/react/16/solid";
import { type SubmitEvent, useState } from "react";
import { choicesOf, Select } from "../../../ui/Choices";
import { type Draft, give, PAIRED, takeBack } from "./draft";
import { spelled } from "./Questions";

const EXAMPLES: Record<string, string> = {
  map: "amount=Debit-Credit",
  currency: "EUR",
  status: "WORD=APPROVED",
  "money-in": "credit",
  "date-format": "%d/%m/%Y",
  "time-zone": "Europe/Paris",
  start: "2024-03-01",
  unit: "seconds",
  decimal: "point or comma",
  signs: "keep or flip",
  "first-row": "balance or transaction",
  label: "fraud or legitimate",
  "label-delay": "7d",
  encoding: "cp1250",
  separator: "; or tab",
};

/** The options that have been given, each of which can be taken back, and a form for any other. */
export function Options({ current, names }: { current: Draft; names: string[] }) {
  const [chosen, setChosen] = useState("");
  const asked = PAIRED.includes(chosen) ? PAIRED : chosen ? [chosen] : [];

  function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const typed = new FormData(event.currentTarget);
    give(
      current,
      asked.map((option) => ({ option, value: `${typed.get(option)}` })),
    );
    setChosen("");
  }

  return (
    <>
      <form className="row wrap bottom" onSubmit={submit}>
        <Select
          label="Add an option"
          choices={choicesOf("Choose", names)}
          value={chosen}
          onChange={setChosen}
        />
        {asked.map((option) => (
          <label key={option} className="field">
            --{option}
            <input name={option} placeholder={EXAMPLES[option]} autoComplete="off" required />
          </label>
        ))}
        {chosen && (
          <button type="submit" className="button">
            Add
          </button>
        )}
      </form>
      <ul className="row wrap given" aria-label="Options given">
        {current.given.map((each) => (
          <li key={spelled(each)} className="row">
            <code>{spelled(each)}</code>
            <button
              type="button"
              className="icon-button"
              aria-label={`Remove ${spelled(each)}`}
              onClick={() => takeBack(current, each)}
            >
              <XMarkIcon />
            </button>
          </li>
        ))}
      </ul>
    </>
  );
}
