import { Dialog } from "../ui/Dialog";
import { adjustParams, useParams } from "../url";
import { TransactionCase } from "./TransactionCase";

/** Any page opens a transaction over itself by naming it in the address. */
export function TransactionDrawer() {
  const id = useParams().get("transaction");
  if (!id) return null;
  return (
    <Dialog drawer title="Details" onClose={() => adjustParams({ transaction: null })}>
      <TransactionCase id={id} />
    </Dialog>
  );
}
