import { Refusal, reasonIn, send } from "./http";

export interface Download {
  path: string;
  name: string;
  /** Sent by POST, as JSON. */
  body?: object;
}

/** A plain link can't carry the key, so the file is fetched and then handed to the browser. */
export async function download({ path, name, body }: Download): Promise<void> {
  const response = await send(path, body && { method: "POST", body: JSON.stringify(body) });
  if (!response.ok) throw new Refusal((await reasonIn(response)) || `HTTP ${response.status}`);
  saveFile(name, await response.blob());
}

export function saveFile(name: string, content: Blob): void {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
