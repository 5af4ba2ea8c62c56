import { Dialog } from "../ui/Dialog";
import { adjustParams, useParams } from "../url";
import { TransactionDetails } from "./TransactionDetails";

/** Any page opens a transaction over itself by naming it in the address. */
export function TransactionDrawer() {
  const id = useParams().get("transaction");
  if (!id) return null;
  return (
    <Dialog drawer title="Details" onClose={() => adjustParams({ transaction: null })}>
      <TransactionDetails id={id} />
    </Dialog>
  );
}
