import { type SubmitEvent, useState } from "react";
import { toast } from "sonner";
import { graphql, type Outcome } from "../../api/graphql";
import { useAnswer, useChange } from "../../api/queries";
import { count, words } from "../../format";
import { Select } from "../../ui/Choices";
import { Confirm } from "../../ui/Dialog";
import { Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { Secret } from "./Secret";

const WebhooksQuery = graphql(`
  query Webhooks {
    webhooks {
      name url outcomes rules
      delivered: deliveryCount(state: DELIVERED)
      pending: deliveryCount(state: PENDING)
      failed: deliveryCount(state: FAILED)
      waiting: deliveries(state: PENDING, first: 20) { nodes { lastError } }
      lost: deliveries(state: FAILED, first: 1) { nodes { lastError } }
    }
  }
`);

const SaveWebhook = graphql(`
  mutation SaveWebhook($name: String!, $url: String!, $outcomes: [Outcome!], $rules: [String!]) {
    result: saveWebhook(name: $name, url: $url, outcomes: $outcomes, rules: $rules) { secret errors { message } }
  }
`);
const RetryWebhook = graphql(
  "mutation RetryWebhook($name: String!) { result: retryWebhook(name: $name) { errors { message } } }",
);
const RotateSecret = graphql(
  "mutation RotateSecret($name: String!) { result: rotateWebhookSecret(name: $name) { secret errors { message } } }",
);
const DeleteWebhook = graphql(
  "mutation DeleteWebhook($name: String!) { result: deleteWebhook(name: $name) { errors { message } } }",
);

const SENDS = { "REVIEW BLOCK": "Every alert", BLOCK: "Blocked only", REVIEW: "Held for review only" };

interface FormProps {
  saved: readonly { name: string; rules: string[] | null }[];
  onSecret(secret: string | null): void;
}

function WebhookForm({ saved, onSecret }: FormProps) {
  const [name, setName] = useState("");
  const [url, setUrl] = useState("");
  const [sends, setSends] = useState<keyof typeof SENDS>("REVIEW BLOCK");
  const save = useChange(SaveWebhook, ({ secret }, { name }) => {
    toast(`${name} is saved`);
    setName("");
    setUrl("");
    onSecret(secret);
  });
  const existing = saved.find((webhook) => webhook.name === name.trim());

  function submit(event: SubmitEvent) {
    event.preventDefault();
    // The form has no field for rules, and leaving them out would send every rule's alerts.
    save.run({ name: name.trim(), url, outcomes: sends.split(" ") as Outcome[], rules: existing?.rules });
  }

  return (
    <form className="row wrap bottom padded" onSubmit={submit}>
      <label className="field">
        Name
        <input required autoComplete="off" value={name} onChange={(event) => setName(event.target.value)} />
      </label>
      <label className="field grow">
        Address
        <input
          type="url"
          required
          placeholder="https://"
          value={url}
          onChange={(event) => setUrl(event.target.value)}
        />
      </label>
      <Select label="Sends" choices={SENDS} value={sends} onChange={setSends} />
      <button type="submit" className="button primary" disabled={save.pending}>
        {existing ? "Replace webhook" : "Add webhook"}
      </button>
    </form>
  );
}

export function Webhooks() {
  const [secret, setSecret] = useState<string | null>(null);
  const rotate = useChange(RotateSecret, (result) => setSecret(result.secret));
  const retry = useChange(RetryWebhook, (_, { name }) => toast(`Sending to ${name} again`));
  const remove = useChange(DeleteWebhook);
  return (
    <Panel
      title="Webhooks"
      hint="Signed calls to your systems, one for each alert"
      answer={useAnswer(WebhooksQuery, {}, { every: 5000 })}
    >
      {({ webhooks }) => (
        <>
          <WebhookForm saved={webhooks} onSecret={setSecret} />
          <Table
            rows={webhooks}
            rowKey={({ name }) => name}
            empty="No webhooks yet."
            columns={[
              { title: "Name", kind: "text", cell: ({ name }) => name },
              { title: "Address", kind: "prose", cell: ({ url }) => <code>{url}</code> },
              {
                title: "Sends",
                kind: "text",
                cell: ({ outcomes, rules }) => [...outcomes.map(words), ...(rules ?? [])].join(", "),
              },
              { title: "Delivered", kind: "number", cell: ({ delivered }) => count(delivered) },
              { title: "Pending", kind: "number", cell: ({ pending }) => count(pending) },
              { title: "Failed", kind: "number", cell: ({ failed }) => count(failed) },
              {
                title: "Last error",
                kind: "prose",
                cell({ waiting, lost }) {
                  const error = [...waiting.nodes, ...lost.nodes].find(
                    ({ lastError }) => lastError,
                  )?.lastError;
                  return error && <span className="toned bad">{error}</span>;
                },
              },
              {
                title: "Actions",
                kind: "action",
                cell: ({ name, pending, failed }) => (
                  <>
                    {pending + failed > 0 && (
                      <button type="button" className="button small" onClick={() => retry.run({ name })}>
                        Retry
                      </button>
                    )}
                    <Confirm
                      small
                      label="New secret"
                      question={`"${name}" will refuse our calls until it has the new secret.`}
                      onConfirm={() => rotate.run({ name })}
                    />
                    <Confirm
                      small
                      label="Delete"
                      question={`"${name}" will get no more calls, not even those that are waiting.`}
                      onConfirm={() => remove.run({ name })}
                    />
                  </>
                ),
              },
            ]}
          />
          {secret && (
            <Secret title="The signing secret" values={{ Secret: secret }} onClose={() => setSecret(null)} />
          )}
        </>
      )}
    </Panel>
  );
}
