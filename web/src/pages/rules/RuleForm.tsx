import type { SubmitEvent } from "react";
import type { Outcome, RuleMode } from "../../api/graphql";
import { useMay } from "../../session/session";
import { Select } from "../../ui/Choices";
import { Frame } from "../../ui/Panel";
import { ConditionEditor } from "./ConditionEditor";
import { useSaveRule } from "./saving";

export interface Draft {
  name: string;
  condition: string;
  action: Outcome;
  mode: RuleMode;
  /** Text while it is being typed. */
  priority: number | string;
  /** The saved version that the editing began from. */
  version?: number;
}

export const BLANK: Draft = { name: "", condition: "", action: "REVIEW", mode: "SHADOW", priority: 0 };

const ACTIONS: Record<Outcome, string> = { REVIEW: "Hold for review", BLOCK: "Block", ALLOW: "Allow" };
const MODES: Record<RuleMode, string> = { SHADOW: "Shadow", LIVE: "Live", OFF: "Off" };

interface Props {
  draft: Draft;
  /** For a new rule, the names in use: saving under one would replace that rule. */
  taken: string[] | null;
  onEdit(changes: Partial<Draft>): void;
  onSaved(name: string): void;
}

export function RuleForm({
  draft: { name, condition, action, mode, priority, version },
  taken,
  onEdit,
  onSaved,
}: Props) {
  const edits = useMay("edit");
  const save = useSaveRule(onSaved);
  const clash = !save.pending && taken?.includes(name.trim());

  function submit(event: SubmitEvent) {
    event.preventDefault();
    save.run({ name, condition, action, mode, priority: Number(priority), version });
  }

  return (
    <Frame title="Condition">
      <form className="stack padded rule-form" onSubmit={submit}>
        <ConditionEditor
          value={condition}
          readOnly={!edits}
          onChange={(condition) => onEdit({ condition })}
        />
        {edits && (
          <div className="row wrap bottom">
            <label className="field grow">
              Name
              <input
                required
                value={name}
                disabled={!taken}
                onChange={(event) => onEdit({ name: event.target.value })}
              />
            </label>
            <Select
              label="Action"
              choices={ACTIONS}
              value={action}
              onChange={(action) => onEdit({ action })}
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
              disabled={save.pending || clash || !condition.trim()}
            >
              Save
            </button>
          </div>
        )}
        {clash && <p className="toned bad">Another rule has this name.</p>}
      </form>
    </Frame>
  );
}
