import { useState } from "react";
import { useChange } from "../../api/changes";
import { graphql, type ResultOf } from "../../api/graphql";
import { count, plural } from "../../format";
import { tell } from "../../messages";
import { Question } from "../../ui/Dialog";

const Undo = graphql(`
  mutation UndoImport($id: ID!, $force: Boolean!) {
    result: undoImport(id: $id, force: $force) { removedCount reversedCount keptCount errors { message } }
  }
`);

function whatWasUndone(result: ResultOf<typeof Undo>["result"], kind: string): string {
  const { removedCount, reversedCount, keptCount } = result;
  const [one, several] =
    kind === "RATES" ? ["billing amount", "billing amounts"] : ["label or status", "labels or statuses"];
  const parts = [
    removedCount > 0 && `Removed ${plural(removedCount, "row")}.`,
    reversedCount > 0 && `Took back ${count(reversedCount)} ${reversedCount > 1 ? several : one}.`,
    keptCount > 0 &&
      `Kept ${plural(keptCount, "row")} that another file, a live sender or a verdict rests on.`,
  ];
  return parts.filter(Boolean).join(" ") || "The import is undone. It had changed nothing that still stood.";
}

interface Props {
  id: string;
  source: string;
  kind: string;
  state: string;
}

/** An undo may leave rows that others have labelled, so an import of transactions can be undone again. */
export function UndoImport({ id, source, kind, state }: Props) {
  const [asking, setAsking] = useState(false);
  const [force, setForce] = useState(false);
  const undo = useChange(Undo, (result) => tell(whatWasUndone(result, kind)));
  const again = state === "UNDONE";
  if (again && kind !== "TRANSACTIONS") return null;
  const label = again ? "Undo again" : "Undo import";

  function ask() {
    setForce(false);
    setAsking(true);
  }

  const forcing = (
    <label className="row">
      <input type="checkbox" checked={force} onChange={(event) => setForce(event.target.checked)} />
      <span className="grow">
        Force: also remove rows that others have labelled or revised, and with them those verdicts
      </span>
    </label>
  );
  return (
    <>
      <button type="button" className="button small" disabled={undo.pending} onClick={ask}>
        {undo.pending ? "Undoing…" : label}
      </button>
      {asking && (
        <Question
          label={label}
          fields={forcing}
          onConfirm={() => undo.run({ id, force })}
          onClose={() => setAsking(false)}
        >
          All that {again && "still "}rests on {source} alone will be taken back. A row stays if another file
          or a live sender has it too, or if someone has labelled it.
        </Question>
      )}
    </>
  );
}
