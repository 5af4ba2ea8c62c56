import { graphql, type ResultOf } from "../api/graphql";
import { setParams, useParams } from "../url";

export const PageFields = graphql("fragment PageFields on PageInfo { hasNextPage endCursor }");

/** The cursor of the page on show. The address keeps those before it too, for the way back. */
export function useCursor(): string | undefined {
  return useParams().getAll("after").at(-1);
}

export function Pager({ page: { hasNextPage, endCursor } }: { page: ResultOf<typeof PageFields> }) {
  const trail = useParams().getAll("after");
  if (!hasNextPage && !trail.length) return null;
  function turn(button: Element, after: string[]) {
    setParams({ after });
    button.closest("section")?.querySelector("tr, li")?.scrollIntoView({ block: "center" });
  }
  return (
    <nav className="pager row" aria-label="Pages">
      <span className="muted">Page {trail.length + 1}</span>
      <button
        type="button"
        className="button small"
        disabled={!trail.length}
        onClick={(event) => turn(event.currentTarget, trail.slice(0, -1))}
      >
        Previous
      </button>
      <button
        type="button"
        className="button small"
        disabled={!hasNextPage || endCursor === trail.at(-1)}
        onClick={(event) => turn(event.currentTarget, [...trail, endCursor ?? ""])}
      >
        Next
      </button>
    </nav>
  );
}
