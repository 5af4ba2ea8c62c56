import { toast } from "sonner";
import { graphql } from "../../api/graphql";
import { useAnswer, useChange } from "../../api/queries";
import { useMay } from "../../session/session";
import { Ago } from "../../time/Time";
import { Badge } from "../../ui/Badge";
import { Panel } from "../../ui/Panel";
import { RuleFields } from "./saving";

const VersionsQuery = graphql(
  "query RuleVersions($name: String!) { rule(name: $name) { versions(first: 50) { ...RuleFields } } }",
  [RuleFields],
);

const RestoreRule = graphql(`
  mutation RestoreRule($name: String!, $version: Int!) {
    result: restoreRule(name: $name, version: $version) { errors { message } }
  }
`);

export function Versions({ name, onRestore }: { name: string; onRestore(): void }) {
  const edits = useMay("edit");
  const restore = useChange(RestoreRule, (_, { version }) => {
    toast(`Version ${version} is back, as a new version`);
    onRestore();
  });
  return (
    <Panel title="Versions" answer={useAnswer(VersionsQuery, { name })}>
      {({ rule }) => (
        <ol className="versions">
          {rule?.versions.map(
            ({ version, action, mode, priority, condition, deleted, savedAt, savedBy }, age) => (
              <li key={version} className="stack">
                <div className="row">
                  <strong>v{version}</strong>
                  <Badge value={deleted ? "DELETED" : mode} />
                  {!deleted && <Badge value={action} />}
                  <span className="muted grow clip">{priority !== 0 && `priority ${priority}`}</span>
                  {edits && age > 0 && !deleted && (
                    <button
                      type="button"
                      className="button small"
                      onClick={() => restore.run({ name, version })}
                    >
                      Restore
                    </button>
                  )}
                </div>
                <code>{condition}</code>
                <span className="muted">
                  {savedBy}, <Ago at={savedAt} />
                </span>
              </li>
            ),
          )}
        </ol>
      )}
    </Panel>
  );
}
