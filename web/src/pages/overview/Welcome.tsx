import { Frame } from "../../ui/Panel";

const FIRST = { id: "first", occurredAt: new Date().toISOString(), amount: "12.50", merchant: "Corner Shop" };

const WAYS = [
  {
    title: "Send one",
    text: "KEY is an INGEST key, or the admin's.",
    command: `curl ${location.origin}/ingest \\\n  -H "Authorization: Bearer $KEY" \\\n  -H "Content-Type: application/x-ndjson" \\\n  -d '${JSON.stringify(FIRST)}'`,
  },
  {
    title: "Import a file",
    text: "CSV, Parquet, JSON Lines or Excel. The usual column names are recognised.",
    command: "swipewatch import transactions.csv",
  },
  {
    title: "Look around first",
    text: "The demo has simulated history and live traffic, in a store of its own.",
    command: "swipewatch demo",
  },
];

export function Welcome() {
  return (
    <div className="stack welcome">
      <p className="notice accent">
        There are no transactions yet. This page will fill when the first one arrives.
      </p>
      {WAYS.map(({ title, text, command }) => (
        <Frame key={title} title={title}>
          <div className="padded stack">
            <p className="muted">{text}</p>
            <pre>{command}</pre>
          </div>
        </Frame>
      ))}
    </div>
  );
}
