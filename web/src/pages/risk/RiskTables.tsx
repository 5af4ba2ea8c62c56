import { Link } from "wouter";
import { cardName, EntityLink } from "../../activity/links";
import { type Dimension, type Filter, graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { count, hundredths, percent, ratio } from "../../format";
import { useMay } from "../../session/session";
import { RangePicker } from "../../time/RangePicker";
import { useRange } from "../../time/range";
import { Select } from "../../ui/Choices";
import { Bar } from "../../ui/Figures";
import { Page } from "../../ui/Page";
import { Empty, Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { href, setParams, useChoice } from "../../url";
import { RiskTabs } from "./RiskTabs";
import { SavedTables, SaveTableButton } from "./SavedTables";

const RiskTableQuery = graphql(`
  query RiskTable($by: Dimension!, $where: TransactionFilter, $target: TransactionFilter, $unit: RiskUnit!, $timeZone: String!, $scored: Boolean!) {
    riskTable(by: $by, where: $where, target: $target, unit: $unit, timeZone: $timeZone) {
      baseRate
      entries(first: 30) { key category { name } count positiveCount smoothedRisk }
      scores(first: 15) @include(if: $scored) { key score card { display } account { name } }
    }
  }
`);

const DIMENSIONS = {
  MERCHANT: "Merchant",
  CATEGORY: "Category",
  TYPE: "Type",
  BIN: "BIN",
  NETWORK: "Network",
  LOCATION: "Location",
  COUNTRY: "Country",
  AMOUNT_BAND: "Amount band",
  HOUR_OF_DAY: "Hour of day",
  DAY_OF_WEEK: "Day of week",
  TAG: "Tag",
} satisfies Partial<Record<Dimension, string>>;

const UNITS = { TRANSACTION: "Transactions", CARD: "Cards", ACCOUNT: "Accounts" };
const TARGETS = {
  fraud: "Fraud",
  flagged: "Flagged",
  declined: "Declined",
  compromised: "On a card that had fraud",
};
const TARGET_FILTERS: Record<keyof typeof TARGETS, Filter> = {
  fraud: { label: ["FRAUD"] },
  flagged: { outcome: ["REVIEW", "BLOCK"] },
  declined: { status: ["DECLINED"] },
  compromised: { cardHas: { label: ["FRAUD"] } },
};

const WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

export function RiskTables() {
  const range = useRange();
  const by = useChoice("by", DIMENSIONS);
  const unit = useChoice("unit", UNITS);
  const target = useChoice("target", TARGETS);
  const holder = unit === "TRANSACTION" ? null : unit === "CARD" ? "card" : "account";
  const { where, timeZone } = range;
  const table = useAnswer(RiskTableQuery, {
    by,
    unit,
    where,
    timeZone,
    target: TARGET_FILTERS[target],
    scored: holder !== null,
  });

  function value(key: string | null, name?: string | null) {
    if (key === null || table.outdated) return name ?? key;
    if (by === "AMOUNT_BAND") return `from ${count(Number(key))}`;
    if (by === "HOUR_OF_DAY") return `${key.padStart(2, "0")}:00`;
    if (by === "DAY_OF_WEEK") return WEEKDAYS[Number(key) - 1];
    return <Link href={href("/search", { ...range.params, [by.toLowerCase()]: key })}>{name ?? key}</Link>;
  }

  const readsSaved = useMay("read");
  const baseRate = table.data?.riskTable?.baseRate;
  return (
    <Page title="Risk" about={<RiskTabs />} tools={<RangePicker range={range} />}>
      <div className="row wrap">
        <Select label="Risk by" choices={DIMENSIONS} value={by} onChange={(by) => setParams({ by })} />
        <Select label="Counting" choices={UNITS} value={unit} onChange={(unit) => setParams({ unit })} />
        <Select
          label="Positive when"
          choices={TARGETS}
          value={target}
          onChange={(target) => setParams({ target })}
        />
      </div>
      <div className={holder ? "split top" : ""}>
        <Panel
          title="Risk table"
          hint={
            baseRate ? `1× is the base rate of ${percent(baseRate)}. Rare values are pulled toward it.` : null
          }
          actions={
            !!baseRate && <SaveTableButton question={{ by, unit, where, target: TARGET_FILTERS[target] }} />
          }
          answer={table}
          height={400}
        >
          {({ riskTable }) => {
            if (!riskTable?.baseRate)
              return (
                <Empty title="Nothing to compare">No transaction in this range is "{TARGETS[target]}".</Empty>
              );
            const most = Math.max(1, ...riskTable.entries.map(({ smoothedRisk }) => smoothedRisk ?? 0));
            return (
              <Table
                rows={riskTable.entries}
                rowKey={({ key }) => JSON.stringify(key)}
                empty="No values."
                columns={[
                  {
                    title: DIMENSIONS[by],
                    kind: "text",
                    cell: ({ key, category }) => value(key, category?.name),
                  },
                  {
                    title: "Risk",
                    kind: "number",
                    cell: ({ smoothedRisk }) => <strong>{hundredths(smoothedRisk)}×</strong>,
                  },
                  {
                    title: "Against the base rate",
                    kind: "wide",
                    cell: ({ smoothedRisk }) => (
                      <Bar
                        share={(smoothedRisk ?? 0) / most}
                        mark={1 / most}
                        tone={(smoothedRisk ?? 0) > 1 ? "bad" : "good"}
                      />
                    ),
                  },
                  { title: UNITS[unit], kind: "number", cell: (entry) => count(entry.count) },
                  { title: "Positive", kind: "number", cell: ({ positiveCount }) => count(positiveCount) },
                  {
                    title: "Rate",
                    kind: "number",
                    cell: (entry) => percent(ratio(entry.positiveCount, entry.count)),
                  },
                ]}
              />
            );
          }}
        </Panel>
        {holder && (
          <Panel title={`Most exposed ${holder}s`} answer={table} height={400}>
            {({ riskTable }) => (
              <Table
                rows={riskTable?.scores ?? []}
                rowKey={({ key }) => key}
                empty="None in this range."
                columns={[
                  {
                    title: UNITS[unit],
                    kind: "text",
                    cell: ({ key, card, account }) => (
                      <EntityLink kind={holder} id={key} name={card ? cardName(card) : account?.name} />
                    ),
                  },
                  { title: "Sum of log risks", kind: "number", cell: ({ score }) => hundredths(score) },
                ]}
              />
            )}
          </Panel>
        )}
      </div>
      {readsSaved && <SavedTables />}
    </Page>
  );
}
