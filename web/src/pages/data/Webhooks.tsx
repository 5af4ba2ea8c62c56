import { useState } from "react";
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
  mutation SaveWebhook($name: String!, $url: String!, $outcomes: [Outcome!]) {
    result: saveWebhook(name: $name, url: $url, outcomes: $outcomes) { secret errors { message } }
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

export function Webhooks() {
  const [sends, setSends] = useState<keyof typeof SENDS>("REVIEW BLOCK");
  const [secret, setSecret] = useState<string | null>(null);
  const save = useChange(SaveWebhook, (result) => setSecret(result.secret));
  const rotate = useChange(RotateSecret, (result) => setSecret(result.secret));
  const retry = useChange(RetryWebhook);
  const remove = useChange(DeleteWebhook);
  const add = (form: FormData) =>
    save.run({
      name: String(form.get("name")),
      url: String(form.get("url")),
      outcomes: sends.split(" ") as Outcome[],
    });

  return (
    <Panel
      title="Webhooks"
      hint="Signed calls to your systems, one for each alert"
      answer={useAnswer(WebhooksQuery, {}, { every: 5000 })}
    >
      {({ webhooks }) => (
        <>
          <form className="row wrap bottom padded" action={add}>
            <label className="field">
              Name
              <input name="name" required autoComplete="off" />
            </label>
            <label className="field grow">
              Address
              <input name="url" type="url" required placeholder="https://" />
            </label>
            <Select label="Sends" choices={SENDS} value={sends} onChange={setSends} />
            <button type="submit" className="button primary" disabled={save.pending}>
              Save webhook
            </button>
          </form>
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
                      question={`What "${name}" has not yet been sent will be dropped.`}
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
