export const MISSING = "–";

type Format = (value: number | null | undefined) => string;

function numberFormat(options: Intl.NumberFormatOptions): Format {
  const { format } = new Intl.NumberFormat(undefined, options);
  return (value) => (value == null ? MISSING : format(value));
}

export const count = numberFormat({ maximumFractionDigits: 0 });
export const decimal = numberFormat({ maximumFractionDigits: 2 });
export const compact = numberFormat({ notation: "compact", maximumSignificantDigits: 3 });
export const hundredths = numberFormat({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const thousandths = numberFormat({ minimumFractionDigits: 3, maximumFractionDigits: 3 });
export const percentTick = numberFormat({ style: "percent", maximumSignificantDigits: 3 });

const tenths = numberFormat({ style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 1 });
const tiny = numberFormat({ style: "percent", maximumSignificantDigits: 2 });

/** Fraud rates are far below 1%, where one decimal would hide them. */
export const percent: Format = (value) => (value != null && value < 0.01 ? tiny(value) : tenths(value));

export function ratio(part: number, whole: number): number | null {
  return whole ? part / whole : null;
}

const MONEY = {
  exact: { maximumFractionDigits: 4 },
  rounded: {},
  compact: { notation: "compact", maximumSignificantDigits: 3 },
} as const;

/** Intl reads a decimal string exactly, with no float between. */
export function money(
  amount: string | number,
  currency: string,
  style: keyof typeof MONEY = "rounded",
): string {
  const format = new Intl.NumberFormat(undefined, { style: "currency", currency, ...MONEY[style] });
  return format.format(amount as Intl.StringNumericLiteral);
}

const LENGTHS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

/** A length of time in its largest unit: "40 sec", "2.5 hr". */
export function elapsed(seconds: number | null): string {
  if (seconds === null) return MISSING;
  const [unit, length] = LENGTHS.find(([, length]) => seconds >= length) ?? ["second", 1];
  return numberFormat({ style: "unit", unit, maximumSignificantDigits: 2 })(seconds / length);
}

export function plural(number: number, noun: string): string {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** HOUR_OF_DAY becomes "Hour of day". */
export function words(constant: string): string {
  return constant.charAt(0).toUpperCase() + constant.slice(1).toLowerCase().replaceAll("_", " ");
}

/** Any JSON value, as a short text. */
export function json(value: unknown): string {
  if (value == null) return MISSING;
  if (typeof value === "number") return Number.isInteger(value) ? String(value) : decimal(value);
  return typeof value === "string" ? value : JSON.stringify(value);
}
