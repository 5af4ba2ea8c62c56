import { useEffect, useState } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import type { Label } from "../../api/graphql";
import { useLabel } from "../../transactions/useLabel";
import type { OnLabel } from "../../transactions/Verdict";
import { adjustParams, useParams } from "../../url";
import type { Alert } from "./useAlerts";

/** Where the queue and the case fit side by side. Alerts.css has the same width. */
const wide = matchMedia("(width >= 1000px)");

const select = (id: string | undefined) => adjustParams({ id });

/** An analyst's place in a list of alerts: moving through it, labelling, and taking a label back. */
export function useQueue(listed: Alert[], { open, settled }: { open: boolean; settled: boolean }) {
  const [done, setDone] = useState<{ id: string; label: Label | null; previous: Label | null }[]>([]);
  // What was just labelled leaves the open list at once, without waiting for it to be read again.
  const gone = (id: string) => open && done.findLast((step) => step.id === id)?.label;
  const alerts = listed.filter(({ transaction }) => !gone(transaction.id));
  const ids = alerts.map(({ transaction }) => transaction.id);
  const selected = useParams().get("id") ?? undefined;
  const position = ids.indexOf(selected ?? "");

  // The choice is pinned in the address, so that an arrival can't slip under a keystroke meant for another.
  const first = settled ? ids[0] : undefined;
  useEffect(() => {
    if (!selected && first && wide.matches) select(first);
  }, [selected, first]);

  const onLabel: OnLabel = (id, label, previous) => {
    setDone((steps) => [...steps, { id, label, previous }]);
    if (label && id === selected) select(ids[position + 1] ?? ids[position - 1]);
  };

  const last = done.at(-1);
  const restore = useLabel((id) => {
    setDone((steps) => steps.slice(0, -1));
    select(id);
  });
  const undo = last && (() => restore.pending || restore.run({ id: last.id, label: last.previous }));

  const options = { useKey: true, ignoreEventWhen: () => document.querySelector("dialog[open]") !== null };
  useHotkeys("u", (event) => event.repeat || undo?.(), options, [undo]);
  useHotkeys("j", () => select(ids[position + 1] ?? selected), options, [ids, selected]);
  useHotkeys("k", () => select(ids[position - 1] ?? selected), options, [ids, selected]);

  return { alerts, selected, onLabel, undo };
}
