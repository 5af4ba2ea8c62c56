import { useState } from "react";
import { useChange } from "../../api/changes";
import { graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { count, words } from "../../format";
import { tell } from "../../messages";
import { Time } from "../../time/Time";
import { Confirm } from "../../ui/Dialog";
import { Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { Secret } from "./Secret";
import { type Settings, WebhookForm, WebhookSettings } from "./WebhookForm";

const WebhooksQuery = graphql(
  `
  query Webhooks {
    webhooks {
      ...WebhookSettings disabledAt pausedUntil
      delivered: deliveryCount(state: DELIVERED)
      pending: deliveryCount(state: PENDING)
      failed: deliveryCount(state: FAILED)
      waiting: deliveries(state: PENDING, first: 20) { nodes { lastError } }
      lost: deliveries(state: FAILED, first: 1) { nodes { lastError } }
    }
  }
`,
  [WebhookSettings],
);

const RetryWebhook = graphql(
  "mutation RetryWebhook($name: String!) { result: retryWebhook(name: $name) { errors { message } } }",
);
const RotateSecret = graphql(
  "mutation RotateSecret($name: String!) { result: rotateWebhookSecret(name: $name) { secret errors { message } } }",
);
const DeleteWebhook = graphql(
  "mutation DeleteWebhook($name: String!, $version: Count!) { result: deleteWebhook(name: $name, version: $version) { errors { message } } }",
);

export function Webhooks() {
  const [secret, setSecret] = useState<string | null>(null);
  const rotate = useChange(RotateSecret, (result) => setSecret(result.secret));
  const retry = useChange(RetryWebhook, (_, { name }) => tell(`Sending to ${name} again`));
  const remove = useChange(DeleteWebhook);
  const [form, setForm] = useState<{ key: number; editing?: Settings }>({ key: 0 });
  const openForm = (editing?: Settings) => setForm(({ key }) => ({ key: key + 1, editing }));
  function onSaved(secret: string | null) {
    setSecret(secret);
    openForm();
  }
  return (
    <Panel
      title="Webhooks"
      hint="Signed calls to your systems, one for each event of an alert, a case or an incident"
      answer={useAnswer(WebhooksQuery, {}, { every: 5000 })}
    >
      {({ webhooks }) => (
        <>
          <WebhookForm key={form.key} saved={webhooks} editing={form.editing} onSaved={onSaved} />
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
              { title: "Events", kind: "text", cell: ({ events }) => events.map(words).join(", ") },
              { title: "Delivered", kind: "number", cell: ({ delivered }) => count(delivered) },
              { title: "Pending", kind: "number", cell: ({ pending }) => count(pending) },
              { title: "Failed", kind: "number", cell: ({ failed }) => count(failed) },
              {
                title: "Last error",
                kind: "prose",
                cell({ waiting, lost, disabledAt, pausedUntil }) {
                  if (disabledAt)
                    return <span className="toned bad">It answered 410 Gone. Alerts wait for a retry.</span>;
                  if (pausedUntil && Date.parse(pausedUntil) > Date.now()) {
                    return (
                      <span className="toned warn">
                        Overloaded, and left alone until <Time at={pausedUntil} />
                      </span>
                    );
                  }
                  const error = [...waiting.nodes, ...lost.nodes].find(
                    ({ lastError }) => lastError,
                  )?.lastError;
                  return error && <span className="toned bad">{error}</span>;
                },
              },
              {
                title: "Actions",
                kind: "action",
                cell: ({
                  pending,
                  failed,
                  disabledAt,
                  name,
                  version,
                  url,
                  events,
                  outcomes,
                  rules,
                  format,
                }) => (
                  <>
                    <button
                      type="button"
                      className="button small"
                      onClick={() => openForm({ name, version, url, events, outcomes, rules, format })}
                    >
                      Edit
                    </button>
                    {(pending + failed > 0 || disabledAt) && (
                      <button type="button" className="button small" onClick={() => retry.run({ name })}>
                        Retry
                      </button>
                    )}
                    <Confirm
                      small
                      label="New secret"
                      question={`"${name}" needs the new secret within a day. Until then, calls are signed with the old one too.`}
                      onConfirm={() => rotate.run({ name })}
                    />
                    <Confirm
                      small
                      label="Delete"
                      question={`"${name}" will get no more calls, not even those that are waiting.`}
                      onConfirm={() => remove.run({ name, version })}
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
