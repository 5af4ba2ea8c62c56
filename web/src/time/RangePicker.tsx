import { CalendarIcon } from "@heroicons/react/16/solid";
import { useState } from "react";
import { Segments } from "../ui/Choices";
import { Dialog } from "../ui/Dialog";
import { setParams } from "../url";
import { type Preset, type Range, showPreset, zoomTo } from "./range";
import { formatSpan, formatTime, fromWallClock, toWallClock, ZONES } from "./zone";

const LABELS: Record<Preset, string> = {
  "15m": "15m",
  "1h": "1h",
  "24h": "24h",
  "7d": "7d",
  "30d": "30d",
  "90d": "90d",
  "365d": "1y",
  all: "All",
};

/** A bound as it is typed, the instant that this stands for, and what is wrong with it. */
function useBound(initial: number, zone: string) {
  const [text, setText] = useState(toWallClock(initial, zone));
  // When the clocks go back, one text stands for two instants. Left as it was, it keeps the one that it had.
  const untouched = text === toWallClock(initial, zone);
  const time = untouched ? initial : text ? fromWallClock(text, zone) : Number.NaN;
  const skipped = !Number.isNaN(time) && toWallClock(time, zone) !== text && text >= "1900";
  const problem = skipped && `The clocks in ${zone} skipped ${text.slice(11)} on that day.`;
  return { text, setText, time, problem };
}

function Bounds({ range, onClose }: { range: Range; onClose(): void }) {
  const from = useBound(range.from, range.timeZone);
  const to = useBound(range.to, range.timeZone);
  const problem =
    from.problem || to.problem || (from.time >= to.time && "The range must end after it starts.");
  function apply() {
    zoomTo(from.time, to.time);
    onClose();
  }
  return (
    <Dialog title="Time range" onClose={onClose}>
      <form className="stack" action={apply}>
        {Object.entries({ From: from, Until: to }).map(([label, { text, setText }]) => (
          <label key={label} className="field">
            {label}
            <input
              type="datetime-local"
              required
              min="1900-01-02T00:00"
              max="2999-12-30T00:00"
              value={text}
              onChange={(event) => setText(event.target.value)}
            />
          </label>
        ))}
        <p className="muted">Times are in {range.timeZone}. You can also drag across any chart.</p>
        {problem && (
          <p role="alert" className="toned bad">
            {problem}
          </p>
        )}
        <button type="submit" className="button primary" disabled={!!problem}>
          Apply
        </button>
      </form>
    </Dialog>
  );
}

export function RangePicker({ range }: { range: Range }) {
  const [editing, setEditing] = useState(false);
  return (
    <div className="row wrap">
      {range.unreadable && (
        <p role="alert" className="notice warn">
          The dates in this link make no range, so they are not used.
        </p>
      )}
      {range.shortened && (
        <span className="muted">Kept from {formatTime(range.from, range.timeZone, "minute")}</span>
      )}
      <Segments label="Time range" choices={LABELS} value={range.preset} onChange={showPreset} />
      <button type="button" className="button" onClick={() => setEditing(true)}>
        <CalendarIcon className="muted" />
        {range.where.to ? formatSpan(range.from, range.to, range.timeZone) : "Custom"}
      </button>
      <select
        aria-label="Time zone"
        style={{ width: 130 }}
        value={range.timeZone}
        onChange={(event) => setParams({ tz: event.target.value })}
      >
        {[...new Set([...ZONES, range.timeZone])].map((zone) => (
          <option key={zone}>{zone}</option>
        ))}
      </select>
      {editing && <Bounds range={range} onClose={() => setEditing(false)} />}
    </div>
  );
}
