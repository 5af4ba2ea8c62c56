import { createSavedStore } from "../store";
import { key, signIn, signOut } from "./key";

/** Where the identity provider sends people back to. */
export const RETURN_PATH = "/signed-in";

const PREFIX = "session:";
const ATTEMPT = "swipewatch.attempt";
const RETRY_MS = 5000;
/** A change to local storage takes a moment to reach other tabs. */
const SETTLE_MS = 200;

interface Issued {
  token: string;
  expiresIn: number;
  renewal: string | null;
}

/** A sign-in through the provider. `key` holds its `id`, which stays the same while its token is renewed. */
interface Session {
  id: string;
  token: string;
  renewal: string | null;
  renewAt: number;
  endsAt: number;
}

const saved = createSavedStore("swipewatch.session");
/** Set by signing out, so that the next person at this browser is not taken for the last. */
const askAgain = createSavedStore("swipewatch.ask-again");

/** The server or the provider said no: trying again won't help. */
class Denial extends Error {}

async function call<Result>(step: string, body: object): Promise<Result> {
  const init = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`/auth/${step}`, init).catch(() => null);
  const reply = await response?.json().catch(() => null);
  if (response?.ok && reply) return reply;
  const said: string = reply?.errors?.[0]?.message ?? "The server can't be reached.";
  const denied = response?.status === 401 || response?.status === 403;
  throw denied ? new Denial(said) : new Error(said.charAt(0).toUpperCase() + said.slice(1));
}

function read(): Session | null {
  return JSON.parse(saved.get() ?? "null");
}

function keep(id: string, { token, renewal, expiresIn }: Issued): void {
  const lifetime = expiresIn * 1000;
  // It is given up a little early, so that it can't expire on its way to the server.
  const endsAt = Date.now() + lifetime - Math.min(lifetime / 5, 5000);
  saved.set(JSON.stringify({ id, token, renewal, endsAt, renewAt: Date.now() + lifetime / 2 }));
}

export function isSession(secret: string | null): boolean {
  return secret?.startsWith(PREFIX) ?? false;
}

/** The provider's host name, or null if the server has none. */
export async function providerName(): Promise<string | null> {
  return (await (await fetch("/auth")).json()).provider;
}

/** Leaves for the provider's sign-in page. */
export async function depart(): Promise<void> {
  const asked = { redirectUri: location.origin + RETURN_PATH, askAgain: askAgain.get() !== null };
  const { url, attempt } = await call<{ url: string; attempt: string }>("start", asked);
  sessionStorage.setItem(ATTEMPT, JSON.stringify({ attempt, from: location.href }));
  location.assign(url);
}

/** Finishes the sign-in that this tab began, and goes back to the page on which it did. */
export async function arrive(): Promise<void> {
  const answer = new URLSearchParams(location.search);
  const { attempt = "", from = "/" } = JSON.parse(sessionStorage.getItem(ATTEMPT) ?? "{}");
  sessionStorage.removeItem(ATTEMPT);
  history.replaceState(null, "", from);
  // The Back button can lead here long after the sign-in is over.
  if (attempt || !key.get()) {
    if (!attempt) throw new Error("This sign-in was begun in another window, or is over. Sign in again.");
    if (answer.has("error")) {
      throw new Error(
        `The provider didn't sign you in: ${answer.get("error_description") ?? answer.get("error")}`,
      );
    }
    const asked = { attempt, state: answer.get("state") ?? "", code: answer.get("code") ?? "" };
    const issued = await call<Issued>("finish", asked).catch((error: unknown) => {
      askAgain.set("yes"); // It may have been the wrong account.
      throw error;
    });
    const id = PREFIX + answer.get("state");
    keep(id, issued);
    askAgain.set(null);
    signIn(id);
  }
  location.reload(); // The page may be GraphiQL, which is another document.
}

/** A provider may take a refresh token that is used twice for a stolen one, so tabs take turns. */
async function renewOnce(id: string): Promise<void> {
  const session = read();
  if (session?.id !== id || !session.renewal || Date.now() < session.renewAt) return;
  try {
    const issued = await call<Issued>("renew", { renewal: session.renewal });
    if (read()?.id === id) keep(id, issued);
    else revoke(issued.renewal);
  } catch (error) {
    if (read()?.id !== id) return;
    if (error instanceof Denial) signOut(error.message);
    else saved.set(JSON.stringify({ ...session, renewAt: Date.now() + RETRY_MS }));
  }
  await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
}

let renewing: Promise<unknown> | undefined;

function renew(id: string): Promise<unknown> {
  // Locks exist only under HTTPS and on localhost.
  renewing ??= (navigator.locks?.request(id, () => renewOnce(id)) ?? renewOnce(id)).finally(() => {
    renewing = undefined;
  });
  return renewing;
}

/** What to send as the bearer. A key is sent as it is, and a session's token is renewed as it ages. */
export async function credential(secret: string | null): Promise<string | null> {
  if (secret === null || !isSession(secret)) return secret;
  const before = read();
  if (before?.renewal && Date.now() >= before.renewAt) {
    const renewed = renew(secret);
    if (Date.now() >= before.endsAt) await renewed;
  }
  const session = read();
  if (session?.id !== secret) return null;
  // With no renewal to come, the server is left to say that the token has expired.
  if (!session.renewal || Date.now() < session.endsAt) return session.token;
  throw new Error("Your session can't be renewed while the server or the sign-in provider is away.");
}

function revoke(renewal: string | null | undefined): void {
  if (renewal) call("end", { renewal }).catch(() => {});
}

/** Signs out because the person asked to. */
export function leave(): void {
  if (isSession(key.get())) askAgain.set("yes");
  signOut();
}

// However a session ends, or is replaced by a key, nothing of it is left to be used.
key.watch(() => {
  const session = read();
  if (!session || isSession(key.get())) return;
  saved.set(null);
  revoke(session.renewal);
});
