import type { Filter } from "../api/graphql";
import type { Range } from "../time/range";
import type { Changes } from "../url";

/** The transactions that a page is about. */
export interface Scope {
  range: Range;
  where: Filter;
  /** The same selection, as parameters of the search page. */
  params: Changes;
  /** Milliseconds between refreshes. A page with a list has none, so that its figures stay those of its rows. */
  every?: number;
}

export function scopeOf(range: Range, only: Record<string, string[]> = {}): Scope {
  return { range, where: { ...range.where, ...only }, params: { ...range.params, ...only } };
}

/** The same filter over all time. */
export function anyTime(where: Filter): Filter {
  return { ...where, from: undefined, to: undefined, last: undefined };
}
