import type { Grain } from "../api/graphql";
import { useSession } from "../session/session";
import { type Changes, setParams, useParams } from "../url";
import { useZone } from "./zone";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const PRESETS = {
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

export interface Range {
  /** Null where the user chose the bounds. */
  preset: Preset | null;
  from: number;
  to: number;
  where: { from?: string; to?: string; last?: string };
  timeZone: string;
  grain: Grain;
  /** Milliseconds between refreshes, for a range that moves with the clock. */
  every?: number;
  /** The same range in a link to another page. */
  params: Changes;
}

const iso = (time: number) => new Date(time).toISOString();

function grainFor(length: number): Grain {
  if (length <= 3 * HOUR) return "MINUTE";
  if (length <= 8 * DAY) return "HOUR";
  if (length <= 400 * DAY) return "DAY";
  if (length <= 1500 * DAY) return "WEEK";
  return length <= 10_000 * DAY ? "MONTH" : "YEAR";
}

export function zoomTo(from: number, to: number): void {
  setParams({ last: null, from: iso(from), to: iso(to) });
}

export function useRange(initial: Preset): Range {
  const params = useParams();
  const timeZone = useZone();
  const now = Date.now();
  const { oldest, newest } = useSession().extent ?? { oldest: now, newest: now };

  const range = (preset: Preset | null, from: number, to: number, where: Range["where"]): Range => ({
    preset,
    from,
    to,
    where,
    timeZone,
    grain: grainFor(to - from),
    every: where.to ? undefined : Math.min(Math.max((to - from) / 10_000, 3000), MINUTE),
    params: { tz: params.get("tz"), ...(preset ? { last: preset } : where) },
  });

  const from = Date.parse(params.get("from") ?? "");
  const to = Date.parse(params.get("to") ?? "");
  if (from < to) return range(null, from, to, { from: iso(from), to: iso(to) });

  // A store of history alone has nothing near today, so its presets end with its last day.
  const historical = newest < now - 7 * DAY;
  const end = historical ? (Math.floor(newest / DAY) + 1) * DAY : now;
  const named = params.get("last") ?? "";
  const fallback = historical && PRESETS[initial] < PRESETS["30d"] ? "30d" : initial;
  const preset = Object.hasOwn(PRESETS, named) ? (named as Preset) : fallback;
  if (preset === "all") return range(preset, oldest, end, {});
  return range(preset, end - PRESETS[preset], end, { last: preset, ...(historical && { to: iso(end) }) });
}
