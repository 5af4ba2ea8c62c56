import { type Dimension, type Filter, graphql, type ResultOf } from "../../api/graphql";
import { decimal, MISSING, money, percent, words } from "../../format";

export const DefinitionFields = graphql(`
  fragment DefinitionFields on MonitorDefinition {
    where by measure over range { gt gte lt lte } unusual minCount timeZone paused
  }
`);

export const MonitorFields = graphql(
  `
  fragment MonitorFields on Monitor {
    name version savedBy checkedAt problem openIncidentCount definition { ...DefinitionFields }
  }
`,
  [DefinitionFields],
);

export const MonitorsQuery = graphql("query Monitors { monitors { ...MonitorFields } }", [MonitorFields]);

export type Definition = ResultOf<typeof DefinitionFields>;
export type SavedMonitor = ResultOf<typeof MonitorFields>;
export type Measure = Definition["measure"];
export type MonitorInput = ReturnType<typeof graphql.scalar<"MonitorInput">>;

export const MEASURES: Record<Measure, [name: string, unit: "number" | "share" | "money"]> = {
  COUNT: ["Transactions", "number"],
  CARD_COUNT: ["Cards", "number"],
  MERCHANT_COUNT: ["Merchants", "number"],
  APPROVAL_RATE: ["Approval rate", "share"],
  FLAGGED_COUNT: ["Flagged transactions", "number"],
  FRAUD_COUNT: ["Frauds", "number"],
  FRAUD_RATE: ["Fraud rate", "share"],
  FRAUD_AMOUNT: ["Fraud amount", "money"],
  TOTAL_AMOUNT: ["Total amount", "money"],
  MEAN_AMOUNT: ["Mean amount", "money"],
  NET_AMOUNT: ["Net amount", "money"],
  CHARGEBACK_COUNT: ["Chargebacks", "number"],
  CHARGEBACK_RATIO: ["Chargeback ratio", "share"],
  CHARGEBACK_AMOUNT: ["Chargeback amount", "money"],
  MEAN_RISK_SCORE: ["Mean risk score", "number"],
  MEAN_SCORE_PERCENTILE: ["Score percentile (drift)", "number"],
  OUTLIER_RATE: ["Outlier rate (drift)", "share"],
};

export const BOUNDS = { gt: "above", gte: "at least", lt: "below", lte: "at most" };
export const DEVIATIONS = { LOW: "unusually low", HIGH: "unusually high", EITHER: "unusually low or high" };

export type Bound = keyof typeof BOUNDS;

const DIMENSIONS: Partial<Record<Dimension, string>> = {
  BIN: "BIN",
  BIN8: "8-digit BIN",
  LAST4: "Last four",
  IP: "IP address",
  THREE_D_SECURE: "3-D Secure",
};

export const dimensionName = (dimension: Dimension) => DIMENSIONS[dimension] ?? words(dimension);

export const filterOf = ({ where }: Pick<Definition, "where">) => (where ?? {}) as Filter;

export function boundsOf({ range }: Definition): [Bound, number][] {
  return (Object.keys(BOUNDS) as Bound[]).flatMap((name) =>
    range?.[name] == null ? [] : [[name, range[name]]],
  );
}

/** Writes a value of the measure. An amount's currency is in the key, or else in the filter. */
export function formatOf(definition: Definition, key: readonly (string | null)[] = []) {
  const [, unit] = MEASURES[definition.measure];
  const currency = key[definition.by.indexOf("CURRENCY")] ?? filterOf(definition).currency?.[0];
  return (value: number | null | undefined): string => {
    if (value == null) return MISSING;
    if (unit === "share") return percent(value);
    return unit === "money" && currency ? money(value, currency) : decimal(value);
  };
}

/** As in "Approval rate over 1h, by BIN: unusually low". */
export function summaryOf(definition: Definition): string {
  const { measure, over, by, unusual } = definition;
  const grouping = by.length ? `, by ${by.map(dimensionName).join(" and ")}` : "";
  const bounds = boundsOf(definition).map(([name, at]) => `${BOUNDS[name]} ${formatOf(definition)(at)}`);
  return `${MEASURES[measure][0]} over ${over}${grouping}: ${unusual ? DEVIATIONS[unusual] : bounds.join(" and ")}`;
}

/** The definition as `saveMonitor` takes it. */
export const inputOf = (definition: Definition): MonitorInput => ({
  ...definition,
  where: filterOf(definition),
});
