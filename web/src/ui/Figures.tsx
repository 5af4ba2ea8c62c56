import type { ReactNode } from "react";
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

/** An object's names and values, run together to fit a table's cell. */
export function Pairs({ of }: { of: unknown }) {
  return (
    <span className="clamp">
      {attributeFacts(of).map(([name, value]) => (
        <span key={name} className="pair">
          <span className="muted">{name}</span> {value}{" "}
        </span>
      ))}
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
