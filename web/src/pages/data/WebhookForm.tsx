import { type SubmitEvent, useState } from "react";
import { useChange } from "../../api/changes";
import { graphql, type Outcome, type ResultOf } from "../../api/graphql";
import { tell } from "../../messages";
import { Select } from "../../ui/Choices";

export const WebhookSettings = graphql(
  "fragment WebhookSettings on Webhook { name version url events outcomes rules format }",
);

export type Settings = ResultOf<typeof WebhookSettings>;

const SaveWebhook = graphql(
  `
  mutation SaveWebhook($name: String!, $url: String!, $outcomes: [Outcome!], $rules: [String!], $events: [EventType!], $format: WebhookFormat!, $version: Count!) {
    result: saveWebhook(name: $name, url: $url, outcomes: $outcomes, rules: $rules, events: $events, format: $format, version: $version) {
      secret webhook { ...WebhookSettings } errors { code message }
    }
  }
`,
  [WebhookSettings],
);

const SENDS = { "BLOCK REVIEW": "Every alert", BLOCK: "Blocked only", REVIEW: "Held for review only" };

const EVENTS = {
  ALERT_RAISED: "Alerts",
  CASE_OPENED: "New cases",
  "CASE_CLOSED CASE_OPENED": "New and closed cases",
  "ALERT_RAISED CASE_CLOSED CASE_OPENED": "Alerts, and new and closed cases",
  "INCIDENT_CLOSED INCIDENT_OPENED": "Incidents",
  "ALERT_RAISED INCIDENT_CLOSED INCIDENT_OPENED": "Alerts and incidents",
};

const FORMATS = { STANDARD: "Signed JSON", SLACK: "Slack message" };

type Sends = keyof typeof SENDS;

const sendsOf = ({ outcomes }: Settings) => [...new Set(outcomes)].sort().join(" ") as Sends;

interface Props {
  saved: readonly Settings[];
  /** The webhook that the form opens on. */
  editing?: Settings;
  onSaved(secret: string | null): void;
}

export function WebhookForm({ saved, editing, onSaved }: Props) {
  const [name, setName] = useState(editing?.name ?? "");
  // The webhook of this name as it was when the user named it, and only what they have changed of it.
  const [seen, setSeen] = useState(editing);
  const [typedUrl, setUrl] = useState<string>();
  const [chosenSends, setSends] = useState<Sends>();
  const [chosenEvents, setEvents] = useState<string>();
  const [chosenFormat, setFormat] = useState<Settings["format"]>();
  const format = chosenFormat ?? seen?.format ?? "STANDARD";
  const savedEvents = [...(seen?.events ?? ["ALERT_RAISED"])].sort().join(" ");
  const events = chosenEvents ?? savedEvents;
  const url = typedUrl ?? seen?.url ?? "";
  const sends = chosenSends ?? (seen ? sendsOf(seen) : "BLOCK REVIEW");

  const save = useChange(
    SaveWebhook,
    ({ secret }, { name }) => {
      tell(`${name} is saved`);
      onSaved(secret);
    },
    { onRefused: ({ webhook, errors }) => errors[0]?.code === "CONFLICT" && setSeen(webhook ?? undefined) },
  );

  function rename(text: string) {
    setName(text);
    setSeen(saved.find((each) => each.name === text.trim()));
  }

  function submit(event: SubmitEvent) {
    event.preventDefault();
    // The form has no field for rules, and leaving them out would send every rule's alerts.
    void save.run({
      name: name.trim(),
      url,
      outcomes: sends.split(" ") as Outcome[],
      rules: seen?.rules,
      events: events.split(" ") as Settings["events"],
      format,
      version: seen?.version ?? 0,
    });
  }

  return (
    <form className="row wrap bottom padded" onSubmit={submit}>
      <label className="field">
        Name
        <input required autoComplete="off" value={name} onChange={(event) => rename(event.target.value)} />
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
      <Select<string>
        label="Events"
        choices={{ [savedEvents]: "As saved", ...EVENTS }}
        value={events}
        onChange={setEvents}
      />
      {/ALERT|CASE/.test(events) && (
        <Select label="Sends" choices={SENDS} value={sends} onChange={setSends} />
      )}
      <Select label="Format" choices={FORMATS} value={format} onChange={setFormat} />
      <button type="submit" className="button primary" disabled={save.pending}>
        {seen ? "Replace webhook" : "Add webhook"}
      </button>
    </form>
  );
}
