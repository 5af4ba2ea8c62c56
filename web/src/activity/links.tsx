import { Link } from "wouter";
import { type Changes, href, useParams } from "../url";

export type Kind = "card" | "account" | "merchant" | "bin";

/** The id goes in the query, not the path: a merchant may be named "a/b" or "..". */
export function entityHref(kind: Kind, id: string, params: Changes = {}): string {
  return href(`/${kind}`, { id, ...params });
}

interface Props {
  kind: Kind;
  id: string;
  name?: string | null;
}

export function EntityLink({ kind, id, name }: Props) {
  return (
    <Link href={entityHref(kind, id, { tz: useParams().get("tz") })} title={name ?? id}>
      {name ?? id}
    </Link>
  );
}

/** "123412******1234" reads better as "123412 •••• 1234". */
export function cardName({ display }: { display: string }): string {
  return display.replace(/(?<=\d)\*+/, " •••• ");
}
