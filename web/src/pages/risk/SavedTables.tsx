import { type SubmitEvent, useState } from "react";
import { Link } from "wouter";
import { useChange } from "../../api/changes";
import { type Dimension, graphql, type VariablesOf } from "../../api/graphql";
import { Refusal, request } from "../../api/http";
import { useAnswer } from "../../api/queries";
import { count, hundredths, words } from "../../format";
import { tell } from "../../messages";
import { useMay } from "../../session/session";
import { Time } from "../../time/Time";
import { Confirm, Dialog } from "../../ui/Dialog";
import { Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { href } from "../../url";

const SavedQuery = graphql(`
  query SavedRiskTables {
    savedRiskTables { name by attribute size savedAt savedBy entries(first: 3) { key risk } }
  }
`);

const SaveTable = graphql(`
  mutation SaveRiskTable($name: String!, $by: Dimension!, $where: TransactionFilter, $target: TransactionFilter, $unit: RiskUnit!) {
    result: saveRiskTable(name: $name, by: $by, where: $where, target: $target, unit: $unit) { errors { message } }
  }
`);

const DeleteTable = graphql(
  "mutation DeleteRiskTable($name: String!) { result: deleteRiskTable(name: $name) { errors { message } } }",
);

/** A rule can look up only what is a field of the transaction. */
const SAVABLE: Dimension[] = ["MERCHANT", "CATEGORY", "TYPE", "BIN", "NETWORK", "LOCATION", "COUNTRY"];

type Question = Omit<VariablesOf<typeof SaveTable>, "name">;

/** Refuses if the table of this name is not the one that the user saw. `seen` is its `savedAt`, if it had one. */
async function requireUnchanged(name: string, seen: string | undefined): Promise<void> {
  const table = (await request(SavedQuery, {})).savedRiskTables.find((each) => each.name === name);
  if (table && table.savedAt !== seen)
    throw new Refusal(`${table.savedBy} has just saved risk.${name}. Nothing was changed.`);
}

function SaveDialog({ question, onClose }: { question: Question; onClose(): void }) {
  const [name, setName] = useState(`by_${question.by.toLowerCase()}`);
  const tables = useAnswer(SavedQuery, {}).data?.savedRiskTables;
  const taken = tables?.find((table) => table.name === name.trim());
  const save = useChange(
    SaveTable,
    (_, saved) => {
      tell(`Rules can now read risk.${saved.name}`);
      onClose();
    },
    { check: (sent) => requireUnchanged(sent.name, taken?.savedAt) },
  );

  function submit(event: SubmitEvent) {
    event.preventDefault();
    void save.run({ name: name.trim(), ...question });
  }

  return (
    <Dialog title="Save for rules" onClose={onClose}>
      <form className="stack" onSubmit={submit}>
        <label className="field">
          Name
          <input required value={name} onChange={(event) => setName(event.target.value)} />
        </label>
        <p className={taken ? "notice warn" : "muted"}>
          {taken
            ? `${taken.savedBy} has saved a table of this name. The rules that read it will get these risks from the next transaction on.`
            : "The risks are kept as they are now. Save again under the same name to bring them up to date."}
        </p>
        <button type="submit" className="button primary" disabled={save.pending || !tables}>
          {taken ? "Replace" : "Save"}
        </button>
      </form>
    </Dialog>
  );
}

export function SaveTableButton({ question }: { question: Question }) {
  const [asking, setAsking] = useState(false);
  if (!useMay("edit") || !SAVABLE.includes(question.by)) return null;
  return (
    <>
      <button type="button" className="button small" onClick={() => setAsking(true)}>
        Save for rules
      </button>
      {asking && <SaveDialog question={question} onClose={() => setAsking(false)} />}
    </>
  );
}

function DeleteButton({ name, savedAt }: { name: string; savedAt: string }) {
  const remove = useChange(DeleteTable, () => tell(`risk.${name} is deleted`), {
    check: () => requireUnchanged(name, savedAt),
  });
  return (
    <Confirm
      small
      label="Delete"
      question={`No rule will be able to read risk.${name}.`}
      onConfirm={() => remove.run({ name })}
    />
  );
}

export function SavedTables() {
  const edits = useMay("edit");
  return (
    <Panel title="Saved tables" answer={useAnswer(SavedQuery, {})}>
      {({ savedRiskTables }) => (
        <Table
          rows={savedRiskTables}
          rowKey={({ name }) => name}
          empty="Save a risk table, and a rule can read its risks, as in risk.by_merchant > 5."
          columns={[
            { title: "In a rule", cell: ({ name }) => <code>risk.{name}</code> },
            { title: "By", kind: "text", cell: ({ by, attribute }) => attribute ?? words(by) },
            { title: "Values", kind: "number", cell: ({ size }) => count(size) },
            {
              title: "Riskiest",
              kind: "prose",
              cell: ({ entries }) =>
                entries.map(({ key, risk }) => `${key ?? "None"} ${hundredths(risk)}×`).join(", "),
            },
            { title: "Saved", cell: ({ savedAt }) => <Time at={savedAt} style="minute" /> },
            { title: "Saved by", kind: "text", cell: ({ savedBy }) => savedBy },
            edits && {
              title: "Actions",
              kind: "action",
              cell: ({ name, savedAt }) => (
                <>
                  <Link
                    className="button small"
                    href={href("/rules/edit", { condition: `risk.${name} > 5` })}
                  >
                    Make it a rule
                  </Link>
                  <DeleteButton name={name} savedAt={savedAt} />
                </>
              ),
            },
          ]}
        />
      )}
    </Panel>
  );
}
