import { Fragment, type ReactNode, useActionState, useEffect, useState } from "react";
import { graphql } from "../api/graphql";
import { request } from "../api/http";
import { createStore, useStore } from "../store";
import { Brand } from "../ui/Brand";
import { key, offeredKey, signIn, signOut, signOutReason } from "./key";
import { arrive, depart, providerName, RETURN_PATH } from "./provider";
import "./SignIn.css";

const CheckKey = graphql("query CheckKey { __typename }");

/** Signs in with the key if the server takes it. Otherwise it changes nothing, and gives the reason. */
async function tryKey(secret: string): Promise<string | null> {
  try {
    await request(CheckKey, {}, { secret });
    signIn(secret);
    return null;
  } catch (error) {
    return (error as Error).message;
  }
}

function Screen({
  title,
  problem,
  children,
}: {
  title: string;
  problem: string | null;
  children?: ReactNode;
}) {
  return (
    <main className="sign-in app">
      <div className="panel stack">
        <Brand />
        <h1>{title}</h1>
        {problem && (
          <p role="alert" className="notice bad">
            {problem}
          </p>
        )}
        {children}
      </div>
    </main>
  );
}

function KeyForm({
  submit,
  pending,
  primary,
}: {
  submit(form: FormData): void;
  pending: boolean;
  primary: boolean;
}) {
  return (
    <>
      <form action={submit} className="stack">
        <label className="field">
          API key
          <input name="key" type="password" required autoComplete="current-password" />
        </label>
        <button type="submit" className={primary ? "button primary" : "button"} disabled={pending}>
          Sign in
        </button>
      </form>
      <p className="muted">
        The admin's key is <code>SWIPEWATCH_ADMIN_KEY</code>, or else in the file that{" "}
        <code>swipewatch serve</code> names as it starts. An admin makes keys for others under Data.
      </p>
    </>
  );
}

const reasonOf = (error: Error) => error.message;

function SignIn() {
  const [provider, setProvider] = useState<string | null>();
  useEffect(() => void providerName().then(setProvider, () => setProvider(null)), []);
  const [problem, submit, pending] = useActionState(
    (_: string | null, form: FormData) =>
      form.has("key") ? tryKey(String(form.get("key")).trim()) : depart().then(() => null, reasonOf),
    signOutReason.get(),
  );
  if (provider === undefined) return null;
  const keyForm = <KeyForm submit={submit} pending={pending} primary={!provider} />;
  return (
    <Screen title="Sign in" problem={problem}>
      {provider ? (
        <>
          <form action={submit} className="stack">
            <button type="submit" className="button primary" disabled={pending}>
              <span className="clip">Continue with {provider}</span>
            </button>
          </form>
          <details>
            <summary className="muted">Use an API key</summary>
            <div className="stack">{keyForm}</div>
          </details>
        </>
      ) : (
        keyForm
      )}
    </Screen>
  );
}

/** True while a sign-in that has come back from the provider is being finished. */
const arriving = createStore(location.pathname === RETURN_PATH);
if (arriving.get()) {
  arrive().catch((error: Error) => {
    signOut(error.message);
    arriving.set(false);
  });
}

/** A link's key replaces the saved one only once it has proved good. */
function FollowLink({ secret }: { secret: string }) {
  const [problem, setProblem] = useState<string | null>(null);
  useEffect(() => {
    if (!problem) void tryKey(secret).then((reason) => (reason ? setProblem(reason) : offeredKey.set(null)));
  }, [secret, problem]);
  if (!problem) return null;
  return (
    <Screen title="This link doesn't sign you in" problem={problem}>
      <button type="button" className="button primary" onClick={() => offeredKey.set(null)}>
        {key.get() ? "Go on with the key you had" : "Sign in with another key"}
      </button>
      <button type="button" className="button" onClick={() => setProblem(null)}>
        Try the link again
      </button>
    </Screen>
  );
}

/** Shows its children to someone who has a key, afresh for each key. */
export function SignedIn({ children }: { children: ReactNode }) {
  const secret = useStore(key);
  const offered = useStore(offeredKey);
  if (useStore(arriving)) return <Screen title="Signing in…" problem={null} />;
  if (offered !== null) return <FollowLink key={offered} secret={offered} />;
  return secret ? <Fragment key={secret}>{children}</Fragment> : <SignIn />;
}
