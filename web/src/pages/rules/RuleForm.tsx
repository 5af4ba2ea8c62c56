import type { SubmitEvent } from "react";
import { Link } from "wouter";
import { graphql, type Outcome, type RuleMode } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { useMay } from "../../session/session";
import { Select } from "../../ui/Choices";
import { Frame } from "../../ui/Panel";
import { href } from "../../url";
import { ConditionEditor } from "./ConditionEditor";
import { type SavedRule, useSaveRule } from "./saving";
import type { Draft } from "./useDraft";

const ACTIONS: Record<Outcome | "SILENT", string> = {
  REVIEW: "Hold for review",
  CHALLENGE: "Challenge",
  BLOCK: "Block",
  SILENT: "Block, with no alert",
  ALLOW: "Allow",
};
const MODES: Record<RuleMode, string> = { SHADOW: "Shadow", LIVE: "Live", OFF: "Off" };

interface Props {
  draft: Draft;
  isNew: boolean;
  /** Saving would only repeat the latest version. */
  unchanged: boolean;
  onEdit(changes: Partial<Draft>): void;
  onSaved(rule: SavedRule): void;
}

const NameQuery = graphql("query RuleNamed($name: String!) { rule(name: $name) { name deleted savedBy } }");

export function RuleForm({ draft, isNew, unchanged, onEdit, onSaved }: Props) {
  const { name, condition, action, mode, priority, description, responseCode, silent, version } = draft;
  const edits = useMay("edit");
  const save = useSaveRule(onSaved);
  const namesake = useAnswer(NameQuery, { name }, { enabled: isNew && name !== "", fresh: true }).data?.rule;
  const clash = isNew && !save.pending && namesake;

  function submit(event: SubmitEvent) {
    event.preventDefault();
    // A new rule has version 0, with which the server refuses a name that a colleague has just taken.
    void save.run({
      name,
      condition,
      action,
      mode,
      priority: Number(priority),
      description,
      responseCode,
      silent,
      version,
    });
  }

  return (
    <Frame title="Condition">
      <form className="stack padded rule-form" onSubmit={submit}>
        <ConditionEditor
          value={condition}
          readOnly={!edits}
          onChange={(condition) => onEdit({ condition })}
        />
        <div className="row wrap bottom">
          <label className="field grow">
            Description
            <textarea
              rows={1}
              value={description ?? ""}
              readOnly={!edits}
              onChange={(event) => onEdit({ description: event.target.value })}
            />
          </label>
          <label className="field" title="The sender gets it when this rule decides">
            Response code
            <input
              value={responseCode ?? ""}
              readOnly={!edits}
              onChange={(event) => onEdit({ responseCode: event.target.value })}
            />
          </label>
        </div>
        {edits && (
          <div className="row wrap bottom">
            <label className="field grow">
              Name
              <input
                required
                value={name}
                disabled={!isNew}
                onChange={(event) => onEdit({ name: event.target.value })}
              />
            </label>
            <Select
              label="Action"
              choices={ACTIONS}
              value={silent ? "SILENT" : action}
              onChange={(chosen) =>
                onEdit({ action: chosen === "SILENT" ? "BLOCK" : chosen, silent: chosen === "SILENT" })
              }
            />
            <Select label="Mode" choices={MODES} value={mode} onChange={(mode) => onEdit({ mode })} />
            <label className="field" title="Of the live rules that hit, the highest decides">
              Priority
              <input
                type="number"
                required
                value={priority}
                onChange={(event) => onEdit({ priority: event.target.value })}
              />
            </label>
            <button
              type="submit"
              className="button primary"
              disabled={save.pending || unchanged || !!clash || !condition.trim()}
            >
              Save
            </button>
          </div>
        )}
        {clash && (
          <p className="toned bad">
            {clash.deleted
              ? "A deleted rule has this name"
              : `Another rule has this name, saved by ${clash.savedBy}`}
            . Choose another, or <Link href={href("/rules/edit", { id: clash.name })}>open that one</Link>.
          </p>
        )}
      </form>
    </Frame>
  );
}
