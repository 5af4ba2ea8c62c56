import type { MouseEvent } from "react";
import { graphql, type ResultOf } from "../api/graphql";
import { type Changes, setParams, useParams } from "../url";

export const PageFields = graphql("fragment PageFields on PageInfo { hasNextPage endCursor }");

export type PageInfo = ResultOf<typeof PageFields>;

/** The cursor of the page on show. The address keeps those before it too, for the way back. */
export function useCursor(): string | undefined {
  return useParams().getAll("after").at(-1);
}

/** The page's number, and a function that turns to each neighbour that it has. */
export function usePages(page: PageInfo | undefined) {
  const trail = useParams().getAll("after");
  const turnTo =
    (after: string[]) =>
    (changes: Changes = {}) =>
      setParams({ ...changes, after });
  const end = page?.hasNextPage && page.endCursor !== trail.at(-1) && page.endCursor;
  return {
    number: trail.length + 1,
    previous: trail.length ? turnTo(trail.slice(0, -1)) : undefined,
    next: end ? turnTo([...trail, end]) : undefined,
  };
}

export function Pager({ page }: { page: PageInfo }) {
  const { number, previous, next } = usePages(page);
  if (!previous && !next) return null;
  function button(label: string, turn: typeof next) {
    function onClick({ currentTarget }: MouseEvent) {
      turn?.();
      currentTarget.closest("section")?.querySelector("tr, li")?.scrollIntoView({ block: "center" });
    }
    return (
      <button type="button" className="button small" disabled={!turn} onClick={onClick}>
        {label}
      </button>
    );
  }
  return (
    <nav className="pager row" aria-label="Pages">
      <span className="muted">Page {number}</span>
      {button("Previous", previous)}
      {button("Next", next)}
    </nav>
  );
}
