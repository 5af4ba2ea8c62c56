import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { type SubmitEvent, useEffect, useState } from "react";
import { type Dimension, type Filter, graphql } from "../../api/graphql";
import { Refusal, request } from "../../api/http";
import { holdsCardNumber } from "../../cards";
import { useMay } from "../../session/session";
import { useRange } from "../../time/range";
import { Select } from "../../ui/Choices";
import { Dialog } from "../../ui/Dialog";
import { setParams, useParams } from "../../url";
import { FIELDS, LISTS, readFilter } from "./filter";

// The first three are enums, which the facets offer in full.
const { status: _status, outcome: _outcome, label: _label, text: _text, ...TYPED } = FIELDS;
const { last4: _last4, device: _device, ip: _ip, email: _email, ...ANONYMOUS_TYPED } = TYPED;

type Field = keyof typeof TYPED;

const COMPLETED: Field[] = [
  "merchant",
  "location",
  "account",
  "category",
  "type",
  "network",
  "currency",
  "tag",
  "rule",
];
const TYPING_MS = 150;

const CompletionsQuery = graphql(`
  query Completions($of: Dimension!, $text: String!, $where: TransactionFilter) {
    completions(of: $of, text: $text, where: $where, first: 8) { key name }
  }
`);

const TryFilterQuery = graphql(`
  query TryFilter($where: TransactionFilter) { activity(where: $where) { transactions(first: 1) { nodes { card { id } } } } }
`);

/** From the page's range, or from all time if it has none. */
async function complete(field: Field, text: string, range: Filter, signal?: AbortSignal) {
  const of = field.toUpperCase() as Dimension;
  const within = async (where: Filter) =>
    (await request(CompletionsQuery, { of, text, where }, { signal })).completions;
  const near = await within(range);
  return near.length ? near : within({});
}

async function firstMatch(field: Field, value: string, range: Filter = {}) {
  const where = { ...readFilter(new URLSearchParams({ [field]: value })), ...range };
  return (await request(TryFilterQuery, { where })).activity.transactions?.nodes[0];
}

/** What goes in the address for a typed value. A mistake is refused here, where it can be corrected. */
async function settle(field: Field, typed: string, range: Filter | null): Promise<string> {
  if (field === "card") {
    const card = (await firstMatch(field, typed))?.card;
    if (!card) throw new Refusal("No card has this number or token.");
    return card.id;
  }
  if (range && (await firstMatch(field, typed))) return typed;
  if (holdsCardNumber(typed)) throw new Refusal("A card number can't go in the address. Use the field Card.");
  if (!range) {
    await firstMatch(field, typed, { last: "1m" });
    return typed;
  }
  const [only, another] = await complete(field, typed, range);
  if (!only) throw new Refusal(`No transaction has this ${TYPED[field].toLowerCase()}.`);
  if (another) throw new Refusal("Several begin so. Choose one from the list.");
  return only.key;
}

function Completions({ field, text, onPick }: { field: Field; text: string; onPick(key: string): void }) {
  const { where } = useRange();
  const [paused, setPaused] = useState(text);
  useEffect(() => {
    const timer = setTimeout(setPaused, TYPING_MS, text);
    return () => clearTimeout(timer);
  }, [text]);
  const { data = [] } = useQuery({
    queryKey: ["completions", field, paused, where],
    queryFn: ({ signal }) => complete(field, paused, where, signal),
    placeholderData: keepPreviousData,
  });
  return (
    <ul className="options completions" aria-label="Completions">
      {data.map(({ key, name }) => (
        <li key={key}>
          <button type="button" onClick={() => onPick(key)}>
            {name ?? key} {name && <span className="muted">{key}</span>}
          </button>
        </li>
      ))}
    </ul>
  );
}

export function AddFilter({ onClose }: { onClose(): void }) {
  const params = useParams();
  const range = useRange();
  const named = useMay("read");
  const [field, setField] = useState<Field>("merchant");
  const [value, setValue] = useState("");
  const completed = COMPLETED.includes(field) && (named || field !== "account");

  function add(value: string) {
    setParams({ [field]: field in LISTS ? [...new Set([...params.getAll(field), value])] : value });
    onClose();
  }
  const { mutate, reset, error, isPending } = useMutation({
    mutationFn: () => settle(field, value.trim(), completed ? range.where : null),
    onSuccess: add,
  });

  function submit(event: SubmitEvent) {
    event.preventDefault();
    mutate();
  }

  return (
    <Dialog title="Add a filter" onClose={onClose}>
      <form className="stack" onSubmit={submit} onChange={reset}>
        <Select
          label="Field"
          choices={named ? TYPED : (ANONYMOUS_TYPED as typeof TYPED)}
          value={field}
          onChange={setField}
        />
        <label className="field">
          Value
          <input
            value={value}
            onChange={(event) => setValue(event.target.value)}
            required
            autoComplete="off"
            {...(["min", "max", "billedMin", "billedMax", "chargedBack", "risk"].includes(field) && {
              type: "number",
              step: "0.0001",
            })}
            placeholder={
              field === "condition" ? 'type == "online" and hour < 6' : field === "ip" ? "203.0.113.0/24" : ""
            }
          />
        </label>
        {error && (
          <p role="alert" className="toned bad">
            {error.message}
          </p>
        )}
        {completed && <Completions key={field} field={field} text={value} onPick={add} />}
        <button type="submit" className="button primary" disabled={isPending}>
          Add
        </button>
      </form>
    </Dialog>
  );
}
