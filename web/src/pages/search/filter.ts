import type { Filter } from "../../api/graphql";

/** The address's parameters that take several values, and their names for the user. */
export const LISTS = {
  status: "Status",
  outcome: "Outcome",
  label: "Label",
  network: "Network",
  category: "Category",
  type: "Type",
  merchant: "Merchant",
  card: "Card",
  account: "Account",
  bin: "BIN",
  last4: "Last four",
  location: "Location",
  country: "Country",
  device: "Device",
  ip: "IP address",
  email: "Email",
  currency: "Currency",
  tag: "Tag",
  rule: "Rule",
} satisfies Partial<Record<keyof Filter, string>>;

const SINGLES = {
  text: "Words",
  min: "Amount from",
  max: "Amount up to",
  billedMin: "Billing amount from",
  billedMax: "Billing amount up to",
  chargedBack: "Charged back from",
  risk: "Risk from",
  condition: "Condition",
};

export const FIELDS = { ...LISTS, ...SINGLES };

export function readFilter(params: URLSearchParams): Filter {
  const one = (name: keyof typeof SINGLES) => params.get(name) ?? undefined;
  const [min, max, risk] = [one("min"), one("max"), one("risk")];
  const lists = Object.keys(LISTS).filter((name) => params.has(name));
  const billed = { gte: one("billedMin"), lte: one("billedMax") };
  return {
    ...Object.fromEntries(lists.map((name) => [name, params.getAll(name)])),
    text: one("text"),
    condition: one("condition"),
    amount: min || max ? { gte: min, lte: max } : undefined,
    billingAmount: billed.gte || billed.lte ? billed : undefined,
    chargebackTotal: one("chargedBack") ? { gte: one("chargedBack") } : undefined,
    riskScore: risk ? { gte: Number(risk) } : undefined,
  };
}
