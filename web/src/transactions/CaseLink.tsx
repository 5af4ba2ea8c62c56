import { Link } from "wouter";
import { graphql } from "../api/graphql";
import { useAnswer } from "../api/queries";
import { href } from "../url";

const CaseOfQuery = graphql("query CaseOf($id: ID!) { transaction(id: $id) { alert { case { id } } } }");

/** It asks by itself, so that a transaction can be judged while a flood of alerts is still being gathered. */
export function CaseLink({ transaction }: { transaction: string }) {
  const id = useAnswer(CaseOfQuery, { id: transaction }, { fresh: true }).data?.transaction?.alert?.case?.id;
  return (
    id && (
      <Link href={href("/cases", { id })} className="button small">
        Case {id}
      </Link>
    )
  );
}
