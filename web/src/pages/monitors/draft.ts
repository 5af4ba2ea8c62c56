import { type Bound, boundsOf, type Definition, filterOf, MEASURES, type Measure } from "./definitions";

export type Trigger = Bound | NonNullable<Definition["unusual"]>;

/** A definition as its form holds it. Numbers are text while they are typed, and a share is in percent. */
export interface Draft extends Omit<Definition, "range" | "minCount"> {
  bounds: [Bound, string][];
  minCount: string;
}

export const BLANK: Definition = {
  where: {},
  by: ["MERCHANT"],
  measure: "COUNT",
  over: "1h",
  range: null,
  unusual: "LOW",
  minCount: null,
  timeZone: "UTC",
  paused: false,
};

export const inPercent = (measure: Measure) => MEASURES[measure][1] === "share";

/** Multiplying would turn 0.07 into 7.000000000000001. */
const scaled = (value: number, by: number) => Number((value * by).toPrecision(15));

export function draftOf(definition: Definition): Draft {
  const { range: _, minCount, ...rest } = definition;
  const factor = inPercent(definition.measure) ? 100 : 1;
  const bounds = boundsOf(definition).map(([name, at]): [Bound, string] => [name, `${scaled(at, factor)}`]);
  return { ...rest, where: filterOf(definition), bounds, minCount: String(minCount ?? "") };
}

export function definitionOf({ bounds, minCount, ...rest }: Draft): Definition {
  const factor = inPercent(rest.measure) ? 0.01 : 1;
  const given = Object.fromEntries(bounds.map(([name, text]) => [name, scaled(Number(text), factor)]));
  return {
    ...rest,
    range: rest.unusual ? null : { gt: null, gte: null, lt: null, lte: null, ...given },
    minCount: minCount ? Number(minCount) : null,
  };
}

export const isSame = (one: Draft, other: Draft) =>
  (Object.keys(one) as (keyof Draft)[]).every(
    (name) => JSON.stringify(one[name]) === JSON.stringify(other[name]),
  );
