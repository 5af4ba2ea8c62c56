import { toast } from "sonner";
import { graphql, type ResultOf, type RuleMode } from "../../api/graphql";
import { useChange } from "../../api/queries";

export const RuleFields = graphql(
  "fragment RuleFields on Rule { name version condition action mode priority savedAt savedBy deleted }",
);

export type SavedRule = ResultOf<typeof RuleFields>;

const SaveRule = graphql(`
  mutation SaveRule($name: String!, $condition: String!, $action: Outcome!, $mode: RuleMode, $priority: Int, $version: Int) {
    result: saveRule(name: $name, condition: $condition, action: $action, mode: $mode, priority: $priority, version: $version) {
      rule { name mode }
      errors { message }
    }
  }
`);

const SetRuleMode = graphql(`
  mutation SetRuleMode($name: String!, $mode: RuleMode!, $version: Int!) {
    result: setRuleMode(name: $name, mode: $mode, version: $version) { errors { message } }
  }
`);

const NOW: Record<RuleMode, string> = { LIVE: "live", SHADOW: "in shadow", OFF: "off" };

export function useSaveRule(onSaved?: (name: string) => void) {
  return useChange(SaveRule, ({ rule }) => {
    if (!rule) return;
    toast(`${rule.name} is saved, and ${NOW[rule.mode]}`);
    onSaved?.(rule.name);
  });
}

/** The one click between shadow and live. It is refused if the rule is no longer the one on screen. */
export function ModeSwitch({ rule: { name, version, mode }, small }: { rule: SavedRule; small?: boolean }) {
  const save = useChange(SetRuleMode, (_, { mode }) => toast(`${name} is now ${NOW[mode]}`));
  return (
    <button
      type="button"
      className={small ? "button small" : "button"}
      disabled={save.pending}
      onClick={() => save.run({ name, version, mode: mode === "SHADOW" ? "LIVE" : "SHADOW" })}
    >
      {mode === "SHADOW" ? "Go live" : "To shadow"}
    </button>
  );
}
