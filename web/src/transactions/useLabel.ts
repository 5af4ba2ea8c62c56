import { useChange } from "../api/changes";
import { graphql, type Label } from "../api/graphql";
import { tell } from "../messages";

const LabelTransaction = graphql(`
  mutation LabelTransaction($id: ID!, $label: Label, $note: String) {
    result: labelTransactions(ids: [$id], label: $label, note: $note) { errors { message } }
  }
`);

export function useLabel(onDone?: (id: string, label: Label | null) => void) {
  return useChange(LabelTransaction, (_, { id, label = null }) => {
    tell(label ? `Marked as ${label.toLowerCase()}` : "The label was taken back");
    onDone?.(id, label);
  });
}
