import { TZDate } from "@date-fns/tz";
import { useParams } from "../url";

const LOCAL = Intl.DateTimeFormat().resolvedOptions().timeZone;

export const ZONES = [...new Set([LOCAL, "UTC", ...Intl.supportedValuesOf("timeZone")])];

export function useZone(): string {
  const zone = useParams().get("tz");
  return zone && !Number.isNaN(TZDate.tz(zone).getTime()) ? zone : LOCAL;
}

const DAY = { year: "numeric", month: "short", day: "numeric" } as const;
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;
const STYLES = {
  month: { year: "numeric", month: "short" },
  day: DAY,
  dayOfYear: { month: "short", day: "numeric" },
  clock: CLOCK,
  minute: { ...DAY, ...CLOCK },
  second: { ...DAY, ...CLOCK, second: "2-digit" },
} satisfies Record<string, Intl.DateTimeFormatOptions>;

export type TimeStyle = keyof typeof STYLES;

// Making a format costs a hundred times more than using one.
const formats = new Map<string, Intl.DateTimeFormat>();

function formatOf(zone: string, style: TimeStyle): Intl.DateTimeFormat {
  const format =
    formats.get(style + zone) ?? new Intl.DateTimeFormat(undefined, { ...STYLES[style], timeZone: zone });
  formats.set(style + zone, format);
  return format;
}

export function formatTime(time: string | number, zone: string, style: TimeStyle): string {
  return formatOf(zone, style).format(new Date(time));
}

/** An instant as a `datetime-local` input holds it. */
export function toWallClock(time: number, zone: string): string {
  return new TZDate(time, zone).toISOString().slice(0, 16);
}

export function fromWallClock(text: string, zone: string): number {
  const [year = 0, month = 1, day = 1, hour = 0, minute = 0] = text.split(/\D/).map(Number);
  return new TZDate(year, month - 1, day, hour, minute, zone).getTime();
}

/** The start of the day that holds this instant, or of one so many days later. */
export function midnight(time: number, zone: string, daysLater = 0): number {
  const local = new TZDate(time, zone);
  return new TZDate(local.getFullYear(), local.getMonth(), local.getDate() + daysLater, zone).getTime();
}

export const isMidnight = (time: number, zone: string) => time === midnight(time, zone);

/** From one instant up to another. It is written as days only if it is whole days in this zone. */
export function formatSpan(from: number, to: number, zone: string): string {
  const wholeDays = isMidnight(from, zone) && isMidnight(to, zone);
  return formatOf(zone, wholeDays ? "day" : "minute").formatRange(from, wholeDays ? to - 1 : to);
}
