import { useChange } from "../../api/changes";
import { graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { tell } from "../../messages";
import { useMay } from "../../session/session";
import { Ago } from "../../time/Time";
import { Badge } from "../../ui/Badge";
import { Confirm } from "../../ui/Dialog";
import { Panel } from "../../ui/Panel";
import { RuleAction } from "./RuleAction";
import { MODE_WORDS, RuleFields, type SavedRule } from "./saving";

const VersionsQuery = graphql(
  "query RuleVersions($name: String!) { rule(name: $name) { versions(first: 50) { ...RuleFields } } }",
  [RuleFields],
);

const RestoreRule = graphql(
  `
  mutation RestoreRule($name: String!, $version: Int!, $latest: Int!) {
    result: restoreRule(name: $name, version: $version, latest: $latest) { rule { ...RuleFields } errors { message } }
  }
`,
  [RuleFields],
);

interface Props {
  /** The latest version that the page has shown. */
  rule: SavedRule;
  /** The editor holds changes that are not saved. */
  edited: boolean;
  onRestored(rule: SavedRule): void;
}

function consequences(old: SavedRule, { rule, edited }: Props): string {
  const mode = MODE_WORDS[old.mode];
  return [
    `Version ${old.version} will replace version ${rule.version}, which ${rule.savedBy} saved.`,
    old.mode === rule.mode
      ? `The rule stays ${mode}.`
      : `The rule is ${MODE_WORDS[rule.mode]} now, and will be ${mode}.`,
    old.action !== rule.action &&
      `Its action changes from ${rule.action.toLowerCase()} to ${old.action.toLowerCase()}.`,
    old.priority !== rule.priority && `Its priority changes from ${rule.priority} to ${old.priority}.`,
    old.responseCode !== rule.responseCode &&
      `Its response code changes from ${rule.responseCode ?? "none"} to ${old.responseCode ?? "none"}.`,
    old.silent && !rule.silent && "It will raise no alerts.",
    edited && "Your unsaved changes will be dropped.",
  ]
    .filter(Boolean)
    .join(" ");
}

export function Versions(props: Props) {
  const { name, version: latest } = props.rule;
  const edits = useMay("edit");
  const restore = useChange(RestoreRule, ({ rule }, { version }) => {
    if (!rule) return;
    tell(`Version ${version} is back as version ${rule.version}, and ${MODE_WORDS[rule.mode]}`);
    props.onRestored(rule);
  });
  return (
    <Panel title="Versions" answer={useAnswer(VersionsQuery, { name }, { fresh: true })}>
      {({ rule }) => (
        <ol className="versions">
          {rule?.versions.map((each) => {
            const { version, mode, priority, description, condition, deleted, savedAt, savedBy } = each;
            return (
              <li key={version} className="stack">
                <div className="row">
                  <strong>v{version}</strong>
                  <Badge value={deleted ? "DELETED" : mode} />
                  {!deleted && <RuleAction rule={each} />}
                  <span className="muted grow clip">{priority !== 0 && `priority ${priority}`}</span>
                  {edits && version < latest && !deleted && (
                    <Confirm
                      small
                      label="Restore"
                      question={consequences(each, props)}
                      onConfirm={() => restore.run({ name, version, latest })}
                    />
                  )}
                </div>
                {description && <p>{description}</p>}
                <code>{condition}</code>
                <span className="muted">
                  {savedBy}, <Ago at={savedAt} />
                </span>
              </li>
            );
          })}
        </ol>
      )}
    </Panel>
  );
}
