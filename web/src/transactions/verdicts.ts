/**
 * Giving verdicts and undoing them, for any page. It lives outside the components, since a slow save must go on,
 * and stay undoable, after the analyst has moved to another transaction.
 */
import { graphql, type Label, type ResultOf } from "../api/graphql";
import { messageOf, Refusal, request } from "../api/http";
import { refresh } from "../api/queries";
import { clearError, showError, tell } from "../messages";
import { key } from "../session/key";
import { createStore, useStore } from "../store";
import { draftNotes, setDraftNote } from "./notes";

export const Standing = graphql(`
  fragment Standing on Transaction {
    id label labelVersion
    verdicts { kind label note author knownAt recordedAt }
    alert { state resolvedAt resolvedBy note }
  }
`);

export type Standing = ResultOf<typeof Standing>;

const LabelTransaction = graphql(
  `
  mutation LabelTransaction($id: ID!, $version: Count!, $label: Label, $note: String) {
    result: labelTransactions(ids: [$id], versions: [$version], label: $label, note: $note) {
      transactions { ...Standing }
      errors { code message }
    }
  }
`,
  [Standing],
);

const UndoVerdict = graphql(
  `
  mutation UndoVerdict($id: ID!, $version: Count!) {
    result: undoVerdict(id: $id, version: $version) { transactions { ...Standing } errors { code message } }
  }
`,
  [Standing],
);

/** What the server said of a transaction in reply to a verdict, and when. */
interface Reply {
  standing: Standing;
  at: number;
  /** The user brought this state about. Otherwise it is a colleague's, which made the server refuse. */
  own: boolean;
}

interface Step {
  id: string;
  note: string;
  /** The version that the verdict gave the transaction, or undefined if nothing was saved. */
  saved: Promise<number | undefined>;
}

interface State {
  replies: ReadonlyMap<string, Reply>;
  /** The ids of the transactions whose verdicts are on their way. */
  saving: string[];
  steps: Step[];
  undoing: boolean;
}

const NOTHING: State = { replies: new Map(), saving: [], steps: [], undoing: false };
const state = createStore(NOTHING);
key.watch(() => state.set(NOTHING));

function update(change: (now: State) => Partial<State>): void {
  state.set({ ...state.get(), ...change(state.get()) });
}

function forget(step: Step): void {
  update(({ steps }) => ({ steps: steps.filter((each) => each !== step) }));
}

/** Gives the transaction as the mutation left it, or throws. */
async function send(id: string, mutation: Promise<ResultOf<typeof UndoVerdict>>): Promise<Standing> {
  update(({ saving }) => ({ saving: [...saving, id] }));
  try {
    const { transactions, errors } = (await mutation).result;
    const [standing] = transactions;
    if (standing) {
      const reply = { standing, at: Date.now(), own: !errors.length };
      update(({ replies }) => ({ replies: new Map(replies).set(id, reply) }));
    }
    if (standing && !errors.length) return standing;
    const overtaken = errors.some(({ code }) => code === "CONFLICT");
    const author = standing?.verdicts.at(-1)?.author ?? "Someone";
    throw new Refusal(overtaken ? `${author} has changed it since you saw it.` : messageOf(errors));
  } finally {
    update(({ saving }) => ({ saving: saving.filter((each) => each !== id) }));
    refresh();
  }
}

function outcomeOf(label: Label | null | undefined): string {
  if (label === undefined) return "The note is saved";
  return label ? `Marked as ${label.toLowerCase()}` : "The label was taken back";
}

/**
 * Saves a label with the transaction's draft note, unless its verdicts have changed since the version that was
 * seen. A null label takes the label back, and with none only the note is saved. Says whether it was saved.
 */
export async function giveVerdict(
  { id, labelVersion: version }: Pick<Standing, "id" | "labelVersion">,
  label?: Label | null,
): Promise<boolean> {
  if (state.get().saving.includes(id)) return false;
  const note = draftNotes.get().get(id) ?? "";
  const saved = send(id, request(LabelTransaction, { id, version, label, note: note.trim() || null })).then(
    ({ labelVersion }) => {
      if (draftNotes.get().get(id) === note) setDraftNote(id, "");
      clearError(`verdict ${id}`);
      tell(outcomeOf(label));
      return labelVersion;
    },
    (error: Error) =>
      void showError(new Error(`Your verdict on ${id} was not saved. ${error.message}`), `verdict ${id}`),
  );
  const step = { id, note, saved };
  update(({ steps }) => ({ steps: [...steps, step] }));
  const newVersion = await saved;
  // The same verdict again adds nothing, so there is nothing of it to undo.
  if (newVersion === undefined || newVersion === version) forget(step);
  return newVersion !== undefined;
}

/** Withdraws the user's last verdict, waiting for it if it is still being saved. Gives its transaction's id. */
export async function undoVerdict(): Promise<string | undefined> {
  const step = state.get().steps.at(-1);
  if (!step || state.get().undoing) return;
  const { id, note } = step;
  update(() => ({ undoing: true }));
  try {
    const version = await step.saved;
    if (version === undefined || !state.get().steps.includes(step)) return;
    await send(id, request(UndoVerdict, { id, version }));
    forget(step);
    if (!draftNotes.get().has(id)) setDraftNote(id, note);
    tell("Your verdict was undone");
    return id;
  } catch (error) {
    if (error instanceof Refusal) forget(step);
    showError(new Error(`Your verdict on ${id} was not undone. ${(error as Error).message}`));
  } finally {
    update(() => ({ undoing: false }));
  }
}

export function useVerdicts() {
  const { replies, saving, steps, undoing } = useStore(state);
  return {
    /** A transaction's state, if a verdict's reply is newer than an answer that was read at this time. */
    since(id: string, readAt: number): Standing | undefined {
      const reply = replies.get(id);
      return reply && reply.at >= readAt ? reply.standing : undefined;
    },
    isOwn({ id, labelVersion }: Standing): boolean {
      const reply = replies.get(id);
      return !!reply?.own && reply.standing.labelVersion === labelVersion;
    },
    isSaving: (id: string) => saving.includes(id),
    /** The transaction that an undo would change. */
    undoable: steps.at(-1)?.id,
    undoing,
  };
}
