import { useEffect } from "react";
import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { subscribe } from "../../api/live";
import { refresh, useAnswer } from "../../api/queries";
import { count, plural } from "../../format";
import { Segments } from "../../ui/Choices";
import { PageFields, Pager, useCursor } from "../../ui/Pager";
import { Panel } from "../../ui/Panel";
import { href, setParams, useChoice } from "../../url";
import { IncidentRow, IncidentTable } from "./IncidentTable";

const IncidentsQuery = graphql(
  `
  query Incidents($monitor: String, $open: Boolean, $after: String) {
    incidents(monitor: $monitor, open: $open, first: 10, after: $after) {
      nodes { ...IncidentRow } pageInfo { ...PageFields } totalCount liveCursor
    }
  }
`,
  [IncidentRow, PageFields],
);
const IncidentStream = graphql(
  "subscription IncidentStream($monitor: String, $after: String) { incidents(monitor: $monitor, after: $after) { id } }",
);
const OpenIncidentsQuery = graphql("query OpenIncidents { incidents(open: true, first: 1) { totalCount } }");

const STATES = { all: "All", open: "Open", closed: "Closed" };
/** One check may open thousands of incidents. Those that come within this time share one new read. */
const GATHER_MS = 200;

export function OpenIncidentCount() {
  const total = useAnswer(OpenIncidentsQuery, {}, { every: 15_000 }).data?.incidents.totalCount;
  return total ? <span className="badge bad">{count(total)}</span> : null;
}

/** The incidents of one monitor or of all, read again whenever one opens or closes. */
export function Incidents({ monitor }: { monitor?: string }) {
  const state = useChoice("state", STATES);
  const open = state === "all" ? null : state === "open";
  // An open incident gets worse with no event, so the list is also read again after each check.
  const answer = useAnswer(IncidentsQuery, { monitor, open, after: useCursor() }, { every: 60_000 });
  const { liveCursor: after, totalCount } = answer.data?.incidents ?? {};

  useEffect(() => {
    if (!after) return;
    let timer: number | undefined;
    function onEvent() {
      timer ??= window.setTimeout(refresh, GATHER_MS);
    }
    const stop = subscribe(IncidentStream, () => ({ monitor, after }), onEvent);
    return () => {
      stop();
      clearTimeout(timer);
    };
  }, [monitor, after]);

  return (
    <Panel
      title="Incidents"
      hint={totalCount ? plural(totalCount, "incident") : undefined}
      actions={
        <Segments label="State" choices={STATES} value={state} onChange={(state) => setParams({ state })} />
      }
      answer={answer}
    >
      {({ incidents }) => (
        <>
          <IncidentTable
            rows={incidents.nodes}
            empty={`No ${state === "all" ? "" : `${state} `}incidents.`}
            opener={({ id }, name) => <Link href={href("/monitors/incident", { id })}>{name}</Link>}
          />
          <Pager page={incidents.pageInfo} />
        </>
      )}
    </Panel>
  );
}
