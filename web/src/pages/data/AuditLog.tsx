import { graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { Time } from "../../time/Time";
import { Pairs } from "../../ui/Figures";
import { PageFields, Pager, useCursor } from "../../ui/Pager";
import { Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";

const AuditLogQuery = graphql(
  `
  query AuditLog($after: String) {
    auditLog(first: 25, after: $after) { nodes { id at author action subject detail } pageInfo { ...PageFields } }
  }
`,
  [PageFields],
);

export function AuditLog() {
  return (
    <Panel
      title="Audit log"
      hint="Who changed what"
      answer={useAnswer(AuditLogQuery, { after: useCursor() })}
    >
      {({ auditLog }) => (
        <>
          <Table
            rows={auditLog.nodes}
            rowKey={({ id }) => id}
            empty="Nothing has been changed yet."
            columns={[
              { title: "Time", cell: ({ at }) => <Time at={at} /> },
              { title: "Who", kind: "text", cell: ({ author }) => author },
              { title: "Action", cell: ({ action }) => action },
              { title: "Subject", kind: "text", cell: ({ subject }) => subject },
              {
                title: "Detail",
                kind: "prose",
                cell: ({ detail }) => <Pairs of={detail} />,
              },
            ]}
          />
          <Pager page={auditLog.pageInfo} />
        </>
      )}
    </Panel>
  );
}
