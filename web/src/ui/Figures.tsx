import { type ReactNode, useState } from "react";
import { json } from "../format";
import type { Tone } from "./Badge";
import "./Figures.css";

export function Stats({ children }: { children: ReactNode }) {
  return <dl className="stats">{children}</dl>;
}

interface StatProps {
  label: string;
  tone?: Tone;
  note?: ReactNode;
  children: ReactNode;
}

export function Stat({ label, tone, note, children }: StatProps) {
  return (
    <div>
      <dt className="row muted">
        {tone && <span className={`dot ${tone}`} />}
        {label}
      </dt>
      <dd className="value">{children}</dd>
      {note && <dd className="muted">{note}</dd>}
    </div>
  );
}

/** Named values. Those that are missing are left out. */
export function Facts({ facts }: { facts: [name: string, value: ReactNode][] }) {
  return (
    <dl className="facts">
      {facts
        .filter(([, value]) => value != null && value !== "" && value !== false)
        .map(([name, value], index) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: a user's attribute may repeat one of our names
          <div key={index}>
            <dt className="muted">{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function attributeFacts(attributes: unknown): [string, string][] {
  return Object.entries(attributes ?? {}).map(([name, value]) => [name, json(value)]);
}

const FIRST_PAIRS = 8;
const FIRST_CHARACTERS = 120;

/** An object's names and values, run together to fit a table's cell. Those that are `marked` come first. */
export function Pairs({ of, marked = () => false }: { of: unknown; marked?(name: string): boolean }) {
  const [whole, setWhole] = useState(false);
  const all = attributeFacts(of);
  const first = all.filter(([name]) => marked(name));
  const rest = all.filter(([name]) => !marked(name));
  const isLong = (value: string) => !whole && value.length > FIRST_CHARACTERS;
  const shortened = !whole && (rest.length > FIRST_PAIRS || rest.some(([, value]) => isLong(value)));
  return (
    <span>
      {first.map(([name, value]) => (
        <mark key={name} className="pair notice bad">
          {name} <strong>{value}</strong>{" "}
        </mark>
      ))}
      {rest.slice(0, whole ? undefined : FIRST_PAIRS).map(([name, value]) => (
        <span key={name} className="pair">
          <span className="muted">{name}</span>{" "}
          {isLong(value) ? `${value.slice(0, FIRST_CHARACTERS)}…` : value}{" "}
        </span>
      ))}
      {shortened && (
        <button type="button" className="toned accent" onClick={() => setWhole(true)}>
          Show all
        </button>
      )}
    </span>
  );
}

/** A share of the width, from 0 to 1, with a tick at `mark`. The figure must stand beside it. */
export function Bar({ share, tone = "accent", mark }: { share: number; tone?: Tone; mark?: number }) {
  return (
    <span className={`bar ${tone}`}>
      <span style={{ width: `${share * 100}%` }} />
      {mark !== undefined && <i style={{ left: `${mark * 100}%` }} />}
    </span>
  );
}
