import { key } from "../session/key";
import { createStore } from "../store";

/** Notes that have been typed and not saved, by transaction. Each waits there while the analyst looks at others. */
export const draftNotes = createStore<ReadonlyMap<string, string>>(new Map());

export function setDraftNote(id: string, text: string): void {
  const notes = new Map(draftNotes.get());
  if (text) notes.set(id, text);
  else notes.delete(id);
  draftNotes.set(notes);
}

key.watch(() => draftNotes.set(new Map()));

// A note may hold a card number, so it can't wait in the browser's storage. The browser asks before it is lost.
addEventListener("beforeunload", (event) => draftNotes.get().size > 0 && event.preventDefault());
