/** The dialogs that change how later transactions are decided. */
import { useState } from "react";
import { cardName } from "../../activity/links";
import { useChange } from "../../api/changes";
import { graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { words } from "../../format";
import { tell } from "../../messages";
import { fromNow } from "../../time/range";
import { choicesOf, Select } from "../../ui/Choices";
import { ActionDialog, type DialogProps } from "./ActionDialog";
import { Changed } from "./actions";
import type { Case } from "./caseQuery";

const ListNamesQuery = graphql("query ListNames { lists { name } }");

const AddToListFromCase = graphql(
  `
  mutation AddToListFromCase($id: ID!, $list: String!, $field: ListedField!, $transaction: ID!, $expiresAt: DateTime) {
    result: addToListFromCase(id: $id, list: $list, field: $field, transaction: $transaction, expiresAt: $expiresAt) {
      ...Changed
    }
  }
`,
  [Changed],
);

const ExemptFromCase = graphql(
  `
  mutation ExemptFromCase($id: ID!, $rule: String!, $duration: Duration!, $transaction: ID!) {
    result: exemptFromCase(id: $id, rule: $rule, duration: $duration, transaction: $transaction) { ...Changed }
  }
`,
  [Changed],
);

const LENGTHS = { "1d": "1 day", "7d": "1 week", "14d": "2 weeks", "30d": "30 days", "90d": "90 days" };
const LISTINGS = { "": "Never", ...LENGTHS };

type Field = ReturnType<typeof graphql.scalar<"ListedField">>;

/** Lets the user pick one of the case's cards, devices or merchants. Each comes with a transaction that has it. */
function useTarget(of: Case, fields: Field[]) {
  const targets = new Map<string, { field: Field; transaction: string; text: string }>();
  for (const field of fields) {
    for (const { transaction } of of.alerts.nodes) {
      const { id, card, device, merchant } = transaction;
      const value = { CARD: card?.id, DEVICE: device, MERCHANT: merchant?.name }[field];
      const text = `${words(field)} ${field === "CARD" && card ? cardName(card) : value}`;
      if (value) targets.set(`${field} ${value}`, { field, transaction: id, text });
    }
  }
  const [chosen, choose] = useState([...targets.keys()][0] ?? "");
  const choices = Object.fromEntries([...targets].map(([key, { text }]) => [key, text]));
  return { target: targets.get(chosen), select: { choices, value: chosen, onChange: choose } };
}

export function AddToList({ of, onClose }: DialogProps) {
  const names = useAnswer(ListNamesQuery, {}).data?.lists.map(({ name }) => name);
  const { target, select } = useTarget(of, ["CARD", "DEVICE", "MERCHANT"]);
  const [list, setList] = useState("");
  const [length, setLength] = useState<keyof typeof LISTINGS>("");
  const add = useChange(AddToListFromCase, () => {
    tell(`${target?.text} is on ${list}`);
    onClose();
  });
  const expiresAt = () => (length ? fromNow(length) : null);
  return (
    <ActionDialog
      label="Add to a list"
      disabled={add.pending || !target || !list}
      onSubmit={() =>
        target &&
        add.run({
          id: of.id,
          list,
          field: target.field,
          transaction: target.transaction,
          expiresAt: expiresAt(),
        })
      }
      onClose={onClose}
    >
      <Select label="List" choices={choicesOf("Choose a list", names)} value={list} onChange={setList} />
      <Select label="What" {...select} />
      <Select label="Expires in" choices={LISTINGS} value={length} onChange={setLength} />
      {names?.length === 0 && (
        <p className="muted">There are no lists yet. An analyst makes them under Rules.</p>
      )}
    </ActionDialog>
  );
}

export function Exempt({ of, onClose }: DialogProps) {
  const { target, select } = useTarget(of, ["CARD"]);
  const [rule, setRule] = useState(of.rules[0] ?? "");
  const [duration, setDuration] = useState<keyof typeof LENGTHS>("1d");
  const exempt = useChange(ExemptFromCase, () => {
    tell(`${target?.text} passes "${rule}" for ${LENGTHS[duration]}`);
    onClose();
  });
  const rules = Object.fromEntries(of.rules.map((name) => [name, name]));
  return (
    <ActionDialog
      label="Pass a rule"
      disabled={exempt.pending || !target}
      onSubmit={() => target && exempt.run({ id: of.id, rule, duration, transaction: target.transaction })}
      onClose={onClose}
    >
      <Select label="Rule" choices={rules} value={rule} onChange={setRule} />
      <Select label="What" {...select} />
      <Select label="For" choices={LENGTHS} value={duration} onChange={setDuration} />
      <p className="muted">Other rules still hold for this card.</p>
    </ActionDialog>
  );
}
