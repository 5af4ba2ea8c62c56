import { EntityLink } from "../../activity/links";
import { graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";

const NamedAccountsQuery = graphql(
  "query NamedAccounts($text: String!) { accounts(search: $text, first: 8) { nodes { id name } } }",
);

/** A transaction's words leave out its account's name, so those are offered beside the results. */
export function NamedAccounts({ text }: { text: string }) {
  const accounts = useAnswer(NamedAccountsQuery, { text }).data?.accounts.nodes;
  if (!accounts?.length) return null;
  return (
    <p className="row wrap">
      <span className="muted">Accounts with this name:</span>
      {accounts.map((account) => (
        <EntityLink key={account.id} kind="account" {...account} />
      ))}
    </p>
  );
}
