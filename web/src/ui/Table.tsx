import { ArrowDownIcon, ArrowUpIcon } from "@heroicons/react/16/solid";
import type { ReactNode } from "react";
import { MISSING } from "../format";
import { Empty } from "./Panel";
import "./Table.css";

export interface Column<Row> {
  title: string;
  cell(row: Row): ReactNode;
  /** `text` is users' text of any length, cut to fit. `action` has no visible title. */
  kind?: "number" | "text" | "prose" | "wide" | "action";
  sort?: { direction: "ascending" | "descending" | undefined; onSort(): void };
}

interface Props<Row> {
  rows: readonly Row[];
  /** A column that is `false` is left out. */
  columns: (Column<Row> | false)[];
  rowKey(row: Row): string | number;
  selected?(row: Row): boolean;
  empty: ReactNode;
  className?: string;
}

function Heading<Row>({ column: { title, kind, sort } }: { column: Column<Row> }) {
  return (
    <th scope="col" className={kind} aria-sort={sort?.direction}>
      {sort ? (
        <button type="button" onClick={sort.onSort}>
          {title}
          {sort.direction && (sort.direction === "ascending" ? <ArrowUpIcon /> : <ArrowDownIcon />)}
        </button>
      ) : (
        <span className={kind === "action" ? "unseen" : ""}>{title}</span>
      )}
    </th>
  );
}

export function Table<Row>({ rows, columns, rowKey, selected, empty, className = "" }: Props<Row>) {
  if (!rows.length) return <Empty>{empty}</Empty>;
  const shown = columns.filter((column) => column !== false);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll a wide table
    <div className={`table ${className}`} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {shown.map((column) => (
              <Heading key={column.title} column={column} />
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={rowKey(row)} aria-current={selected?.(row) || undefined}>
              {shown.map(({ title, kind, cell }) => (
                <td key={title} className={kind} data-title={title}>
                  {cell(row) ?? <span className="muted missing">{MISSING}</span>}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
