import { useMutation } from "@tanstack/react-query";
import { useChange } from "../../api/changes";
import { graphql } from "../../api/graphql";
import { request } from "../../api/http";
import { count, plural } from "../../format";
import { showError, tell } from "../../messages";
import { Question } from "../../ui/Dialog";
import { setParams } from "../../url";

const DismissableQuery = graphql(`
  query Dismissable($rule: String!) {
    alerts(where: { rule: [$rule] }, state: OPEN, first: 0) { totalCount dismissableCount liveCursor }
  }
`);

const DismissAlerts = graphql(`
  mutation DismissAlerts($rule: String!, $through: String!) {
    result: dismissAlerts(where: { rule: [$rule] }, through: $through) { dismissedCount errors { message } }
  }
`);

/** Counts a rule's open alerts, asks, and then dismisses those and none that has arrived since. */
export function DismissAll({ rule }: { rule: string }) {
  const counting = useMutation({
    mutationFn: () => request(DismissableQuery, { rule }),
    onError: (error) => showError(error),
  });
  const dismiss = useChange(DismissAlerts, ({ dismissedCount }) => {
    tell(`Dismissed ${plural(dismissedCount, "alert")}`);
    setParams({ id: null });
  });
  const counted = counting.data?.alerts;
  const others = counted ? counted.totalCount - counted.dismissableCount : 0;
  return (
    <>
      <button
        type="button"
        className="button"
        disabled={counting.isPending || dismiss.pending}
        onClick={() => counting.mutate()}
      >
        Dismiss all
      </button>
      {counted && (
        <Question
          label="Dismiss all"
          disabled={!counted.dismissableCount}
          onConfirm={() => dismiss.run({ rule, through: counted.liveCursor })}
          onClose={counting.reset}
        >
          {plural(counted.dismissableCount, "open alert")} of "{rule}" will be closed with no label. Any that
          arrives from now on stays open.
          {others > 0 && ` Another live rule raised ${count(others)} of those listed, which will stay too.`}
        </Question>
      )}
    </>
  );
}
