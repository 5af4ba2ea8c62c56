import { Refusal, reasonIn, send } from "./http";

/** An option of `swipewatch import`. With a `placeholder`, the user has to complete its value. */
export interface Argument {
  option: string;
  value: string;
  placeholder?: string;
  choices?: string[];
}

export interface Answer {
  when: string;
  arguments: Argument[];
}

/** A doubt or an assumption, and the answers that settle or replace it. */
export interface Question {
  text: string;
  answers: Answer[];
}

export interface Preview {
  type: "preview";
  format: string;
  columns: string[];
  mapping: { field: string; columns: string; style: string | null }[];
  idSources: string[];
  attributes: string[];
  dropped: Record<string, string>;
  assumptions: Question[];
  firstRows: Record<string, unknown>[];
  firstRejected: { line: number; message: string }[];
  readable: number;
  rejected: number;
  skipped: number;
}

export interface Imported {
  type: "imported";
  id: string;
  recorded: number;
  duplicates: number;
  rejected: number;
  skipped: number;
  notes: string[];
}

export type UploadEvent =
  | { type: "received" }
  | { type: "progress"; rows: number; total: number }
  | { type: "doubts"; doubts: Question[] }
  | { type: "refused"; message: string }
  | Preview
  | Imported;

/** What the server accepts. */
export interface Terms {
  maxBytes: number;
  /** By kind of file. */
  fields: Record<string, string[]>;
  options: string[];
}

async function accepted(response: Response): Promise<Response> {
  if (response.ok) return response;
  const fromProxy = response.status === 413 ? "The file is too large for a proxy before the server." : "";
  throw new Refusal(
    (await reasonIn(response)) || fromProxy || `The upload failed (HTTP ${response.status}).`,
  );
}

export async function readTerms(): Promise<Terms> {
  return (await accepted(await send("/import"))).json();
}

/** Sends the whole file, which the server forgets when its reply ends. */
export async function* upload(
  file: File,
  given: readonly Argument[],
  signal: AbortSignal,
): AsyncGenerator<UploadEvent> {
  // Without this, the browser would report a file that it can't read as a failure of the network.
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Refusal(`${file.name} has changed or moved, or is a folder. Choose the file again.`);
    });
  const options = new URLSearchParams([
    ["name", file.name],
    ...given.map((each) => [each.option, each.value]),
  ]);
  const headers = { "Content-Type": "application/octet-stream", "Import-Options": `${options}` };
  const response = await accepted(await send("/import", { method: "POST", headers, body: file, signal }));
  yield { type: "received" };
  const reader = (response.body as ReadableStream).pipeThrough(new TextDecoderStream()).getReader();
  const next = () => reader.read().catch(() => ({ done: true, value: undefined }));
  let unfinished = "";
  for (let part = await next(); !part.done; part = await next()) {
    const lines = (unfinished + part.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) if (line) yield JSON.parse(line);
  }
}
