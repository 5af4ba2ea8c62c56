import { refresh } from "../../../api/queries";
import { type Argument, type UploadEvent, upload } from "../../../api/uploads";
import { count } from "../../../format";
import { tell } from "../../../messages";
import { key } from "../../../session/key";
import { createStore } from "../../../store";

/** A file that is being imported, and how far that has come. */
export interface Draft {
  file: File;
  kind: string;
  /** The options that the user has given so far. */
  given: readonly Argument[];
  /** The latest request stores rows, where otherwise it only previews them. */
  storing: boolean;
  latest: UploadEvent | { type: "sending" };
}

/** It is kept apart from the page, so that an import goes on while the user looks at another. */
export const draft = createStore<Draft | null>(null);

const RESUME =
  "The rows that were stored stay. Import the file again to add the rest, or undo it under Imports.";

let request: AbortController | undefined;

export function isRunning({ latest }: Draft): boolean {
  return ["sending", "received", "progress"].includes(latest.type);
}

async function run(asked: Omit<Draft, "latest">): Promise<void> {
  request?.abort();
  request = new AbortController();
  const { signal } = request;
  const { file, kind, given, storing } = asked;
  const show = (latest: Draft["latest"]) => signal.aborted || draft.set({ ...asked, latest });
  const options = [...given, { option: "as", value: kind }, { option: "dry-run", value: `${!storing}` }];
  show({ type: "sending" });
  try {
    for await (const event of upload(file, options, signal)) {
      show(event);
      if (event.type === "imported")
        tell(`Import ${event.id} has finished: ${count(event.recorded)} recorded`);
    }
    const last = draft.get();
    if (last && isRunning(last)) throw new Error(`The connection was lost. ${storing ? RESUME : ""}`);
  } catch (error) {
    show({ type: "refused", message: (error as Error).message });
  }
  if (storing) refresh();
}

export function preview({ file, kind, given }: Pick<Draft, "file" | "kind" | "given">): void {
  void run({ file, kind, given, storing: false });
}

export function store(current: Draft): void {
  void run({ ...current, storing: true });
}

export function stop(current: Draft): void {
  request?.abort();
  draft.set({
    ...current,
    latest: { type: "refused", message: `Stopped. ${current.storing ? RESUME : ""}` },
  });
}

export function discard(): void {
  request?.abort();
  draft.set(null);
}

/** What an argument is about. A later one about the same replaces it. */
function subjectOf({ option, value }: Argument): string {
  if (option === "money-in") return `${option} ${value}`;
  return option === "map" || option === "status" ? `${option} ${value.split("=")[0]}` : option;
}

export function give(current: Draft, added: readonly Argument[]): void {
  const replaced = added.map(subjectOf);
  const kept = current.given.filter((each) => !replaced.includes(subjectOf(each)));
  preview({ ...current, given: [...kept, ...added] });
}

/** The server takes these two only together. */
export const PAIRED = ["start", "unit"];

export function takeBack(current: Draft, gone: Argument): void {
  const goes = (each: Argument) =>
    each === gone || [each, gone].every(({ option }) => PAIRED.includes(option));
  preview({ ...current, given: current.given.filter((each) => !goes(each)) });
}

// One person's file must never be shown to the next.
key.watch(discard);

addEventListener("beforeunload", (event) => {
  const current = draft.get();
  if (current?.storing && isRunning(current)) event.preventDefault();
});
