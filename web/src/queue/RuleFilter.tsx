import { graphql } from "../api/graphql";
import { useAnswer } from "../api/queries";
import { choicesOf, Select } from "../ui/Choices";
import { setParams } from "../url";

const RuleNamesQuery = graphql("query RuleNames { rules { name } }");

/** Narrows a queue to what one rule raised. */
export function RuleFilter({ rule }: { rule: string | null }) {
  const names = useAnswer(RuleNamesQuery, {}).data?.rules.map(({ name }) => name);
  return (
    <Select
      unlabelled
      label="Rule"
      choices={choicesOf("Every rule", names, rule)}
      value={rule}
      onChange={(rule) => setParams({ rule, id: null })}
    />
  );
}
