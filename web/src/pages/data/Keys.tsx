import { useState } from "react";
import { useChange } from "../../api/changes";
import { graphql, type Role } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { Time } from "../../time/Time";
import { Badge } from "../../ui/Badge";
import { Select } from "../../ui/Choices";
import { Confirm } from "../../ui/Dialog";
import { Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { Secret } from "./Secret";

const KeysQuery = graphql("query Keys { keys(includeRevoked: false) { name role createdAt createdBy } }");

const CreateKey = graphql(`
  mutation CreateKey($name: String!, $role: Role!) {
    result: createKey(name: $name, role: $role) { secret errors { message } }
  }
`);

const RevokeKey = graphql(
  "mutation RevokeKey($name: String!) { result: revokeKey(name: $name) { errors { message } } }",
);

const ROLES: Record<Role, string> = {
  VIEWER: "Viewer: reads",
  REVIEWER: "Reviewer: also labels, and works the queue",
  ANALYST: "Analyst: also edits rules and models",
  ADMIN: "Admin: does everything",
  INGEST: "Ingest: only sends transactions",
  ANONYMOUS: "Anonymous: reads, with pseudonyms",
};

export function Keys() {
  const [name, setName] = useState("");
  const [role, setRole] = useState<Role>("VIEWER");
  const [secret, setSecret] = useState<string | null>(null);
  const create = useChange(CreateKey, (result) => {
    setSecret(result.secret);
    setName("");
    setRole("VIEWER");
  });
  const revoke = useChange(RevokeKey);
  return (
    <Panel title="Keys" hint="Give each person and each system its own" answer={useAnswer(KeysQuery, {})}>
      {({ keys }) => (
        <>
          <form
            className="row wrap bottom padded"
            onSubmit={(event) => {
              event.preventDefault();
              create.run({ name, role });
            }}
          >
            <label className="field">
              Name
              <input
                required
                autoComplete="off"
                value={name}
                onChange={(event) => setName(event.target.value)}
              />
            </label>
            <Select label="Role" choices={ROLES} value={role} onChange={setRole} />
            <button type="submit" className="button primary" disabled={create.pending}>
              Create key
            </button>
          </form>
          <Table
            rows={keys}
            rowKey={({ name }) => name}
            empty="No keys yet, beside the admin key in the server's settings."
            columns={[
              { title: "Name", kind: "text", cell: ({ name }) => name },
              { title: "Role", cell: (key) => <Badge value={key.role} /> },
              { title: "Created", cell: ({ createdAt }) => <Time at={createdAt} style="minute" /> },
              { title: "By", kind: "text", cell: ({ createdBy }) => createdBy },
              {
                title: "Actions",
                kind: "action",
                cell: ({ name }) => (
                  <Confirm
                    small
                    label="Revoke"
                    question={`Whatever uses the key "${name}" will be shut out at once.`}
                    onConfirm={() => revoke.run({ name })}
                  />
                ),
              },
            ]}
          />
          {secret && (
            <Secret
              title="The new key"
              values={{ Key: secret, "A link that signs in with it": `${location.origin}/#key=${secret}` }}
              onClose={() => setSecret(null)}
            />
          )}
        </>
      )}
    </Panel>
  );
}
