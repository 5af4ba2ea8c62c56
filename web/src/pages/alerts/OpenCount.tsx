import { useEffect } from "react";
import { graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { compact, count } from "../../format";
import { createStore, useStore } from "../../store";

const OpenCountQuery = graphql("query OpenCount { alerts(state: OPEN, first: 1) { totalCount } }");

const onScreen = createStore<number | undefined>(undefined);

/** While the whole open queue is on screen, the badge shows its count, so that the two can't disagree. */
export function useAsOpenCount(total: number | undefined): void {
  useEffect(() => {
    onScreen.set(total);
    return () => onScreen.set(undefined);
  }, [total]);
}

export function OpenCount() {
  const polled = useAnswer(OpenCountQuery, {}, { every: 5000 }).data?.alerts.totalCount;
  const total = useStore(onScreen) ?? polled;
  return total ? <span className="badge warn">{(total < 10_000 ? count : compact)(total)}</span> : null;
}
