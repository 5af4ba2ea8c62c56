import { createSavedStore } from "../store";

export const key = createSavedStore("swipewatch.key");

export function bearer(secret = key.get()): string {
  return `Bearer ${secret}`;
}

/** A link carries its key in the fragment, which a browser sends to no server. */
function takeKeyFromLink(): void {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const secret = fragment.get("key");
  if (secret === null) return;
  fragment.delete("key");
  history.replaceState(null, "", location.pathname + location.search + (fragment.size ? `#${fragment}` : ""));
  key.set(secret);
}

takeKeyFromLink();
addEventListener("hashchange", takeKeyFromLink);
