import { Fragment } from "react";
import { count, MISSING, money } from "../format";
import { useSession } from "../session/session";
import { useRange } from "../time/range";
import "./Money.css";

type Sums<Field extends string> = { currency: string } & Record<NoInfer<Field>, string>;

interface Props<Field extends string> {
  amounts: readonly Sums<Field>[];
  /** The same in the store's currency, and how many transactions that leaves out. */
  billing?: Sums<Field> | null;
  unconvertedCount?: number;
  field: Field;
}

/** Whether to ask for billing amounts. Days that retention dropped may have been totalled without them. */
export function useBilled(): boolean {
  const { billedIn, keptFrom } = useSession();
  const { from } = useRange();
  return billedIn !== null && !(keptFrom && from < Date.parse(keptFrom));
}

/** The store's most used currency comes first. */
export function useByUse<Sum extends { currency: string }>(sums: readonly Sum[]): Sum[] {
  const { currencies } = useSession();
  const rank = ({ currency }: Sum) =>
    currencies.includes(currency) ? currencies.indexOf(currency) : Infinity;
  return sums.toSorted((a, b) => rank(a) - rank(b));
}

/**
 * One sum, where the store converts currencies. Otherwise each currency's is written out, exactly, and a zero
 * shows only if all are zero.
 */
export function Money<Field extends string>({ amounts, billing, unconvertedCount, field }: Props<Field>) {
  const all = useByUse(amounts);
  const { billedIn } = useSession();
  const nonZero = all.filter((each) => Number(each[field]) !== 0);
  // If none of a sum has a rate, its billing amount is a zero that would hide it.
  const hides = billing && Number(billing[field]) === 0 && nonZero.length > 0;
  if (billing && billedIn && !hides && all.some(({ currency }) => currency !== billedIn)) {
    const sent = all.map((each) => money(each[field], each.currency)).join(", ");
    return (
      <span className="money" title={`As sent: ${sent}`}>
        <span>{money(billing[field], billing.currency)}</span>
        {!!unconvertedCount && " "}
        {!!unconvertedCount && <span className="muted">(and {count(unconvertedCount)} with no rate)</span>}
      </span>
    );
  }
  if (!all.length) return MISSING;
  return (
    <span className="money">
      {(nonZero.length ? nonZero : all.slice(0, 1)).map((each, place) => (
        <Fragment key={each.currency}>
          {place > 0 && " "}
          <span>
            {place > 0 && (field === "mean" ? "and " : "+ ")}
            {money(each[field], each.currency, field === "mean" ? "rounded" : "exact")}
          </span>
        </Fragment>
      ))}
    </span>
  );
}
