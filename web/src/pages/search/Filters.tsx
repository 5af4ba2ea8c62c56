import { PlusIcon, XMarkIcon } from "@heroicons/react/16/solid";
import { type SubmitEvent, useState } from "react";
import { cardName } from "../../activity/links";
import { graphql } from "../../api/graphql";
import { refresh, useAnswer } from "../../api/queries";
import { useFind } from "../../find/useFind";
import { useMay } from "../../session/session";
import { toggled } from "../../toggled";
import { here, setParams, useParams } from "../../url";
import { AddFilter } from "./AddFilter";
import { FIELDS } from "./filter";

const CardNameQuery = graphql("query CardName($id: ID!) { card(id: $id) { display } }");

function CardName({ id }: { id: string }) {
  const card = useAnswer(CardNameQuery, { id }).data?.card;
  return card ? cardName(card) : id;
}

export function Filters() {
  const params = useParams();
  const [adding, setAdding] = useState(false);
  const text = params.get("text") ?? "";
  const chips = Object.entries(FIELDS).flatMap(([name, title]) =>
    params.getAll(name).map((value) => ({ name, title, value })),
  );

  const { find, choice } = useFind({ names: false, wordsHref: (text) => here({ text, after: null }) });
  const searchesWords = useMay("read");

  function search(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const box = event.currentTarget.elements.namedItem("text") as HTMLInputElement;
    const typed = box.value.trim();
    if (typed && typed !== text) return void find(box);
    // The same search again is a wish for what has arrived since.
    setParams({ text: typed });
    if (typed === text) refresh();
  }

  return (
    <>
      <form className="row" onSubmit={search}>
        <input
          key={text}
          className="grow"
          type="search"
          name="text"
          defaultValue={text}
          autoComplete="off"
          aria-label="Search"
          placeholder={
            searchesWords
              ? "Words, a card's number or last digits, an amount, or an id"
              : "A merchant's name, a BIN, an amount, or an id"
          }
        />
        <button type="submit" className="button primary">
          Search
        </button>
        <button type="button" className="button" onClick={() => setAdding(true)}>
          <PlusIcon className="muted" />
          Filter
        </button>
      </form>
      {chips.length > 0 && (
        <div className="row wrap">
          {chips.map(({ name, title, value }) => (
            <button
              key={`${name}=${value}`}
              type="button"
              className="button small chip"
              title="Remove this filter"
              onClick={() => setParams({ [name]: toggled(params.getAll(name), value) })}
            >
              <span className="muted">{title}</span>
              <span className="clip">{name === "card" ? <CardName id={value} /> : value}</span>
              <XMarkIcon className="muted" />
            </button>
          ))}
          <button
            type="button"
            className="muted"
            onClick={() => setParams(Object.fromEntries(chips.map(({ name }) => [name, null])))}
          >
            Clear all
          </button>
        </div>
      )}
      {choice}
      {adding && <AddFilter onClose={() => setAdding(false)} />}
    </>
  );
}
