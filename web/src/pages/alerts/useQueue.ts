import { useState } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import type { Label } from "../../api/graphql";
import { useLabel } from "../../transactions/useLabel";
import type { OnLabel } from "../../transactions/Verdict";
import type { PageInfo } from "../../ui/Pager";
import type { Alert } from "./useAlerts";
import { QUEUE_KEYS, select, useSelection } from "./useSelection";

/** An analyst's place in a list of alerts: moving through it, labelling, and taking a label back. */
export function useQueue(
  listed: Alert[],
  { open, page, settled }: { open: boolean; page: PageInfo | undefined; settled: boolean },
) {
  const [done, setDone] = useState<{ id: string; label: Label | null; previous: Label | null }[]>([]);
  // What was just labelled leaves the open list at once, without waiting for it to be read again.
  const gone = (id: string) => open && done.findLast((step) => step.id === id)?.label;
  const alerts = listed.filter(({ transaction }) => !gone(transaction.id));
  const ids = alerts.map(({ transaction }) => transaction.id);
  const { selected, advance } = useSelection(ids, page, settled);

  const onLabel: OnLabel = (id, label, previous) => {
    setDone((steps) => [...steps, { id, label, previous }]);
    if (label && id === selected) advance();
  };

  const last = done.at(-1);
  const restore = useLabel((id) => {
    setDone((steps) => steps.slice(0, -1));
    select(id);
  });
  const undo = last && (() => restore.pending || restore.run({ id: last.id, label: last.previous }));

  useHotkeys("u", (event) => event.repeat || undo?.(), QUEUE_KEYS, [undo]);

  return { alerts, selected, onLabel, undo };
}
