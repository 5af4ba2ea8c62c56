import { PlusIcon, XMarkIcon } from "@heroicons/react/16/solid";
import { useMutation } from "@tanstack/react-query";
import { type SubmitEvent, useState } from "react";
import { cardName } from "../../activity/links";
import { graphql } from "../../api/graphql";
import { Refusal, request } from "../../api/http";
import { useAnswer } from "../../api/queries";
import { holdsCardNumber, withoutCardNumbers } from "../../cards";
import { find } from "../../shell/find";
import { Select } from "../../ui/Choices";
import { Dialog } from "../../ui/Dialog";
import { setParams, useParams } from "../../url";
import { FIELDS, LISTS, readFilter, toggled } from "./filter";

// These three are enums, which the facets offer in full.
const { status: _status, outcome: _outcome, label: _label, text: _text, ...TYPED } = FIELDS;

const CardNameQuery = graphql("query CardName($id: ID!) { card(id: $id) { display } }");

const TryFilterQuery = graphql(
  "query TryFilter($where: TransactionFilter) { activity(where: $where) { metrics { count } } }",
);

function CardName({ id }: { id: string }) {
  const card = useAnswer(CardNameQuery, { id }).data?.card;
  return card ? cardName(card) : id;
}

function AddFilter({ onClose }: { onClose(): void }) {
  const params = useParams();
  const [name, setName] = useState<keyof typeof TYPED>("min");
  const [value, setValue] = useState("");

  async function add(value: string) {
    const apply = () =>
      setParams({ [name]: name in LISTS ? [...new Set([...params.getAll(name), value])] : value });
    if (name === "condition" && withoutCardNumbers(value) !== value) {
      throw new Refusal("A card number can't go in the address. Search for the number alone.");
    }
    if (name !== "condition" && holdsCardNumber(value)) return find(value, apply);
    // A mistake is shown here, where it can be corrected, rather than in every panel of the page.
    await request(TryFilterQuery, {
      where: { ...readFilter(new URLSearchParams({ [name]: value })), last: "1m" },
    });
    apply();
  }
  const { mutate, error, isPending } = useMutation({ mutationFn: add, onSuccess: onClose });

  function submit(event: SubmitEvent) {
    event.preventDefault();
    mutate(value.trim());
  }

  return (
    <Dialog title="Add a filter" onClose={onClose}>
      <form className="stack" onSubmit={submit}>
        <Select label="Field" choices={TYPED} value={name} onChange={setName} />
        <label className="field">
          Value
          <input
            value={value}
            onChange={(event) => setValue(event.target.value)}
            required
            autoComplete="off"
            {...(["min", "max", "risk"].includes(name) && { type: "number", step: "0.0001" })}
            placeholder={name === "condition" ? 'attributes.channel == "web"' : ""}
          />
        </label>
        {error && (
          <p role="alert" className="toned bad">
            {error.message}
          </p>
        )}
        <button type="submit" className="button primary" disabled={isPending}>
          Add
        </button>
      </form>
    </Dialog>
  );
}

export function Filters() {
  const params = useParams();
  const [adding, setAdding] = useState(false);
  const text = params.get("text") ?? "";
  const chips = Object.entries(FIELDS).flatMap(([name, title]) =>
    params.getAll(name).map((value) => ({ name, title, value })),
  );

  async function search(form: FormData) {
    const words = String(form.get("text")).trim();
    const apply = () => setParams({ text: words });
    if (holdsCardNumber(words)) await find(words, apply);
    else apply();
  }

  return (
    <>
      <form className="row" action={search}>
        <input
          key={text}
          className="grow"
          type="search"
          name="text"
          defaultValue={text}
          autoComplete="off"
          aria-label="Search"
          placeholder="Words in a merchant, place, note or item, or a card number"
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
              onClick={() => setParams({ [name]: toggled(params, name, value) })}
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
      {adding && <AddFilter onClose={() => setAdding(false)} />}
    </>
  );
}
