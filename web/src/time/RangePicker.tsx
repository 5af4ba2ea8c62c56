import { CalendarIcon } from "@heroicons/react/16/solid";
import { useState } from "react";
import { Segments } from "../ui/Choices";
import { Dialog } from "../ui/Dialog";
import { setParams } from "../url";
import { DAY, type Preset, type Range, zoomTo } from "./range";
import { formatTime, fromWallClock, toWallClock, ZONES } from "./zone";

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

function describe({ from, to, timeZone }: Range): string {
  const style = to - from > 3 * DAY ? "day" : "minute";
  const last = style === "day" ? to - 1 : to;
  return `${formatTime(from, timeZone, style)} – ${formatTime(last, timeZone, style)}`;
}

function Bounds({ range, onClose }: { range: Range; onClose(): void }) {
  const [from, setFrom] = useState(toWallClock(range.from, range.timeZone));
  const [to, setTo] = useState(toWallClock(range.to, range.timeZone));
  function apply() {
    zoomTo(fromWallClock(from, range.timeZone), fromWallClock(to, range.timeZone));
    onClose();
  }
  return (
    <Dialog title="Time range" onClose={onClose}>
      <form className="stack" action={apply}>
        <label className="field">
          From
          <input
            type="datetime-local"
            required
            value={from}
            onChange={(event) => setFrom(event.target.value)}
          />
        </label>
        <label className="field">
          Until
          <input type="datetime-local" required value={to} onChange={(event) => setTo(event.target.value)} />
        </label>
        <p className="muted">Times are in {range.timeZone}. You can also drag across any chart.</p>
        {to && from >= to && (
          <p role="alert" className="toned bad">
            The range must end after it starts.
          </p>
        )}
        <button type="submit" className="button primary" disabled={from >= to}>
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
      <Segments
        label="Time range"
        choices={LABELS}
        value={range.preset}
        onChange={(last) => setParams({ last, from: null, to: null })}
      />
      <button type="button" className="button" onClick={() => setEditing(true)}>
        <CalendarIcon className="muted" />
        {range.where.to ? describe(range) : "Custom"}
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
