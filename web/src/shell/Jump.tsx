import { useRef } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import { navigate } from "wouter/use-browser-location";
import { href } from "../url";
import { find } from "./find";

export function Jump() {
  const input = useRef<HTMLInputElement>(null);
  useHotkeys("/", () => input.current?.focus(), { useKey: true, preventDefault: true });

  async function jump(form: FormData) {
    const text = String(form.get("text")).trim();
    input.current?.blur();
    if (text) await find(text, (words) => navigate(href("/search", { text: words })));
  }

  return (
    <form className="jump" action={jump}>
      <input
        ref={input}
        name="text"
        autoComplete="off"
        placeholder="Find anything"
        aria-label="Go to a card, account, merchant, BIN or transaction"
      />
      <kbd className="muted desktop">/</kbd>
    </form>
  );
}
