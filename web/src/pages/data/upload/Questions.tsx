import { type SubmitEvent, useId } from "react";
import type { Answer, Argument, Question } from "../../../api/uploads";

export type Give = (added: Argument[]) => void;

/** An argument as the command takes it, which is how the server's messages name it. */
export function spelled({ option, value }: Argument): string {
  return `--${option} ${value}`;
}

function Blank({ argument, name }: { argument: Argument; name: string }) {
  const list = useId();
  const { option, placeholder, choices = [] } = argument;
  const label = spelled(argument).trim();
  if (choices.length) {
    return (
      <select name={name} aria-label={label} required>
        <option value="">{placeholder}</option>
        {choices.map((choice) => (
          <option key={choice}>{choice}</option>
        ))}
      </select>
    );
  }
  const suggested = option === "time-zone" ? Intl.supportedValuesOf("timeZone") : [];
  return (
    <>
      <input
        name={name}
        aria-label={label}
        placeholder={placeholder}
        list={list}
        autoComplete="off"
        required
      />
      <datalist id={list}>
        {suggested.map((each) => (
          <option key={each} value={each} />
        ))}
      </datalist>
    </>
  );
}

function AnswerForm({ answer, onGive }: { answer: Answer; onGive: Give }) {
  function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const typed = new FormData(event.currentTarget);
    onGive(
      answer.arguments.map(({ option, value }, place) => ({
        option,
        value: value + `${typed.get(`${place}`) ?? ""}`.trim(),
      })),
    );
  }
  const name = [...answer.arguments.map(spelled), answer.when].join(" ").replace(/ +/g, " ").trim();
  return (
    <form className="row answer" aria-label={name} onSubmit={submit}>
      <span className="row wrap grow">
        {answer.arguments.map((argument, place) => (
          <span key={spelled(argument)} className="row">
            <code>{spelled(argument)}</code>
            {argument.placeholder && <Blank argument={argument} name={`${place}`} />}
          </span>
        ))}
        <span>{answer.when}</span>
      </span>
      <button type="submit" className="button small">
        Use
      </button>
    </form>
  );
}

export function Questions({ questions, onGive }: { questions: Question[]; onGive: Give }) {
  return (
    <ul className="stack padded questions">
      {questions.map(({ text, answers }) => (
        <li key={text}>
          <p>{text}</p>
          {answers.map((answer) => (
            <AnswerForm key={JSON.stringify(answer)} answer={answer} onGive={onGive} />
          ))}
        </li>
      ))}
    </ul>
  );
}
