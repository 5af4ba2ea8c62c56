import { graphql, type ResultOf } from "../api/graphql";
import { cardName } from "./links";

export const GroupName = graphql(`
  fragment GroupName on Group { key card { display } account { name } category { name } }
`);

export function groupName({ key, card, account, category }: ResultOf<typeof GroupName>): string | undefined {
  return (card ? cardName(card) : (account?.name ?? category?.name ?? key[0])) ?? undefined;
}
