import { toast } from "sonner";

const ERROR_MS = 15_000;

/** Says that something went well. It replaces the last such message, but never an error. */
export function tell(text: string): void {
  toast(text, { id: "news" });
}

export function showError(error: unknown): void {
  const { message } = error as Error;
  toast.error(message.charAt(0).toUpperCase() + message.slice(1), {
    id: message,
    duration: ERROR_MS,
    closeButton: true,
  });
}
