import { useHotkeys } from "react-hotkeys-hook";
import { QUEUE_KEYS, select, useSelection } from "../../queue/useSelection";
import type { Reviewing } from "../../transactions/VerdictForm";
import { undoVerdict, useVerdicts } from "../../transactions/verdicts";
import type { useAlerts } from "./useAlerts";

async function undo(): Promise<void> {
  const id = await undoVerdict();
  if (id && location.pathname === "/alerts") select(id);
}

/** The alerts in one state, as an analyst works through them: moving, labelling and undoing. */
export function useQueue(
  { data, readAt, outdated, refreshing }: ReturnType<typeof useAlerts>,
  state: string,
) {
  const verdicts = useVerdicts();
  const listed = data?.nodes ?? [];
  // A verdict moves its alert out of the list at once. Once the list is read again, the list is believed.
  const alerts = listed.filter(({ transaction }) => {
    const standing = verdicts.since(transaction.id, readAt);
    return (standing?.alert?.state ?? (standing?.label ? "RESOLVED" : state)) === state;
  });
  const ids = [...new Set(alerts.map(({ transaction }) => transaction.id))];
  const { selected, advance } = useSelection(ids, outdated ? undefined : data?.pageInfo, !refreshing);
  useHotkeys("u", (event) => event.repeat || undo(), QUEUE_KEYS);

  const reviewing: Reviewing = {
    listedVersion: listed.find(({ transaction }) => transaction.id === selected)?.transaction.labelVersion,
    onLabelled: advance,
  };
  return {
    alerts,
    total: data && data.totalCount - listed.length + alerts.length,
    selected,
    reviewing,
    undo: verdicts.undoable === undefined ? undefined : undo,
  };
}
