import { ChevronLeftIcon } from "@heroicons/react/16/solid";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Answer } from "../api/queries";
import { count } from "../format";
import { type PageInfo, Pager } from "../ui/Pager";
import { Panel } from "../ui/Panel";
import { here } from "../url";
import "./Queue.css";

interface Props {
  answer: Answer<unknown>;
  page: PageInfo | undefined;
  total: number | undefined;
  hint: ReactNode;
  /** Left out while there is nothing to undo. */
  undo?(): unknown;
  list: ReactNode;
  /** Whatever is selected, in full. */
  children: ReactNode;
}

/** A list beside what is selected in it. A phone shows one or the other. */
export function Queue({ answer, page, total, hint, undo, list, children }: Props) {
  const undoButton = undo && (
    <button type="button" className="button small" onClick={() => undo()}>
      Undo <kbd className="desktop">U</kbd>
    </button>
  );
  const actions = (
    <>
      {undoButton}
      <span className="muted desktop">
        <kbd>J</kbd> <kbd>K</kbd>
      </span>
    </>
  );
  return (
    <div className="review">
      <Panel title="Queue" className="queue" hint={hint} actions={actions} answer={answer} height={400}>
        {() => (
          <>
            {list}
            {page && <Pager page={page} />}
          </>
        )}
      </Panel>
      {children && (
        <div className="stack case">
          <div className="row back">
            <Link href={here({ id: null })} className="row grow muted">
              <ChevronLeftIcon /> Queue · {count(total)}
            </Link>
            {undoButton}
          </div>
          {children}
        </div>
      )}
    </div>
  );
}
