import type { ReactNode } from "react";
import { graphql, type ResultOf } from "../../api/graphql";
import { Time } from "../../time/Time";
import { Table } from "../../ui/Table";
import { DefinitionFields, dimensionName, formatOf, MEASURES } from "./definitions";

export const IncidentRow = graphql(
  `
  fragment IncidentRow on Incident {
    id key startedAt endedAt ending worstAt value expected monitor { name } definition { ...DefinitionFields }
  }
`,
  [DefinitionFields],
);

export type Row = ResultOf<typeof IncidentRow>;

const ENDINGS = { RECOVERED: "Recovered", FADED: "Faded", MONITOR_CHANGED: "Monitor changed" };

export const NONE = "(none)";

/** What the incident is about, as in "BIN 411111". A merchant's name says enough by itself. */
export function subjectOf({ key, definition }: Row): string {
  const parts = definition.by.map((by, at) =>
    by === "MERCHANT" && key[at] ? key[at] : `${dimensionName(by)} ${key[at] ?? NONE}`,
  );
  return parts.join(", ") || "All transactions";
}

/** Tells a backtest's incidents apart too, which have no id. */
const identityOf = ({ id, key, startedAt }: Row) => id ?? JSON.stringify([key, startedAt]);

export function IncidentState({ incident: { ending } }: { incident: Row }) {
  const tone = ending === null ? "bad" : ending === "RECOVERED" ? "good" : "plain";
  return <span className={`badge ${tone}`}>{ending ? ENDINGS[ending] : "Open"}</span>;
}

interface Props {
  rows: readonly Row[];
  empty: string;
  selected?: Row;
  /** Makes an incident's name into what opens it. */
  opener(row: Row, name: ReactNode): ReactNode;
}

export function IncidentTable({ rows, empty, selected, opener }: Props) {
  const formatted = (name: "value" | "expected") => (row: Row) =>
    row[name] === null ? null : formatOf(row.definition, row.key)(row[name]);
  const saved = rows.some(({ monitor }) => monitor);
  return (
    <Table
      rows={rows}
      rowKey={identityOf}
      selected={(row) => row === selected}
      empty={empty}
      columns={[
        { title: "Incident", kind: "text", cell: (row) => opener(row, <strong>{subjectOf(row)}</strong>) },
        { title: "State", cell: (row) => <IncidentState incident={row} /> },
        saved && { title: "Monitor", kind: "text", cell: ({ monitor }) => monitor?.name },
        saved && { title: "Measure", cell: ({ definition }) => MEASURES[definition.measure][0] },
        { title: "At worst", kind: "number", cell: formatted("value") },
        { title: "Usually", kind: "number", cell: formatted("expected") },
        { title: "Started", cell: ({ startedAt }) => <Time at={startedAt} style="minute" /> },
        { title: "Ended", cell: ({ endedAt }) => endedAt && <Time at={endedAt} style="minute" /> },
      ]}
    />
  );
}
