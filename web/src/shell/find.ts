import { toast } from "sonner";
import { navigate } from "wouter/use-browser-location";
import { entityHref } from "../activity/links";
import { graphql } from "../api/graphql";
import { request } from "../api/http";
import { showError } from "../api/queries";
import { holdsCardNumber } from "../cards";
import { here } from "../url";

const FindQuery = graphql(`
  query Find($id: ID!, $name: String!) {
    card(id: $id) { id }
    account(id: $id) { id }
    merchant(name: $name) { name }
    transaction(id: $id) { id }
  }
`);

async function addressOf(text: string): Promise<string | null> {
  const { card, account, merchant, transaction } = await request(FindQuery, { id: text, name: text });
  if (card) return entityHref("card", card.id);
  if (account) return entityHref("account", account.id);
  if (merchant) return entityHref("merchant", merchant.name);
  if (transaction) return here({ transaction: transaction.id });
  return /^(\d{6}|\d{8})$/.test(text) ? entityHref("bin", text) : null;
}

/**
 * Opens whatever `text` names exactly, or else hands it to `search`.
 * A card number is swapped for the card's id here, so that it never enters the address or its history.
 */
export async function find(text: string, search: (words: string) => void): Promise<void> {
  try {
    const address = await addressOf(text);
    if (address) navigate(address);
    else if (holdsCardNumber(text)) toast.error("No card has this number.");
    else search(text);
  } catch (error) {
    showError(error);
  }
}
