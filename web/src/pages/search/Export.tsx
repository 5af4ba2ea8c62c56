import type { Filter } from "../../api/graphql";
import { DownloadButton } from "../../ui/DownloadButton";

const FORMATS = { csv: "CSV", parquet: "Parquet" };

export function Export({ where }: { where: Filter }) {
  return Object.entries(FORMATS).map(([format, label]) => (
    <DownloadButton
      key={format}
      label={label}
      path="/export"
      name={`transactions.${format}`}
      body={{ where, format }}
    />
  ));
}
