/** Claiming, closing and undoing. It lives outside the components, since each outlasts the case on screen. */
import { graphql, type ResultOf, type VariablesOf } from "../../api/graphql";
import { messageOf, Refusal, request } from "../../api/http";
import { refresh } from "../../api/queries";
import { clearError, showError, tell } from "../../messages";
import { key } from "../../session/key";
import { createStore, useStore } from "../../store";
import { draftNotes, setDraftNote } from "../../transactions/notes";

export const Changed = graphql(
  "fragment Changed on CasePayload { case { id version label } errors { message } }",
);

const ClaimCase = graphql("mutation ClaimCase($id: ID) { result: claimCase(id: $id) { ...Changed } }", [
  Changed,
]);

const CloseCase = graphql(
  `
  mutation CloseCase($id: ID!, $version: Count!, $label: Label, $transactions: [ID!], $others: Label, $note: String) {
    result: closeCase(id: $id, version: $version, label: $label, transactions: $transactions, others: $others, note: $note) {
      ...Changed
    }
  }
`,
  [Changed],
);

const ReopenCase = graphql(
  "mutation ReopenCase($id: ID!, $version: Count!) { result: reopenCase(id: $id, version: $version) { ...Changed } }",
  [Changed],
);

export interface Version {
  id: string;
  version: number;
}

type Action = "claimed" | "closed" | "reopened";

interface State {
  /** The user's closings, the latest last. */
  closings: (Version & { note: string })[];
  /** By case, the version at which the user took it out of the queue. A list that is older still has it. */
  left: ReadonlyMap<string, number>;
  /** One action is sent at a time, so that a second keystroke can't claim or close a second case. */
  sending?: { action: Action; done: Promise<unknown> };
}

const NOTHING: State = { closings: [], left: new Map() };
const state = createStore(NOTHING);
key.watch(() => state.set(NOTHING));

const update = (changes: Partial<State>) => state.set({ ...state.get(), ...changes });

/** Where a case's unsaved note waits among the transactions'. No transaction's id has a line break. */
export const noteKey = (id: string) => `case\n${id}`;

export function markLeft({ id, version }: Version): void {
  update({ left: new Map(state.get().left).set(id, version) });
}

type Reply = Promise<{ result: ResultOf<typeof Changed> }>;

/** A claim or an undo that comes while a case is being closed is meant to follow that. */
async function afterClosing(): Promise<void> {
  const { sending } = state.get();
  if (sending?.action === "closed") await sending.done;
}

async function send(
  action: Action,
  mutate: () => Reply,
  onDone: (changed: ResultOf<typeof Changed>["case"]) => void,
) {
  if (state.get().sending) return;
  const done = mutate()
    .then(({ result }) => {
      if (result.errors.length) throw new Refusal(messageOf(result.errors));
      clearError("case");
      onDone(result.case);
    })
    .catch((error: Error) => showError(new Error(`The case was not ${action}: ${error.message}`), "case"))
    .finally(() => {
      update({ sending: undefined });
      refresh();
    });
  update({ sending: { action, done } });
  await done;
}

/** With no id, the most urgent case that nobody has. */
export async function claim(id: string | null, onClaimed?: (id: string) => void) {
  await afterClosing();
  await send(
    "claimed",
    () => request(ClaimCase, { id }),
    (claimed) => {
      tell(claimed ? `Case ${claimed.id} is yours` : "No case is waiting");
      if (claimed) onClaimed?.(claimed.id);
    },
  );
}

export async function close(verdict: Omit<VariablesOf<typeof CloseCase>, "note">, onClosed: () => void) {
  const { id } = verdict;
  const note = draftNotes.get().get(noteKey(id)) ?? "";
  await send(
    "closed",
    () => request(CloseCase, { ...verdict, note }),
    (closed) => {
      if (!closed) return;
      if (draftNotes.get().get(noteKey(id)) === note) setDraftNote(noteKey(id), "");
      markLeft(closed);
      update({ closings: [...state.get().closings, { ...closed, note }] });
      tell(`Case ${id} is closed ${closed.label ? `as ${closed.label.toLowerCase()}` : "with no label"}`);
      onClosed();
    },
  );
}

/** The alerts may have joined a newer case, whose id `onReopened` is then given. */
export function reopen({ id, version }: Version, onReopened: (id: string) => void) {
  return send(
    "reopened",
    async () => {
      // After a refusal too there is nothing left to undo. After an outage there is.
      const reply = await request(ReopenCase, { id, version });
      update({ closings: state.get().closings.filter((each) => each.id !== id) });
      return reply;
    },
    (open) => {
      if (!open) return;
      tell(open.id === id ? `Case ${id} is open again` : `Its alerts are open again, in case ${open.id}`);
      onReopened(open.id);
    },
  );
}

/** Reopens the case that the user closed last, waiting if that is still being saved. */
export async function undo(onReopened: (id: string) => void) {
  const before = state.get().sending?.action === "closed" && state.get().closings.length;
  await afterClosing();
  // If that closing failed, the one before it is not what the user meant.
  if (before === state.get().closings.length) return;
  const last = state.get().closings.at(-1);
  if (!last || state.get().sending) return;
  await reopen(last, (id) => {
    if (!draftNotes.get().has(noteKey(id))) setDraftNote(noteKey(id), last.note);
    onReopened(id);
  });
}

export function useCaseActions() {
  const { closings, left, sending } = useStore(state);
  return {
    undoable: closings.length > 0,
    busy: sending !== undefined,
    hasLeft: ({ id, version }: Version) => version < (left.get(id) ?? 0),
  };
}
