import { type Count, counted } from "../../activity/snapshot";
import { type Filter, graphql } from "../../api/graphql";
import { Refusal, request } from "../../api/http";
import { refresh } from "../../api/queries";
import { DownloadButton } from "../../ui/DownloadButton";

const FORMATS = { csv: "CSV", parquet: "Parquet" };

const RecountQuery = graphql(
  "query Recount($where: TransactionFilter) { activity(where: $where) { metrics { count } } }",
);

/** The file has the rows that were counted. With no snapshot, nothing was counted, and it has all that match. */
export function Export({ where, snapshot }: { where: Filter; snapshot: Count | undefined }) {
  const rows = snapshot ? counted(where, snapshot) : where;

  // A snapshot keeps out later arrivals, but a label, a status or an undo can still change which rows match.
  async function check() {
    if (!snapshot) return;
    const { activity } = await request(RecountQuery, { where: rows });
    if (activity.metrics.count === snapshot.metrics.count) return;
    refresh();
    throw new Refusal(
      "The results have changed since they were counted. They are now up to date: export again.",
    );
  }

  return Object.entries(FORMATS).map(([format, label]) => (
    <DownloadButton
      key={format}
      label={label}
      path="/export"
      name={`transactions.${format}`}
      body={{ where: rows, format }}
      check={check}
    />
  ));
}
