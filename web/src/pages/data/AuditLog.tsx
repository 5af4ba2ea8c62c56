import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { holdsCardNumber } from "../../cards";
import { showError } from "../../messages";
import { Time } from "../../time/Time";
import { choicesOf, Select } from "../../ui/Choices";
import { Pairs } from "../../ui/Figures";
import { PageFields, Pager, useCursor } from "../../ui/Pager";
import { Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { href, setParams, useParams } from "../../url";

const AuditLogQuery = graphql(
  `
  query AuditLog($action: String, $author: String, $subject: String, $after: String) {
    auditLog(action: $action, author: $author, subject: $subject, first: 25, after: $after) {
      nodes { id at author action subject detail }
      pageInfo { ...PageFields }
    }
  }
`,
  [PageFields],
);

const ChoicesQuery = graphql("query AuditChoices { auditChoices { actions authors } }");

type Narrowing = Record<"action" | "author" | "subject", string | null>;

function AuditFilter({ action, author, subject }: Narrowing) {
  const choices = useAnswer(ChoicesQuery, {}).data?.auditChoices;
  function search(form: FormData) {
    const typed = String(form.get("subject")).trim();
    if (holdsCardNumber(typed)) showError(new Error("The audit log holds no card numbers."));
    else setParams({ subject: typed });
  }
  return (
    <form className="row wrap bottom padded" action={search}>
      <Select
        label="Who"
        choices={choicesOf("Anyone", choices?.authors, author)}
        value={author}
        onChange={(author) => setParams({ author })}
      />
      <Select
        label="Action"
        choices={choicesOf("Any action", choices?.actions, action)}
        value={action}
        onChange={(action) => setParams({ action })}
      />
      <label className="field">
        Subject
        <input key={subject} type="search" name="subject" autoComplete="off" defaultValue={subject ?? ""} />
      </label>
      <button type="submit" className="button">
        Filter
      </button>
    </form>
  );
}

export function AuditLog() {
  const params = useParams();
  const only = { action: params.get("action"), author: params.get("author"), subject: params.get("subject") };
  const answer = useAnswer(AuditLogQuery, { ...only, after: useCursor() });
  return (
    <Panel title="Audit log" hint="Who changed what" answer={answer}>
      {({ auditLog }) => (
        <>
          <AuditFilter {...only} />
          <Table
            rows={auditLog.nodes}
            rowKey={({ id }) => id}
            empty={Object.values(only).some(Boolean) ? "No entry matches." : "Nothing has been changed yet."}
            columns={[
              { title: "Time", cell: ({ at }) => <Time at={at} /> },
              { title: "Who", kind: "text", cell: ({ author }) => author },
              { title: "Action", cell: ({ action }) => action },
              {
                title: "Subject",
                kind: "text",
                cell: ({ action, subject }) =>
                  action === "import" || action === "undoImport" ? (
                    <Link href={href("/data", { id: subject })} className="toned accent">
                      Import {subject}
                    </Link>
                  ) : (
                    subject
                  ),
              },
              { title: "Detail", kind: "prose", cell: ({ detail }) => <Pairs of={detail} /> },
            ]}
          />
          <Pager page={auditLog.pageInfo} />
        </>
      )}
    </Panel>
  );
}
