import { useChange } from "../../api/changes";
import { graphql, type ResultOf, type RuleMode } from "../../api/graphql";
import { tell } from "../../messages";

export const RuleFields = graphql(`
  fragment RuleFields on Rule {
    name version condition action mode priority description responseCode silent savedAt savedBy deleted
  }
`);

export type SavedRule = ResultOf<typeof RuleFields>;

export const RulesQuery = graphql("query Rules { rules { ...RuleFields } }", [RuleFields]);

const SaveRule = graphql(
  `
  mutation SaveRule(
    $name: String!, $condition: String!, $action: Outcome!, $mode: RuleMode, $priority: Int, $version: Int!,
    $description: String, $responseCode: String, $silent: Boolean
  ) {
    result: saveRule(
      name: $name, condition: $condition, action: $action, mode: $mode, priority: $priority, version: $version,
      description: $description, responseCode: $responseCode, silent: $silent
    ) {
      rule { ...RuleFields }
      errors { message }
    }
  }
`,
  [RuleFields],
);

const SetRuleMode = graphql(
  `
  mutation SetRuleMode($name: String!, $mode: RuleMode!, $version: Int!) {
    result: setRuleMode(name: $name, mode: $mode, version: $version) { rule { ...RuleFields } errors { message } }
  }
`,
  [RuleFields],
);

export const MODE_WORDS: Record<RuleMode, string> = { LIVE: "live", SHADOW: "in shadow", OFF: "off" };

export function useSaveRule(onSaved: (rule: SavedRule) => void) {
  return useChange(SaveRule, ({ rule }) => {
    if (!rule) return;
    tell(`${rule.name} is saved, and ${MODE_WORDS[rule.mode]}`);
    onSaved(rule);
  });
}

interface Props {
  rule: SavedRule;
  small?: boolean;
  onSwitched?(rule: SavedRule): void;
}

/** The one click between shadow and live. It is refused if the rule is no longer the one on screen. */
export function ModeSwitch({ rule: { name, version, mode }, small, onSwitched }: Props) {
  const save = useChange(SetRuleMode, ({ rule }) => {
    if (!rule) return;
    tell(`${name} is now ${MODE_WORDS[rule.mode]}`);
    onSwitched?.(rule);
  });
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
