import { Link } from "wouter";
import { useMay } from "../../session/session";
import { Frame } from "../../ui/Panel";
import { href } from "../../url";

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
    page: "/data/import",
  },
  {
    title: "Look around first",
    text: "The demo has simulated history and live traffic, in a store of its own.",
    command: "swipewatch demo",
  },
];

export function Welcome() {
  const isAdmin = useMay("administer");
  return (
    <div className="stack welcome">
      <p className="notice accent">
        There are no transactions yet. This page will fill when the first one arrives.
      </p>
      {WAYS.map(({ title, text, command, page }) => (
        <Frame
          key={title}
          title={title}
          actions={
            page &&
            isAdmin && (
              <Link href={href(page)} className="button small">
                Choose a file
              </Link>
            )
          }
        >
          <div className="padded stack">
            <p className="muted">{text}</p>
            <pre>{command}</pre>
          </div>
        </Frame>
      ))}
    </div>
  );
}
