import { Link } from "wouter";
import { useMay } from "../../session/session";
import { type Changes, href } from "../../url";

/** Opens the suggested rules for a case or a search. */
export function MoreLikeThese({ params }: { params: Changes }) {
  return (
    useMay("read") && (
      <Link className="button small" href={href("/rules/suggested", params)}>
        More like these
      </Link>
    )
  );
}
