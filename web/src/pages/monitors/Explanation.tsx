import { graphql, type ResultOf } from "../../api/graphql";
import { TimeChart } from "../../charts/TimeChart";
import { compact, count, percent, percentTick } from "../../format";
import { Bar } from "../../ui/Figures";
import { Frame } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { BOUNDS, boundsOf, formatOf, MEASURES } from "./definitions";
import { NONE, type Row } from "./IncidentTable";

const CauseFields = graphql("fragment CauseFields on IncidentCause { key share count value expected }");

export const ExplanationFields = graphql(
  `
  fragment ExplanationFields on Incident {
    chart { at value expected low high }
    MERCHANT: causes(by: MERCHANT) { ...CauseFields }
    BIN: causes(by: BIN) { ...CauseFields }
    COUNTRY: causes(by: COUNTRY) { ...CauseFields }
  }
`,
  [CauseFields],
);

interface Props {
  incident: Row & ResultOf<typeof ExplanationFields>;
}

const CAUSES = { MERCHANT: "merchant", BIN: "BIN", COUNTRY: "country" };
/** A smaller share of the change is noise beside the first cause. */
const LEAST_SHARE = 0.01;

export function IncidentChart({ incident }: Props) {
  const { definition, key, startedAt, endedAt, chart } = incident;
  const [label, unit] = MEASURES[definition.measure];
  const points = (chart ?? []).map((point) => ({ ...point, start: point.at, end: point.at }));
  type Point = (typeof points)[number];
  const during = ({ at }: Point) =>
    Date.parse(at) >= Date.parse(startedAt) && (!endedAt || Date.parse(at) <= Date.parse(endedAt));
  const usual = [
    { label: "Expected band", tone: "plain", shape: "ceiling", value: (point: Point) => point.high },
    { label: "Down to", tone: "plain", shape: "floor", value: (point: Point) => point.low },
    { label: "Usual", tone: "plain", shape: "line", value: (point: Point) => point.expected },
  ] as const;
  const limits = boundsOf(definition).map(
    ([name, at]) =>
      ({ label: `Fires ${BOUNDS[name]}`, tone: "warn", shape: "line", value: () => at }) as const,
  );
  return (
    <TimeChart
      label={`${label} over ${definition.over}`}
      height={240}
      points={points}
      series={[
        ...(definition.unusual ? usual : limits),
        { label, tone: "accent", shape: "line", value: ({ value }) => value },
        {
          label: "Incident",
          tone: "bad",
          shape: "line",
          value: (each) => (during(each) ? each.value : null),
        },
      ]}
      format={formatOf(definition, key)}
      y={{ tick: unit === "share" ? percentTick : compact }}
      empty="Its transactions are no longer kept."
      zooms={false}
    />
  );
}

/** A table for each dimension, but for those of the key, which would explain everything and say nothing. */
export function Causes({ incident }: Props) {
  const { definition, key } = incident;
  const format = formatOf(definition, key);
  const dimensions = (Object.keys(CAUSES) as (keyof typeof CAUSES)[]).filter(
    (by) => !definition.by.includes(by) && incident[by]?.some((cause) => cause.key !== null),
  );
  return (
    <div className="columns" style={{ "--least": "440px" } as object}>
      {dimensions.map((by) => (
        <Frame key={by} title={`The change by ${CAUSES[by]}`} hint="At the worst check">
          <Table
            rows={incident[by]?.filter(({ share }, place) => !place || share >= LEAST_SHARE) ?? []}
            rowKey={(cause) => JSON.stringify(cause.key)}
            empty={null}
            columns={[
              { title: "Name", kind: "text", cell: (cause) => cause.key ?? NONE },
              { title: "Share", kind: "number", cell: ({ share }) => percent(share) },
              { title: "Bar", kind: "action", cell: ({ share }) => <Bar share={share} tone="bad" /> },
              { title: "Then", kind: "number", cell: ({ value }) => format(value) },
              { title: "Usually", kind: "number", cell: ({ expected }) => format(expected) },
              definition.measure !== "COUNT" && {
                title: "Transactions",
                kind: "number",
                cell: (cause) => count(cause.count),
              },
            ]}
          />
        </Frame>
      ))}
    </div>
  );
}
