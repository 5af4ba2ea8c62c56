import { useMemo } from "react";
import { navigate, useSearch } from "wouter/use-browser-location";

export type Changes = Record<string, string | readonly string[] | null | undefined>;

/** A view's state, which lives in the address so that it can be shared and gone back to. */
export function useParams(): URLSearchParams {
  const search = useSearch();
  return useMemo(() => new URLSearchParams(search), [search]);
}

function address(path: string, kept: URLSearchParams, changes: Changes): string {
  const params = new URLSearchParams(kept);
  for (const [name, values] of Object.entries(changes)) {
    params.delete(name);
    for (const value of [values ?? []].flat()) if (value) params.append(name, value);
  }
  return params.size ? `${path}?${params}` : path;
}

/** Another page of the console. It keeps this one's time zone. */
export function href(path: string, changes: Changes = {}): string {
  const tz = new URLSearchParams(location.search).get("tz");
  return address(path, new URLSearchParams(), { ...changes, tz });
}

export function here(changes: Changes): string {
  return address(location.pathname, new URLSearchParams(location.search), changes);
}

/** Changes what the view shows. A list goes back to its first page, unless told another. */
export function setParams(changes: Changes): void {
  const next = here({ after: null, ...changes });
  navigate(next, { replace: next === here({}) });
}

/** Changes a detail that deserves no entry in the history, and keeps a list on its page. */
export function adjustParams(changes: Changes): void {
  navigate(here(changes), { replace: true });
}

/** The parameter's value if it is one of the choices, or else the usual one, which by default is the first. */
export function useChoice<T extends string>(
  name: string,
  choices: Record<T, unknown>,
  usual?: NoInfer<T>,
): T {
  const value = useParams().get(name) ?? "";
  return (Object.hasOwn(choices, value) ? value : (usual ?? Object.keys(choices)[0])) as T;
}
