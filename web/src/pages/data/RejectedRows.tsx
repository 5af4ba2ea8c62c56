import { graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { count } from "../../format";
import { Time } from "../../time/Time";
import { DownloadButton } from "../../ui/DownloadButton";
import { Pairs } from "../../ui/Figures";
import { PageFields, Pager, useCursor } from "../../ui/Pager";
import { Missing, Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";

const Rejected = graphql(
  `
  fragment Rejected on RejectedRowConnection {
    nodes { id rejectedAt source line content text errors { field message } }
    pageInfo { ...PageFields }
  }
`,
  [PageFields],
);

const RejectedQuery = graphql(
  `
  query RejectedRows($import: ID!, $imported: Boolean!, $after: String) {
    rejectedRows(first: 25, after: $after) @skip(if: $imported) { ...Rejected }
    import(id: $import) @include(if: $imported) {
      source
      mapping { field columns }
      rejectedRows(first: 25, after: $after) { ...Rejected }
    }
  }
`,
  [Rejected],
);

/** One import's, or with no id those that came through the API. */
export function RejectedRows({ importId }: { importId: string }) {
  const answer = useAnswer(RejectedQuery, {
    import: importId,
    imported: importId !== "",
    after: useCursor(),
  });
  const page = answer.data?.import?.rejectedRows ?? answer.data?.rejectedRows;
  const hint = importId ? answer.data?.import?.source : "Sent to the API. A file's are under its import.";
  const exporting = !!page?.nodes.length && (
    <DownloadButton
      label="CSV, for repair"
      path={`/export/rejected${importId && `?import=${encodeURIComponent(importId)}`}`}
      name="rejected.csv"
    />
  );
  const columnsOf = (field: string | null) =>
    answer.data?.import?.mapping.find((each) => each.field === field)?.columns ?? [field];
  if (answer.data?.import === null) return <Missing kind="import" />;
  return (
    <Panel title="Rejected rows" hint={hint} actions={exporting} answer={answer}>
      {() => (
        <>
          <Table
            rows={page?.nodes ?? []}
            rowKey={({ id }) => id}
            empty="No row has been rejected."
            columns={[
              !importId && { title: "Time", cell: ({ rejectedAt }) => <Time at={rejectedAt} /> },
              !importId && { title: "Source", kind: "text", cell: ({ source }) => source },
              { title: "Line", kind: "number", cell: ({ line }) => count(line) },
              {
                title: "Why",
                kind: "prose",
                cell: ({ errors }) =>
                  errors.map(({ field, message }) => <p key={`${field} ${message}`}>{message}</p>),
              },
              {
                title: "Content",
                kind: "prose",
                cell: ({ content, text, errors }) =>
                  content ? (
                    <Pairs
                      of={content}
                      marked={(name) => errors.some(({ field }) => columnsOf(field).includes(name))}
                    />
                  ) : (
                    <code className="muted">{text}</code>
                  ),
              },
            ]}
          />
          {page && <Pager page={page.pageInfo} />}
        </>
      )}
    </Panel>
  );
}
