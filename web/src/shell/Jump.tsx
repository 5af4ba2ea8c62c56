import { useRef } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import { useFind } from "../find/useFind";
import { href } from "../url";

export function Jump() {
  const input = useRef<HTMLInputElement>(null);
  useHotkeys("/", () => input.current?.focus(), { useKey: true, preventDefault: true });
  const { find, choice } = useFind({ names: true, wordsHref: (text) => href("/search", { text }) });

  async function jump(form: FormData) {
    const text = String(form.get("text")).trim();
    input.current?.blur();
    if (text) await find(text);
  }

  return (
    <>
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
      {choice}
    </>
  );
}
