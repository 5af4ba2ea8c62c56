import { createStore, useStore } from "../store";
import { DAY, HOUR, MINUTE } from "./range";
import { formatSpan, formatTime, isMidnight, type TimeStyle, useZone } from "./zone";

export function Time({ at, style = "second" }: { at: string; style?: TimeStyle }) {
  return <time dateTime={at}>{formatTime(at, useZone(), style)}</time>;
}

/** A date that came with no time of day is stored as midnight in UTC, and is the same date in every zone. */
export function CalendarDate({ at }: { at: string }) {
  const pageZone = useZone();
  const zone = [pageZone, "UTC"].find((each) => isMidnight(Date.parse(at), each));
  return <time dateTime={at}>{formatTime(at, zone ?? pageZone, zone ? "day" : "minute")}</time>;
}

export function TimeSpan({ from, to }: { from: string; to: string }) {
  return formatSpan(Date.parse(from), Date.parse(to), useZone());
}

const clock = createStore(Date.now());
setInterval(() => clock.set(Date.now()), 1000);

const relative = new Intl.RelativeTimeFormat(undefined, { style: "narrow", numeric: "auto" });
const UNITS = [
  ["day", DAY],
  ["hour", HOUR],
  ["minute", MINUTE],
] as const;

export function Ago({ at }: { at: string }) {
  const zone = useZone();
  const age = Math.max(0, useStore(clock) - Date.parse(at));
  const [unit, length] = UNITS.find(([, length]) => age >= length) ?? (["second", 1000] as const);
  return (
    <time dateTime={at} title={formatTime(at, zone, "second")}>
      {age > 30 * DAY ? formatTime(at, zone, "day") : relative.format(-Math.floor(age / length), unit)}
    </time>
  );
}
