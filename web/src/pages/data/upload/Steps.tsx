import { Link } from "wouter";
import type { Imported, Preview } from "../../../api/uploads";
import { count, json, plural } from "../../../format";
import { Pairs, Stat, Stats } from "../../../ui/Figures";
import { Frame } from "../../../ui/Panel";
import { type Column, Table } from "../../../ui/Table";
import { href } from "../../../url";
import { type Draft, give, preview, stop, store } from "./draft";
import { Mapping } from "./Mapping";
import { type Give, Questions } from "./Questions";

type Row = Preview["firstRows"][number];

function FirstRows({ rows }: { rows: Row[] }) {
  const columns = [...new Set(rows.flatMap(Object.keys))].map((name): Column<Row> => {
    if (name === "attributes") return { title: name, kind: "prose", cell: (row) => <Pairs of={row[name]} /> };
    // A rate or a score is shown with all of its digits.
    const text = (value: unknown) => (typeof value === "number" ? `${value}` : json(value));
    return { title: name, kind: name === "amount" ? "number" : undefined, cell: (row) => text(row[name]) };
  });
  return (
    <Frame title="First rows" hint="As they will be stored, with times in UTC">
      <Table rows={rows} rowKey={(row) => rows.indexOf(row)} columns={columns} empty="No row can be read." />
    </Frame>
  );
}

function Previewed({ current, found, fields }: { current: Draft; found: Preview; fields: string[] }) {
  const onGive: Give = (added) => give(current, added);
  const { readable, rejected, skipped, assumptions, firstRejected } = found;
  const button = (
    <button type="button" className="button primary" disabled={!readable} onClick={() => store(current)}>
      Import {plural(readable, "row")}
    </button>
  );
  return (
    <>
      <Frame title="Preview" hint="Nothing is stored yet" actions={button}>
        <Stats>
          <Stat label="Readable">{count(readable)}</Stat>
          <Stat label="To be rejected" tone={rejected ? "bad" : undefined}>
            {count(rejected)}
          </Stat>
          <Stat label="Totals and headers to skip">{count(skipped)}</Stat>
        </Stats>
      </Frame>
      <FirstRows rows={found.firstRows} />
      <div className="columns start">
        <Mapping preview={found} fields={fields} onGive={onGive} />
        <div className="stack">
          {assumptions.length > 0 && (
            <Frame title="Assumed" hint="The file doesn't say">
              <Questions questions={assumptions} onGive={onGive} />
            </Frame>
          )}
          {rejected > 0 && (
            <Frame title="To be rejected" hint={rejected > firstRejected.length && "The first few"}>
              <Table
                rows={firstRejected}
                rowKey={(row) => firstRejected.indexOf(row)}
                empty=""
                columns={[
                  { title: "Line", kind: "number", cell: ({ line }) => count(line) },
                  { title: "Why", kind: "prose", cell: ({ message }) => message },
                ]}
              />
            </Frame>
          )}
        </div>
      </div>
    </>
  );
}

function Running({ current }: { current: Draft }) {
  const { latest, storing } = current;
  const rows = latest.type === "progress" ? latest : undefined;
  const waiting = latest.type === "sending" ? "Sending the file" : "Reading the file";
  const button = (
    <button type="button" className="button small" onClick={() => stop(current)}>
      Stop
    </button>
  );
  return (
    <Frame title={storing ? "Importing" : "Checking"} actions={button}>
      <div className="stack padded">
        <progress aria-label="Progress" value={rows?.rows} max={rows?.total || 1} />
        <p role="status">{rows ? `${count(rows.rows)} of ${plural(rows.total, "row")}` : `${waiting}…`}</p>
        {storing && (
          <p className="muted">You can use the console meanwhile. Closing this tab stops the import.</p>
        )}
      </div>
    </Frame>
  );
}

function Finished({ result }: { result: Imported }) {
  const { id, recorded, duplicates, rejected, skipped, notes } = result;
  const links = (
    <>
      {rejected > 0 && (
        <Link href={href("/data/rejected", { id })} className="button small">
          See the rejected rows
        </Link>
      )}
      <Link href={href("/data", { id })} className="button small">
        Open import {id}
      </Link>
    </>
  );
  return (
    <Frame title="Imported" actions={links}>
      <Stats>
        <Stat label="Recorded">{count(recorded)}</Stat>
        <Stat label="Duplicates">{count(duplicates)}</Stat>
        <Stat label="Rejected" tone={rejected ? "bad" : undefined}>
          {count(rejected)}
        </Stat>
        <Stat label="Totals and headers skipped">{count(skipped)}</Stat>
      </Stats>
      {notes.map((note) => (
        <p key={note} className="padded">
          {note}
        </p>
      ))}
    </Frame>
  );
}

/** The step that the import has reached. */
export function Step({ current, fields }: { current: Draft; fields: string[] }) {
  const { latest } = current;
  switch (latest.type) {
    case "doubts":
      return (
        <Frame title="In doubt" hint="Nothing is stored until this is settled">
          <Questions questions={latest.doubts} onGive={(added) => give(current, added)} />
        </Frame>
      );
    case "preview":
      return <Previewed current={current} found={latest} fields={fields} />;
    case "imported":
      return <Finished result={latest} />;
    case "refused":
      return (
        <div className="notice bad row wrap" role="alert">
          <span className="grow reason">{latest.message}</span>
          <button type="button" className="button small" onClick={() => preview(current)}>
            Check again
          </button>
        </div>
      );
    default:
      return <Running current={current} />;
  }
}
