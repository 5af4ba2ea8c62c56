import { Fragment, type ReactNode, useActionState, useEffect, useState } from "react";
import { graphql } from "../api/graphql";
import { request } from "../api/http";
import { useStore } from "../store";
import { Brand } from "../ui/Brand";
import { key, offeredKey, signIn, signOutReason } from "./key";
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
  children: ReactNode;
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

function SignIn() {
  const [problem, submit, pending] = useActionState(
    (_: string | null, form: FormData) => tryKey(String(form.get("key")).trim()),
    signOutReason.get(),
  );
  return (
    <Screen title="Sign in" problem={problem}>
      <form action={submit} className="stack">
        <label className="field">
          API key
          <input name="key" type="password" required autoComplete="current-password" />
        </label>
        <button type="submit" className="button primary" disabled={pending}>
          Sign in
        </button>
      </form>
      <p className="muted">
        The admin's key is <code>SWIPEWATCH_ADMIN_KEY</code>, or else in the file that{" "}
        <code>swipewatch serve</code> names as it starts. An admin makes keys for others under Data.
      </p>
    </Screen>
  );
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
  if (offered !== null) return <FollowLink key={offered} secret={offered} />;
  return secret ? <Fragment key={secret}>{children}</Fragment> : <SignIn />;
}
