import { useState } from "react";
import type { Preview } from "../../../api/uploads";
import { choicesOf, Select } from "../../../ui/Choices";
import { Facts } from "../../../ui/Figures";
import { Frame } from "../../../ui/Panel";
import { Table } from "../../../ui/Table";
import type { Give } from "./Questions";

interface Props {
  preview: Preview;
  /** All that this kind of file can fill. */
  fields: string[];
  onGive: Give;
}

export function Mapping({ preview, fields, onGive }: Props) {
  const [added, setAdded] = useState("");
  const { format, mapping, idSources, attributes, dropped } = preview;
  const unmapped = fields.filter((name) => !mapping.some(({ field }) => field === name));
  return (
    <Frame title="Mapping" hint={format}>
      <Table
        rows={added ? [...mapping, { field: added, columns: "", style: null }] : mapping}
        rowKey={({ field }) => field}
        empty="No column was mapped."
        columns={[
          { title: "Field", cell: ({ field }) => <strong>{field}</strong> },
          {
            title: "From",
            kind: "wide",
            cell: ({ field, columns }) => (
              <Select
                unlabelled
                label={`Column for ${field}`}
                choices={choicesOf("(none)", preview.columns, columns)}
                value={columns}
                onChange={(column) => onGive([{ option: "map", value: `${field}=${column}` }])}
              />
            ),
          },
          { title: "Written as", cell: ({ style }) => style },
        ]}
      />
      <div className="stack padded">
        <div className="row">
          <Select
            label="Fill another field"
            choices={choicesOf("Choose", unmapped)}
            value={added}
            onChange={setAdded}
          />
        </div>
        <Facts
          facts={[
            ["Ids are derived from", idSources.join(", ")],
            ["Kept as attributes", attributes.join(", ")],
            ...Object.entries(dropped).map(([name, why]): [string, string] => [`Dropped "${name}"`, why]),
          ]}
        />
      </div>
    </Frame>
  );
}
