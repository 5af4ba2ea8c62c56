import { createPortal } from "react-dom";
import { Toaster } from "sonner";
import { useStore } from "../store";
import { theme } from "../theme";

const host = document.body.appendChild(document.createElement("div"));
Object.assign(host, { className: "app", style: "display: contents" });
const dialogs: HTMLElement[] = [];

/**
 * A modal dialog covers the rest of the page and makes it inert, so messages move into the topmost one.
 * Returns the function to call when the dialog has closed.
 */
export function showMessagesIn(dialog: HTMLElement): () => void {
  const move = () => (dialogs.at(-1) ?? document.body).append(host);
  dialogs.push(dialog);
  move();
  return () => {
    dialogs.splice(dialogs.indexOf(dialog), 1);
    move();
  };
}

export function Messages() {
  return createPortal(
    <Toaster
      theme={useStore(theme) === "dark" ? "dark" : "light"}
      position="bottom-center"
      mobileOffset={{ bottom: 120 }}
      style={{ fontFamily: "inherit" }}
      richColors
      expand
    />,
    host,
  );
}
