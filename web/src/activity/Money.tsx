import { MISSING, money, plural } from "../format";
import { useSession } from "../session/session";

interface Props<Field extends string> {
  amounts: readonly ({ currency: string } & Record<NoInfer<Field>, string>)[];
  field: Field;
  short?: boolean;
}

/** A sum in the store's most used currency. Currencies are never added, so others wait in the tooltip. */
export function Money<Field extends string>({ amounts, field, short }: Props<Field>) {
  const { currencies } = useSession();
  const main = amounts.find(({ currency }) => currency === currencies[0]) ?? amounts[0];
  if (!main) return MISSING;
  const others = amounts.filter((each) => each !== main);
  const style = short && Math.abs(Number(main[field])) >= 1000 ? "compact" : "rounded";
  return (
    <span title={amounts.map((each) => money(each[field], each.currency, "exact")).join("\n")}>
      {money(main[field], main.currency, style)}
      {others.length > 0 && (
        <small className="muted">
          {" "}
          +{others.length > 1 ? plural(others.length, "other") : others[0]?.currency}
        </small>
      )}
    </span>
  );
}
