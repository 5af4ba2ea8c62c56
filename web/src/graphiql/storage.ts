import { scrubbed, withoutCardNumbers } from "../cards";

const PREFIX = "graphiql";

function cleaned(value: string): string {
  try {
    const parsed = JSON.parse(value);
    if (typeof parsed === "object") return JSON.stringify(scrubbed(parsed));
  } catch {
    // Most of what GraphiQL stores is JSON, but the open document is stored as it was typed.
  }
  return withoutCardNumbers(value);
}

/**
 * Keeps card numbers out of all that GraphiQL saves in the browser, and removes those that it saved earlier.
 * Some of its plugins ignore the `storage` option, so the browser's own method is wrapped instead.
 */
export function guardStorage(): void {
  const { setItem } = Storage.prototype;
  Storage.prototype.setItem = function (name, value) {
    setItem.call(this, name, name.startsWith(PREFIX) ? cleaned(String(value)) : value);
  };
  for (const [name, value] of Object.entries(localStorage)) {
    if (name.startsWith(PREFIX)) localStorage.setItem(name, value);
  }
}
