import { Fragment, type ReactNode, useActionState } from "react";
import { graphql } from "../api/graphql";
import { request } from "../api/http";
import { useStore } from "../store";
import { Brand } from "../ui/Brand";
import { key } from "./key";
import "./SignIn.css";

const CheckKey = graphql("query CheckKey { __typename }");

async function signIn(_: string | null, form: FormData): Promise<string | null> {
  const secret = String(form.get("key")).trim();
  try {
    await request(CheckKey, {}, { secret });
    key.set(secret);
    return null;
  } catch (error) {
    return (error as Error).message;
  }
}

function SignIn() {
  const [problem, submit, pending] = useActionState(signIn, null);
  return (
    <main className="sign-in app">
      <form action={submit} className="panel stack">
        <Brand />
        <h1>Sign in</h1>
        <label className="field">
          API key
          <input name="key" type="password" required pattern="\s*[!-~]+\s*" autoComplete="current-password" />
        </label>
        {problem && (
          <p role="alert" className="notice bad">
            {problem}
          </p>
        )}
        <button type="submit" className="button primary" disabled={pending}>
          Sign in
        </button>
        <p className="muted">
          The admin's key is <code>SWIPEWATCH_ADMIN_KEY</code>, or else in the file that{" "}
          <code>swipewatch serve</code> names as it starts. An admin makes keys for others under Data.
        </p>
      </form>
    </main>
  );
}

/** Shows its children to someone who has a key, afresh for each key. */
export function SignedIn({ children }: { children: ReactNode }) {
  const secret = useStore(key);
  return secret ? <Fragment key={secret}>{children}</Fragment> : <SignIn />;
}
