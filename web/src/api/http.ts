import { print } from "@0no-co/graphql.web";
import { key, signOut } from "../session/key";
import { credential, isSession } from "../session/provider";
import { createStore } from "../store";
import type { Document } from "./graphql";

/** The server answered, and said no: asking again won't help. */
export class Refusal extends Error {
  code?: string;
}

/** The question needs transactions that retention has dropped. */
export const isBehindRetention = (error: unknown) =>
  error instanceof Refusal && error.code === "BEHIND_RETENTION";

/** Whether the latest request was served. */
export const reachable = createStore(true);

export interface Reply<Result> {
  data?: Result | null;
  errors?: readonly { message: string; extensions?: { code?: string } }[];
}

export function messageOf(problems: readonly { message: string }[]): string {
  return [...new Set(problems.map((problem) => problem.message))].join(" ");
}

const KEY_REFUSED = "This key is unknown, has expired, or has been revoked.";
const SESSION_ENDED = "Your session has ended. Sign in again to go on where you were.";

export async function bearer(secret = key.get()): Promise<string> {
  try {
    return `Bearer ${await credential(secret)}`;
  } catch (error) {
    reachable.set(false);
    throw error;
  }
}

/** Every request goes through here, so that a revoked key signs the page out. */
export async function send(path: string, init: RequestInit = {}, secret = key.get()): Promise<Response> {
  function refuseKey(reason: string): never {
    if (secret === key.get()) signOut(reason);
    throw new Refusal(reason);
  }
  // A header can't carry such a character, so the server could never be asked.
  if (!/^[ -~]*$/.test(secret ?? "")) refuseKey("This key has a character that no key has. Copy it again.");
  const headers = new Headers(init.headers);
  if (!headers.has("Content-Type")) headers.set("Content-Type", "application/json");
  // GraphiQL's user can send a key of their own, whose refusal says nothing of ours.
  const ownKey = !headers.has("Authorization");
  if (ownKey) headers.set("Authorization", await bearer(secret));
  const response = await fetch(path, { ...init, headers }).catch((error: unknown) => {
    if (!(error instanceof TypeError)) throw error;
    reachable.set(false);
    throw new Error("The server can't be reached.");
  });
  const unavailable = response.status === 429 || response.status >= 500;
  reachable.set(!unavailable);
  if (response.status === 401 && ownKey) refuseKey(isSession(secret) ? SESSION_ENDED : KEY_REFUSED);
  if (unavailable) {
    const reason = await reasonIn(response);
    throw new Error(`The server is unavailable (HTTP ${response.status})${reason ? `: ${reason}` : "."}`);
  }
  return response;
}

/** Why a request failed, if the reply says so. One from a proxy does not. */
export async function reasonIn(response: Response): Promise<string> {
  const { errors = [] }: Reply<never> = await response.json().catch(() => ({}));
  return messageOf(errors);
}

export async function request<Result, Variables>(
  document: Document<Result, Variables>,
  variables: NoInfer<Variables>,
  { signal, secret }: { signal?: AbortSignal; secret?: string } = {},
): Promise<Result> {
  const body = JSON.stringify({ query: print(document), variables });
  const response = await send("/graphql", { method: "POST", body, signal }, secret);
  const { data, errors = [] }: Reply<Result> = await response.json();
  if (errors.length || !data) {
    throw Object.assign(new Refusal(messageOf(errors)), { code: errors[0]?.extensions?.code });
  }
  return data;
}
