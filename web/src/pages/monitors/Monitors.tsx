import { Link } from "wouter";
import { useAnswer } from "../../api/queries";
import { count } from "../../format";
import { useMay } from "../../session/session";
import { Ago } from "../../time/Time";
import { Page } from "../../ui/Page";
import { Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { href } from "../../url";
import { MonitorsQuery, type SavedMonitor, summaryOf } from "./definitions";
import { Incidents } from "./Incidents";

export function LastCheck({ monitor: { definition, problem, checkedAt } }: { monitor: SavedMonitor }) {
  if (definition.paused) return <span className="badge plain">Paused</span>;
  if (problem) return <span className="toned warn">{problem}</span>;
  return (
    <span>
      {checkedAt ? (
        <>
          Checked <Ago at={checkedAt} />
        </>
      ) : (
        "Not checked yet"
      )}
    </span>
  );
}

export function Monitors() {
  const create = useMay("edit") && (
    <Link href={href("/monitors/edit")} className="button small primary">
      New monitor
    </Link>
  );
  return (
    <Page title="Monitors">
      <Incidents />
      <Panel title="All monitors" actions={create} answer={useAnswer(MonitorsQuery, {}, { every: 10_000 })}>
        {({ monitors }) => (
          <Table
            rows={monitors}
            rowKey={({ name }) => name}
            empty="There are no monitors yet. A monitor watches a measure for each merchant, BIN or other key, and opens one incident when a key goes wrong."
            columns={[
              {
                title: "Monitor",
                kind: "prose",
                cell: ({ name, definition }) => (
                  <Link href={href("/monitors/edit", { id: name })}>
                    <strong>{name}</strong>
                    <span className="muted clamp">{summaryOf(definition)}</span>
                  </Link>
                ),
              },
              { title: "State", kind: "prose", cell: (monitor) => <LastCheck monitor={monitor} /> },
              { title: "Open incidents", kind: "number", cell: (each) => count(each.openIncidentCount) },
            ]}
          />
        )}
      </Panel>
    </Page>
  );
}
