import { graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { count, words } from "../../format";
import { Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";

const ProcessorsQuery = graphql(
  "query Processors { processors { name path setting secretCount deadlineSeconds approvesUndecided } }",
);

export function Processors() {
  return (
    <Panel
      title="Processors"
      hint="Each sends its authorisation requests and its later events to the same address"
      answer={useAnswer(ProcessorsQuery, {})}
    >
      {({ processors }) => (
        <Table
          rows={processors}
          rowKey={({ name }) => name}
          empty="No processor is supported."
          columns={[
            { title: "Processor", cell: ({ name }) => <strong>{words(name.toUpperCase())}</strong> },
            { title: "Address", cell: ({ path }) => <code>{location.origin + path}</code> },
            {
              title: "Signing secrets",
              cell: ({ secretCount, setting }) =>
                secretCount ? (
                  count(secretCount)
                ) : (
                  <span className="muted">
                    None: set <code>{setting}</code>
                  </span>
                ),
            },
            {
              title: "With no decision",
              cell: ({ approvesUndecided, deadlineSeconds }) =>
                `${approvesUndecided ? "Approves" : "Declines"} within ${deadlineSeconds} s`,
            },
          ]}
        />
      )}
    </Panel>
  );
}
