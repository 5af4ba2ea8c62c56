import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { count, percent } from "../../format";
import { useMay } from "../../session/session";
import { Time } from "../../time/Time";
import { Bar, Facts } from "../../ui/Figures";
import { Missing, Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { href } from "../../url";
import { UndoImport } from "./UndoImport";

const ImportQuery = graphql(`
  query Import($id: ID!) {
    import(id: $id) {
      source kind format state recorded skipped earliest latest droppedColumns
      mapping { field columns completeness }
      rejectionReasons { field code count example }
    }
  }
`);

type Import = NonNullable<ResultOf<typeof ImportQuery>["import"]>;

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
  const undoButton = useMay("administer") && found && !answer.outdated && <UndoImport id={id} {...found} />;
  const rows = !!found?.rejectionReasons.length && (
    <Link href={href("/data/rejected", { id })} className="button small">
      See the rows
    </Link>
  );
  if (found === null) return <Missing kind="import" />;
  return (
    <div className="columns">
      <Panel title="Fields" hint={found?.source} actions={undoButton} answer={answer}>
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
