import { CodeBracketIcon } from "@heroicons/react/16/solid";
import type { ReactNode } from "react";
import { Refusal } from "../api/http";
import type { Answer } from "../api/queries";
import "./Panel.css";

interface LoadedProps<Result> {
  answer: Answer<Result>;
  /** The height to hold while loading, so that the page doesn't jump. */
  height?: number;
  children(data: Result): ReactNode;
}

/** While the server is away, the last answer under the "reconnecting" banner beats none. */
export function hasFailed({ data, error }: Answer<unknown>): boolean {
  return error !== null && (data === undefined || error instanceof Refusal);
}

/** An answer in whichever state it is: loading, failed, or there. */
export function Loaded<Result>({ answer, height = 120, children }: LoadedProps<Result>) {
  const { data, error, outdated, retry } = answer;
  if (error && hasFailed(answer)) {
    return (
      <div className="vacant" role="alert" style={{ minHeight: height }}>
        <p className="toned bad">{error.message}</p>
        <button type="button" className="button small" onClick={retry}>
          Try again
        </button>
      </div>
    );
  }
  if (data === undefined) {
    return <div className="skeleton" role="status" aria-label="Loading" aria-busy style={{ height }} />;
  }
  return (
    <div className="loaded" aria-busy={outdated}>
      {children(data)}
    </div>
  );
}

interface FrameProps {
  title: string;
  hint?: ReactNode;
  actions?: ReactNode;
  className?: string;
}

export function Frame({
  title,
  hint,
  actions,
  className = "",
  children,
}: FrameProps & { children: ReactNode }) {
  return (
    <section className={`panel ${className}`} aria-label={title}>
      <header className="row wrap">
        <h2 className="clip">{title}</h2>
        <span className="muted hint">{hint}</span>
        <div className="row wrap actions">{actions}</div>
      </header>
      {children}
    </section>
  );
}

function OpenInGraphiQL({ answer }: { answer: Answer<unknown> }) {
  return (
    <a className="icon-button" href={answer.link()} target="_blank" title="Open in GraphiQL" rel="noreferrer">
      <CodeBracketIcon />
    </a>
  );
}

/** One question to the API, and its answer. */
export function Panel<Result>({
  answer,
  height,
  children,
  actions,
  ...frame
}: FrameProps & LoadedProps<Result>) {
  const allActions = (
    <>
      {actions}
      <OpenInGraphiQL answer={answer} />
    </>
  );
  return (
    <Frame {...frame} actions={allActions}>
      <Loaded answer={answer} height={height}>
        {children}
      </Loaded>
    </Frame>
  );
}

export function Empty({ title, children }: { title?: string; children?: ReactNode }) {
  return (
    <div className="vacant">
      {title && <strong>{title}</strong>}
      {children && <p className="muted">{children}</p>}
    </div>
  );
}

/** In place of a record that a link names, and that the store doesn't have. */
export function Missing({ kind, name }: { kind: string; name?: string }) {
  return (
    <div className="panel">
      <Empty title={name ? `There is no ${kind} "${name}"` : `There is no such ${kind}`}>
        It may have been deleted, or the link may be from another store or from a key with another role.
      </Empty>
    </div>
  );
}
