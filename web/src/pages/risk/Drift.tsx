import { Link } from "wouter";
import { type Filter, graphql, type ResultOf } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { compact, hundredths, percent, plural } from "../../format";
import { Badge } from "../../ui/Badge";
import { Bar } from "../../ui/Figures";
import { Empty, Frame, Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { adjustParams, href, useParams } from "../../url";

const ShiftFields = graphql(
  "fragment ShiftFields on Shift { psi severity bands { missing above upTo expectedShare share } }",
);

const DriftQuery = graphql(
  `
  query Drift($where: TransactionFilter) {
    modelDrift(where: $where) {
      model { id }
      transactionCount
      score { ...ShiftFields }
      features { feature { name description } shift { ...ShiftFields } }
    }
  }
`,
  [ShiftFields],
);

type Band = ResultOf<typeof ShiftFields>["bands"][number];

const SCORE = { name: "", description: "The score" };

function bandName({ missing, above, upTo }: Band): string {
  if (missing) return "No value";
  if (above === null) return upTo === null ? "Any value" : `Up to ${compact(upTo)}`;
  if (upTo === null) return `Over ${compact(above)}`;
  // The lowest band's edge lies just below a value, which then has a band to itself.
  return compact(above) === compact(upTo) ? compact(upTo) : `${compact(above)} to ${compact(upTo)}`;
}

function Bands({ title, bands }: { title: string; bands: readonly Band[] }) {
  const most = Math.max(...bands.flatMap(({ share, expectedShare }) => [share, expectedShare]));
  return (
    <Frame title="Values" hint={title}>
      <Table
        rows={bands}
        rowKey={({ missing, above }) => `${missing} ${above}`}
        empty={null}
        columns={[
          { title: "Band", cell: bandName },
          { title: "Tested", kind: "number", cell: ({ expectedShare }) => percent(expectedShare) },
          { title: "Live", kind: "number", cell: ({ share }) => percent(share) },
          {
            title: "Live against tested",
            kind: "wide",
            cell: ({ share, expectedShare }) => <Bar share={share / most} mark={expectedShare / most} />,
          },
        ]}
      />
    </Frame>
  );
}

export function Drift({ where }: { where: Filter }) {
  const answer = useAnswer(DriftQuery, { where });
  const drift = answer.data?.modelDrift;
  const rows = drift?.transactionCount ? [{ feature: SCORE, shift: drift.score }, ...drift.features] : [];
  const named = useParams().get("feature");
  const chosen = rows.find(({ feature }) => feature.name === named) ?? rows[0];
  const hint =
    drift &&
    `${plural(drift.transactionCount, "transaction")} against the days that model ${drift.model.id} was tested on`;
  return (
    <div className="columns">
      <Panel title="Drift" hint={hint} answer={answer} height={300}>
        {() =>
          drift ? (
            <Table
              rows={rows}
              rowKey={({ feature }) => feature.name}
              selected={(row) => row === chosen}
              empty="The active model has scored no transaction in this range."
              columns={[
                {
                  title: "Of",
                  kind: "prose",
                  cell: ({ feature }) => (
                    <button
                      type="button"
                      className="toned accent"
                      onClick={() => adjustParams({ feature: feature.name })}
                    >
                      {feature.description}
                    </button>
                  ),
                },
                { title: "Stability index", kind: "number", cell: ({ shift }) => hundredths(shift.psi) },
                { title: "Drift", cell: ({ shift }) => shift.severity && <Badge value={shift.severity} /> },
              ]}
            />
          ) : (
            <Empty title="Nothing to watch">
              Drift needs an active model that this release trained: see{" "}
              <Link href={href("/risk/model")}>Model</Link>.
            </Empty>
          )
        }
      </Panel>
      {chosen && <Bands title={chosen.feature.description} bands={chosen.shift.bands} />}
    </div>
  );
}
