import { words } from "../format";

export type Tone = "accent" | "good" | "warn" | "bad" | "plain";

const TONES: Record<string, Tone> = {
  BLOCK: "bad",
  FRAUD: "bad",
  URGENT: "bad",
  OVERDUE: "bad",
  HIGH: "warn",
  REVIEW: "warn",
  CHALLENGE: "accent",
  UNFINISHED: "warn",
  UNDOING: "warn",
  FINISHED: "good",
  LEGITIMATE: "good",
  LIVE: "good",
  ACTIVE: "good",
  SNOOZED: "accent",
  EXEMPT: "accent",
  CHALLENGER: "accent",
  STABLE: "good",
  MODERATE: "warn",
  MAJOR: "bad",
  SHADOW: "accent",
};

/** One of the API's enum values, in the colour that it has everywhere. */
export function Badge({ value }: { value: string }) {
  return <span className={`badge ${TONES[value] ?? "plain"}`}>{words(value)}</span>;
}
