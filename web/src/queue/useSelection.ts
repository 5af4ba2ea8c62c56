import { useEffect, useRef, useState } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import { type PageInfo, usePages } from "../ui/Pager";
import { adjustParams, useParams } from "../url";

/** Where the queue and the case fit side by side. Queue.css has the same width. */
const wide = matchMedia("(width >= 1000px)");

/** For the keys of a queue, which must do nothing in a field that takes text, or while a dialog is over it. */
export const QUEUE_KEYS = {
  useKey: true,
  enableOnFormTags: true,
  ignoreEventWhen: ({ target }: KeyboardEvent) =>
    (target as Element).matches("input:not([type=checkbox]), textarea, select") ||
    document.querySelector("dialog[open]") !== null,
};

/** As the `ref` of the selected row, keeps it in view. */
export const reveal = (element: HTMLElement | null) => element?.scrollIntoView({ block: "nearest" });

export const select = (id: string | undefined) => adjustParams({ id });

/**
 * An analyst's place in a paged list of ids, which J and K move, from page to page too.
 * `page` is undefined while another page is still on screen. The list is not `settled` while it is being read again.
 */
export function useSelection(ids: string[], page: PageInfo | undefined, settled: boolean) {
  const selected = useParams().get("id") ?? undefined;
  const pages = usePages(page);
  // Which row to take once the page that was turned to has arrived.
  const [landing, setLanding] = useState<0 | -1>();

  // The selected row leaves the list when anyone resolves it. Its neighbours are then still known.
  const known = useRef(ids);
  useEffect(() => {
    if (ids.includes(selected ?? "")) known.current = ids;
  });

  function neighbour(step: 1 | -1): string | undefined {
    const order = ids.includes(selected ?? "") ? ids : known.current;
    const place = order.indexOf(selected ?? "");
    if (place < 0) return ids[0];
    const beyond = step > 0 ? order.slice(place + 1) : order.slice(0, place).reverse();
    return beyond.find((id) => ids.includes(id));
  }

  function move(step: 1 | -1): boolean {
    const id = neighbour(step);
    const turn = step > 0 ? pages.next : pages.previous;
    if (id) select(id);
    else if (turn) {
      setLanding(step > 0 ? 0 : -1);
      turn({ id: null });
    }
    return !!(id ?? turn);
  }

  // The choice is pinned in the address, so that an arrival can't slip under a keystroke meant for another.
  const wanted =
    settled && !selected && (landing !== undefined || wide.matches) ? ids.at(landing ?? 0) : undefined;
  useEffect(() => {
    if (!wanted) return;
    select(wanted);
    setLanding(undefined);
  }, [wanted]);

  // A later page that has been worked through says nothing of the pages before it.
  const emptied = page && !ids.length && !pages.next && pages.previous;
  useEffect(() => {
    if (emptied) emptied();
  });

  useHotkeys("j", () => landing === undefined && move(1), QUEUE_KEYS, [move]);
  useHotkeys("k", () => landing === undefined && move(-1), QUEUE_KEYS, [move]);

  return {
    selected,
    /** Leaves a row that is done with, for the next one or else the one before. */
    advance: () => move(1) || select(ids.findLast((id) => id !== selected)),
  };
}
