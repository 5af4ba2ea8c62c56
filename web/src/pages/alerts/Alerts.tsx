import { ChevronLeftIcon } from "@heroicons/react/16/solid";
import { useEffect, useState } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import type { Label } from "../../api/graphql";
import { count } from "../../format";
import { TransactionCase } from "../../transactions/TransactionCase";
import { useLabel } from "../../transactions/useLabel";
import { Segments, Select } from "../../ui/Choices";
import { Page } from "../../ui/Page";
import { Pager, useCursor } from "../../ui/Pager";
import { Empty, Panel } from "../../ui/Panel";
import { here, setParams, useChoice, useParams } from "../../url";
import { AlertList } from "./AlertList";
import { RuleFilter } from "./RuleFilter";
import { useAlerts } from "./useAlerts";
import "./Alerts.css";

const STATES = { OPEN: "Open", RESOLVED: "Resolved", DISMISSED: "Dismissed" };
const ORDERS = { RAISED: "Newest first", AMOUNT: "Largest first", RISK_SCORE: "Riskiest first" };

/** Where the queue and the case fit side by side. Alerts.css has the same width. */
const wide = matchMedia("(width >= 1000px)");

function select(id: string | undefined): void {
  navigate(here({ id }), { replace: true });
}

export function Alerts() {
  const params = useParams();
  const state = useChoice("state", STATES);
  const order = useChoice("order", ORDERS);
  const after = useCursor();
  const rule = params.get("rule");
  const answer = useAlerts(
    {
      state,
      where: rule ? { rule: [rule] } : null,
      orderBy: order === "RAISED" ? null : order,
      first: 50,
      after,
    },
    state === "OPEN" && order === "RAISED" && !after,
  );

  // What was just labelled leaves the queue at once, without waiting for the list to be read again.
  const [labelled, setLabelled] = useState<string[]>([]);
  const alerts = (answer.data?.nodes ?? []).filter(
    ({ transaction }) => state !== "OPEN" || !labelled.includes(transaction.id),
  );
  const ids = alerts.map(({ transaction }) => transaction.id);
  const selected = params.get("id") ?? undefined;
  const position = ids.indexOf(selected ?? "");

  // The choice is pinned in the address, so that an arrival can't slip under a keystroke meant for another.
  const first = answer.outdated ? undefined : ids[0];
  useEffect(() => {
    if (!selected && first && wide.matches) select(first);
  }, [selected, first]);

  function moveOn(id: string, label: Label | null) {
    setLabelled((past) => [...past.filter((each) => each !== id), ...(label ? [id] : [])]);
    select(label ? (ids[position + 1] ?? ids[position - 1]) : id);
  }

  const undo = useLabel(moveOn);
  const last = labelled.at(-1);
  const takeBack = () => last && !undo.pending && undo.run({ id: last, label: null });
  useHotkeys("u", takeBack, [takeBack]);
  useHotkeys("j", () => select(ids[position + 1] ?? selected), [ids, selected]);
  useHotkeys("k", () => select(ids[position - 1] ?? selected), [ids, selected]);

  const tools = (
    <div className="row wrap queue-tools">
      <RuleFilter rule={rule} />
      <Select
        unlabelled
        label="Order"
        choices={ORDERS}
        value={order}
        onChange={(order) => setParams({ order, id: null })}
      />
    </div>
  );
  const states = (
    <div className="queue-tools">
      <Segments
        label="State"
        choices={STATES}
        value={state}
        onChange={(state) => setParams({ state, id: null })}
      />
    </div>
  );
  const undoButton = last && (
    <button type="button" className="button small" onClick={takeBack}>
      Undo <kbd className="desktop">U</kbd>
    </button>
  );
  const total = answer.data && answer.data.totalCount - answer.data.nodes.length + alerts.length;

  return (
    <Page title="Alerts" className={selected ? "alerts reading" : "alerts"} about={states} tools={tools}>
      <div className="review">
        <Panel
          title="Queue"
          className="queue"
          hint={total !== undefined && `${count(total)} ${STATES[state].toLowerCase()}`}
          actions={
            <>
              {undoButton}
              <span className="muted desktop">
                <kbd>J</kbd> <kbd>K</kbd>
              </span>
            </>
          }
          answer={answer}
          height={400}
        >
          {({ pageInfo }) => (
            <>
              {alerts.length ? (
                <AlertList alerts={alerts} selected={selected} link={(id) => here({ id })} />
              ) : (
                <Empty title={state === "OPEN" ? "The queue is clear" : "None yet"}>
                  {state === "OPEN" &&
                    "An alert appears here the moment a live rule holds or blocks a transaction."}
                </Empty>
              )}
              <Pager page={pageInfo} />
            </>
          )}
        </Panel>
        {selected && (
          <div className="stack case">
            <div className="row back">
              <Link href={here({ id: null })} className="row grow muted">
                <ChevronLeftIcon /> Queue · {count(total)}
              </Link>
              {undoButton}
            </div>
            <TransactionCase id={selected} onLabel={moveOn} hotkeys={!params.has("transaction")} />
          </div>
        )}
      </div>
    </Page>
  );
}
