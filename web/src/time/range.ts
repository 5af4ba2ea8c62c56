import { useLocation } from "wouter";
import type { Grain } from "../api/graphql";
import { useSession } from "../session/session";
import { type Changes, setParams, useParams } from "../url";
import { midnight, useZone } from "./zone";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const PRESETS = {
  "15m": 15 * MINUTE,
  "1h": HOUR,
  "24h": DAY,
  "7d": 7 * DAY,
  "30d": 30 * DAY,
  "90d": 90 * DAY,
  "365d": 365 * DAY,
  all: Number.POSITIVE_INFINITY,
};

export type Preset = keyof typeof PRESETS;

/** The range that a page opens with, where it isn't 30 days. */
const INITIAL: Record<string, Preset> = {
  "/": "24h",
  "/rules": "7d",
  "/monitors/edit": "7d",
  "/card": "all",
  "/account": "all",
};

export interface Range {
  /** Null where the user chose the bounds. */
  preset: Preset | null;
  from: number;
  to: number;
  where: { from?: string; to?: string; last?: string };
  timeZone: string;
  /** Milliseconds between refreshes, for a range that moves with the clock. */
  every?: number;
  /** The same range in a link to another page. */
  params: Changes;
  /** The address has bounds that make no range, so a preset stands in for them. */
  unreadable: boolean;
  /** It starts later than was asked, since retention has dropped the transactions before. */
  shortened?: boolean;
}

export const iso = (time: number) => new Date(time).toISOString();

/** The instant that is a duration such as "4h" or "7d" away. */
export const fromNow = (duration: `${number}${"h" | "d"}`) =>
  iso(Date.now() + Number.parseInt(duration, 10) * (duration.endsWith("h") ? HOUR : DAY));

export function grainFor(length: number): Grain {
  if (length <= 3 * HOUR) return "MINUTE";
  if (length <= 8 * DAY) return "HOUR";
  if (length <= 400 * DAY) return "DAY";
  if (length <= 1500 * DAY) return "WEEK";
  return length <= 10_000 * DAY ? "MONTH" : "YEAR";
}

export function zoomTo(from: number, to: number): void {
  setParams({ last: null, from: iso(from), to: iso(to) });
}

export function showPreset(last: Preset): void {
  setParams({ last, from: null, to: null });
}

function useAskedRange(): Range {
  const params = useParams();
  const timeZone = useZone();
  const initial = INITIAL[useLocation()[0]] ?? "30d";
  const now = Date.now();
  const { oldest, newest } = useSession().extent ?? { oldest: now, newest: now };

  const range = (preset: Preset | null, from: number, to: number, where: Range["where"]): Range => ({
    preset,
    from,
    to,
    where,
    timeZone,
    every: where.to ? undefined : Math.min(Math.max((to - from) / 10_000, 3000), MINUTE),
    params: preset ? { last: preset } : where,
    unreadable: preset !== null && (params.has("from") || params.has("to")),
  });
  const between = (preset: Preset | null, from: number, to: number) =>
    range(preset, from, to, { from: iso(from), to: iso(to) });

  const from = Date.parse(params.get("from") ?? "");
  const to = Date.parse(params.get("to") ?? "");
  if (from < to) return between(null, from, to);

  // A store of history alone has nothing near today, so its presets end with its last day in the page's zone.
  const historical = newest < now - 7 * DAY;
  const end = historical ? midnight(newest, timeZone, 1) : now;
  const named = params.get("last") ?? "";
  const fallback = historical && PRESETS[initial] < PRESETS["30d"] ? "30d" : initial;
  const preset = Object.hasOwn(PRESETS, named) ? (named as Preset) : fallback;
  const length = PRESETS[preset];
  if (preset === "all") return range(preset, oldest, end, {});
  if (!historical) return range(preset, end - length, end, { last: preset });
  return between(preset, length < DAY ? end - length : midnight(end, timeZone, -length / DAY), end);
}

/** The time range of the page that is open. Only the overview can do with the totals of dropped days. */
export function useRange(): Range {
  const range = useAskedRange();
  const { keptFrom } = useSession();
  const [path] = useLocation();
  const from = Date.parse(keptFrom ?? "");
  const reachesBack = (range.preset === "all" || range.from < from) && from < range.to;
  if (!reachesBack || path === "/") return range;
  return { ...range, from, where: { from: iso(from), to: range.where.to }, shortened: true };
}
