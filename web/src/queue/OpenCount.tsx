import { useEffect } from "react";
import { graphql } from "../api/graphql";
import { useAnswer } from "../api/queries";
import { compact, count } from "../format";
import { createStore, useStore } from "../store";

const QUEUES = {
  cases: {
    query: graphql("query OpenCases { open: cases(state: OPEN, first: 1) { totalCount } }"),
    className: "warn",
  },
  alerts: {
    query: graphql("query OpenCount { open: alerts(state: OPEN, first: 1) { totalCount } }"),
    className: "plain desktop",
  },
};

type Queue = keyof typeof QUEUES;

const onScreen = createStore<Partial<Record<Queue, number>>>({});

/** While the whole open queue is on screen, the badge shows its count, so that the two can't disagree. */
export function useAsOpenCount(queue: Queue, total: number | undefined): void {
  useEffect(() => {
    onScreen.set({ [queue]: total });
    return () => onScreen.set({});
  }, [queue, total]);
}

export function OpenCount({ of }: { of: Queue }) {
  const { query, className } = QUEUES[of];
  const polled = useAnswer(query, {}, { every: 5000 }).data?.open.totalCount;
  const total = useStore(onScreen)[of] ?? polled;
  return total ? (
    <span className={`badge ${className}`}>{(total < 10_000 ? count : compact)(total)}</span>
  ) : null;
}
