import { createSavedStore, createStore } from "../store";

/** The key in use, or the id of a session from the identity provider. It changes when the person does. */
export const key = createSavedStore("swipewatch.key");

/** The key of the link that was followed, until the server has said whether it is good. */
export const offeredKey = createStore<string | null>(null);

/** Why the last key was refused, for the sign-in form to say. */
export const signOutReason = createStore<string | null>(null);

export function signIn(secret: string): void {
  signOutReason.set(null);
  key.set(secret);
}

export function signOut(reason: string | null = null): void {
  signOutReason.set(reason);
  key.set(null);
}

/** A link carries its key in the fragment, which a browser sends to no server. */
function takeKeyFromLink(): void {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const secret = fragment.get("key")?.trim();
  if (secret === undefined) return;
  fragment.delete("key");
  history.replaceState(null, "", location.pathname + location.search + (fragment.size ? `#${fragment}` : ""));
  offeredKey.set(secret === key.get() ? null : secret);
}

takeKeyFromLink();
addEventListener("hashchange", takeKeyFromLink);
