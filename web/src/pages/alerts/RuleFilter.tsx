import { useChange } from "../../api/changes";
import { graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { plural } from "../../format";
import { tell } from "../../messages";
import { useMay } from "../../session/session";
import { choicesOf, Select } from "../../ui/Choices";
import { Confirm } from "../../ui/Dialog";
import { setParams } from "../../url";

const RuleNamesQuery = graphql("query RuleNames { rules { name } }");

const DismissAlerts = graphql(`
  mutation DismissAlerts($rule: String!) {
    result: dismissAlerts(where: { rule: [$rule] }) { dismissedCount errors { message } }
  }
`);

/** Narrows the queue to one rule's alerts, which can then be dismissed together. */
export function RuleFilter({ rule }: { rule: string | null }) {
  const names = useAnswer(RuleNamesQuery, {}).data?.rules.map(({ name }) => name);
  const dismiss = useChange(DismissAlerts, ({ dismissedCount }) => {
    tell(`Dismissed ${plural(dismissedCount, "alert")}`);
    setParams({ id: null });
  });
  return (
    <>
      {useMay("edit") && rule && (
        <Confirm
          label="Dismiss all"
          question={`Every open alert that "${rule}" hit will be closed with no label, even one that another rule hit too.`}
          onConfirm={() => dismiss.run({ rule })}
        />
      )}
      <Select
        unlabelled
        label="Rule"
        choices={choicesOf("Every rule", names, rule)}
        value={rule}
        onChange={(rule) => setParams({ rule, id: null })}
      />
    </>
  );
}
