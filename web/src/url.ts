import { useMemo } from "react";
import { navigate, useSearch } from "wouter/use-browser-location";

export type Changes = Record<string, string | readonly string[] | null | undefined>;

/** A view's state, which lives in the address so that it can be shared and gone back to. */
export function useParams(): URLSearchParams {
  const search = useSearch();
  return useMemo(() => new URLSearchParams(search), [search]);
}

export function href(path: string, changes: Changes, kept = new URLSearchParams()): string {
  const params = new URLSearchParams(kept);
  for (const [name, values] of Object.entries(changes)) {
    params.delete(name);
    for (const value of [values ?? []].flat()) if (value) params.append(name, value);
  }
  return params.size ? `${path}?${params}` : path;
}

export function here(changes: Changes): string {
  return href(location.pathname, changes, new URLSearchParams(location.search));
}

/** Changes what the view shows. A list goes back to its first page, unless told another. */
export function setParams(changes: Changes): void {
  navigate(here({ after: null, ...changes }));
}

/** Changes a detail that deserves no entry in the history, and keeps a list on its page. */
export function adjustParams(changes: Changes): void {
  navigate(here(changes), { replace: true });
}

/** The parameter's value if it is one of the choices, or else the first choice. */
export function useChoice<T extends string>(name: string, choices: Record<T, unknown>): T {
  const value = useParams().get(name) ?? "";
  return (Object.hasOwn(choices, value) ? value : Object.keys(choices)[0]) as T;
}
