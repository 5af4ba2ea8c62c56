import { Fragment } from "react";
import { MISSING, money } from "../format";
import { useSession } from "../session/session";
import "./Money.css";

interface Props<Field extends string> {
  amounts: readonly ({ currency: string } & Record<NoInfer<Field>, string>)[];
  field: Field;
}

/** The store's most used currency comes first. */
export function useByUse<Sum extends { currency: string }>(sums: readonly Sum[]): Sum[] {
  const { currencies } = useSession();
  const rank = ({ currency }: Sum) =>
    currencies.includes(currency) ? currencies.indexOf(currency) : Infinity;
  return sums.toSorted((a, b) => rank(a) - rank(b));
}

/** Currencies are never added, so each one's sum is written out, exactly. A zero shows only if all are zero. */
export function Money<Field extends string>({ amounts, field }: Props<Field>) {
  const all = useByUse(amounts);
  const nonZero = all.filter((each) => Number(each[field]) !== 0);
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
