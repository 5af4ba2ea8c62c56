import { toast } from "sonner";
import { graphql } from "../../api/graphql";
import { useAnswer, useChange } from "../../api/queries";
import { plural } from "../../format";
import { useMay } from "../../session/session";
import { Select } from "../../ui/Choices";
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
  const names = useAnswer(RuleNamesQuery, {}).data?.rules.map(({ name }) => name) ?? [];
  const choices = {
    "": "Every rule",
    ...Object.fromEntries([...names, rule ?? []].flat().map((name) => [name, name])),
  };
  const dismiss = useChange(DismissAlerts, ({ dismissedCount }) => {
    toast(`Dismissed ${plural(dismissedCount, "alert")}`);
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
      <Select<string>
        unlabelled
        label="Rule"
        choices={choices}
        value={rule}
        onChange={(rule) => setParams({ rule, id: null })}
      />
    </>
  );
}
