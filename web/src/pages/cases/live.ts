import { useEffect, useEffectEvent } from "react";
import { graphql } from "../../api/graphql";
import { subscribe } from "../../api/live";
import type { Answer } from "../../api/queries";

const CaseEvents = graphql(`
  subscription CaseEvents($case: ID, $after: String) { caseEvents(case: $case, after: $after) { cursor } }
`);

/** The least time between two readings of a question. */
const REST_MS = 700;

/**
 * Reads a question again when a case changes, or only when this one does. `cursor` is where the answer ended.
 * The stream is left at its first event and joined again from the next answer, so a flood costs no more than one.
 */
export function useCaseEvents(answer: Answer<unknown>, cursor: string | undefined, id?: string): void {
  const { readAt, outdated, retry } = answer;
  const reread = useEffectEvent(retry);
  useEffect(() => {
    if (!cursor || outdated) return;
    let timer: number | undefined;
    function changed() {
      leave();
      timer ??= window.setTimeout(reread, readAt + REST_MS - Date.now());
    }
    const leave = subscribe(CaseEvents, () => ({ case: id, after: cursor }), changed, changed);
    return () => {
      if (timer === undefined) leave();
      clearTimeout(timer);
    };
  }, [cursor, id, readAt, outdated]);
}
