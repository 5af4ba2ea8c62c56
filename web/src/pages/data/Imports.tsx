import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { count, words } from "../../format";
import { Time } from "../../time/Time";
import { Badge } from "../../ui/Badge";
import { PageFields, Pager, useCursor } from "../../ui/Pager";
import { Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { here } from "../../url";
import { ImportQuality } from "./ImportQuality";

const ImportsQuery = graphql(
  `
  query Imports($after: String) {
    imports(first: 10, after: $after) {
      nodes { id source kind state startedAt recorded duplicates rejected }
      pageInfo { ...PageFields }
    }
  }
`,
  [PageFields],
);

export function Imports({ selected }: { selected: string }) {
  const answer = useAnswer(ImportsQuery, { after: useCursor() }, { every: 5000 });
  const shown = selected || answer.data?.imports.nodes[0]?.id;
  return (
    <>
      <Panel title="Imports" answer={answer}>
        {({ imports }) => (
          <>
            <Table
              rows={imports.nodes}
              rowKey={({ id }) => id}
              selected={({ id }) => id === shown}
              empty={
                <>
                  No file has been imported. An admin can import one here, or with{" "}
                  <code>swipewatch import FILE</code>.
                </>
              }
              columns={[
                {
                  title: "File",
                  kind: "prose",
                  cell: ({ id, source }) => (
                    <Link href={here({ id })}>
                      <strong>{source}</strong>
                    </Link>
                  ),
                },
                { title: "Holds", cell: ({ kind }) => words(kind) },
                { title: "State", cell: ({ state }) => <Badge value={state} /> },
                { title: "Started", cell: ({ startedAt }) => <Time at={startedAt} style="minute" /> },
                { title: "Recorded", kind: "number", cell: ({ recorded }) => count(recorded) },
                { title: "Duplicates", kind: "number", cell: ({ duplicates }) => count(duplicates) },
                {
                  title: "Rejected",
                  kind: "number",
                  cell: ({ rejected }) => (
                    <span className={rejected ? "toned bad" : ""}>{count(rejected)}</span>
                  ),
                },
              ]}
            />
            <Pager page={imports.pageInfo} />
          </>
        )}
      </Panel>
      {shown && <ImportQuality key={shown} id={shown} />}
    </>
  );
}
