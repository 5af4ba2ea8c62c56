import { Link } from "wouter";
import { useRange } from "../time/range";
import { type Changes, href } from "../url";

export type Kind = "card" | "account" | "merchant" | "bin";

/** The id goes in the query, not the path: a merchant may be named "a/b" or "..". */
export function entityHref(kind: Kind, id: string, params: Changes = {}): string {
  return href(`/${kind}`, { id, ...params });
}

interface Props {
  kind: Kind;
  id: string;
  name?: string | null;
  /** When the transaction that the link stands beside occurred. The page that it opens will include it. */
  at?: string;
}

/** A merchant or a BIN opens on this page's range. A card or an account opens on its whole history. */
export function EntityLink({ kind, id, name, at }: Props) {
  const range = useRange();
  const time = Date.parse(at ?? "");
  const outside = time < range.from || (range.where.to && time >= range.to);
  const params = outside ? { last: "all" } : range.params;
  return (
    <Link href={entityHref(kind, id, kind === "merchant" || kind === "bin" ? params : {})} title={name ?? id}>
      {name ?? id}
    </Link>
  );
}

/** "123412******1234" reads better as "123412 •••• 1234". */
export function cardName({ display }: { display: string }): string {
  return display.replace(/(?<=\d)\*+/, " •••• ");
}
