import { toast } from "sonner";

const ERROR_MS = 15_000;
const UNNOTICED_MS = 400;

/** By topic, the id of the message on screen. One that is fading out would take a new text with it. */
const shown = new Map<string, number>();
let lastId = 0;

/** The options by which a message replaces the last of its topic. */
function about(topic: string) {
  const id = shown.get(topic) ?? --lastId; // The library's own ids count up from 1.
  shown.set(topic, id);
  const forget = () => shown.get(topic) === id && shown.delete(topic);
  return { id, onAutoClose: forget, onDismiss: forget };
}

/** Says that something went well. It replaces the last such message, and a click passes through it. */
export function tell(text: string): void {
  toast(text, { ...about("news"), style: { pointerEvents: "none" } });
}

/** Says what is going on, if it takes long enough to be noticed. */
export async function whileBusy<Result>(text: string, work: Promise<Result>): Promise<Result> {
  let id: string | number | undefined;
  const timer = setTimeout(() => {
    id = toast.loading(text);
  }, UNNOTICED_MS);
  try {
    return await work;
  } finally {
    clearTimeout(timer);
    if (id !== undefined) toast.dismiss(id);
  }
}

/** An error stays a while, so it is at the top, clear of the buttons that a phone has under the thumb. */
export function showError(error: unknown, topic = (error as Error).message): void {
  toast.error((error as Error).message, {
    ...about(topic),
    position: "top-center",
    duration: ERROR_MS,
    closeButton: true,
  });
}

/** For when a second try has succeeded. */
export function clearError(topic: string): void {
  const id = shown.get(topic);
  shown.delete(topic);
  if (id !== undefined) toast.dismiss(id);
}
