import { Link } from "wouter";
import { useChange } from "../../api/changes";
import { graphql, type ResultOf } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { count, percent, plural } from "../../format";
import { tell } from "../../messages";
import { useMay } from "../../session/session";
import { Time } from "../../time/Time";
import { Confirm } from "../../ui/Dialog";
import { Bar, Facts } from "../../ui/Figures";
import { Missing, Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { href } from "../../url";

const ImportQuery = graphql(`
  query Import($id: ID!) {
    import(id: $id) {
      source format state recorded skipped earliest latest droppedColumns
      mapping { field columns completeness }
      rejectionReasons { field code count example }
    }
  }
`);

const UndoImport = graphql(
  "mutation UndoImport($id: ID!) { result: undoImport(id: $id) { removedCount reversedCount keptCount errors { message } } }",
);

type Import = NonNullable<ResultOf<typeof ImportQuery>["import"]>;

function whatWasUndone({
  removedCount,
  reversedCount,
  keptCount,
}: ResultOf<typeof UndoImport>["result"]): string {
  const parts = [
    removedCount > 0 && `Removed ${plural(removedCount, "row")}.`,
    reversedCount > 0 &&
      `Took back ${count(reversedCount)} ${reversedCount > 1 ? "labels or statuses" : "label or status"}.`,
    keptCount > 0 &&
      `Kept ${plural(keptCount, "row")} that another file, a live sender or a verdict rests on.`,
  ];
  return parts.filter(Boolean).join(" ") || "The import is undone. It had changed nothing that still stood.";
}

function Fields({ found }: { found: Import }) {
  const { format, earliest, latest, droppedColumns, skipped, mapping } = found;
  return (
    <>
      <div className="padded">
        <Facts
          facts={[
            ["Read as", format],
            ["First transaction", earliest && <Time at={earliest} style="minute" />],
            ["Last transaction", latest && <Time at={latest} style="minute" />],
            ["Columns not stored", droppedColumns.join(", ")],
            ["Totals and headers skipped", skipped > 0 && count(skipped)],
          ]}
        />
      </div>
      <Table
        rows={mapping}
        rowKey={({ field }) => field}
        empty="No column was mapped."
        columns={[
          { title: "Field", cell: ({ field }) => field },
          {
            title: "Columns",
            kind: "prose",
            cell: ({ columns }) => <code className="muted">{columns.join(", ")}</code>,
          },
          { title: "Filled", kind: "number", cell: ({ completeness }) => percent(completeness) },
          {
            title: "Completeness",
            cell: ({ completeness }) => (
              <Bar share={completeness} tone={completeness < 0.95 ? "warn" : "good"} />
            ),
          },
        ]}
      />
    </>
  );
}

export function ImportQuality({ id }: { id: string }) {
  const answer = useAnswer(
    ImportQuery,
    { id },
    { every: (data) => (data?.import?.state === "UNFINISHED" ? 5000 : undefined) },
  );
  const found = answer.data?.import;
  const undo = useChange(UndoImport, (result) => tell(whatWasUndone(result)));
  const undoButton = useMay("administer") && found && found.state !== "UNDONE" && !answer.outdated && (
    <Confirm
      small
      label="Undo import"
      question={`All that rests on ${found.source} alone will be taken back. A row stays if another file or a live sender has it too, or if someone has labelled it.`}
      onConfirm={() => undo.run({ id })}
    />
  );
  const rows = !!found?.rejectionReasons.length && (
    <Link href={href("/data/rejected", { id })} className="button small">
      See the rows
    </Link>
  );
  if (found === null) return <Missing kind="import" />;
  return (
    <div className="columns">
      <Panel
        title="Fields"
        hint={found?.source}
        actions={undo.pending ? "Undoing…" : undoButton}
        answer={answer}
      >
        {() => found && <Fields found={found} />}
      </Panel>
      <Panel title="Rejections" actions={rows} answer={answer}>
        {() => (
          <Table
            rows={found?.rejectionReasons ?? []}
            rowKey={({ field, code }) => `${field} ${code}`}
            empty="No row was rejected."
            columns={[
              { title: "Field", cell: ({ field }) => field },
              { title: "For example", kind: "prose", cell: ({ example }) => example },
              { title: "Rows", kind: "number", cell: (reason) => count(reason.count) },
            ]}
          />
        )}
      </Panel>
    </div>
  );
}
