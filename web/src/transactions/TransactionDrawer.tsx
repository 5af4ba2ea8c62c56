import { navigate } from "wouter/use-browser-location";
import { Dialog } from "../ui/Dialog";
import { here, useParams } from "../url";
import { TransactionCase } from "./TransactionCase";

/** Any page opens a transaction over itself by naming it in the address. */
export function TransactionDrawer() {
  const id = useParams().get("transaction");
  if (!id) return null;
  return (
    <Dialog
      drawer
      title="Transaction"
      onClose={() => navigate(here({ transaction: null }), { replace: true })}
    >
      <TransactionCase id={id} hotkeys />
    </Dialog>
  );
}
