import { type SubmitEvent, useRef } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import { useFind } from "../find/useFind";
import { href } from "../url";

export function Jump() {
  const input = useRef<HTMLInputElement>(null);
  useHotkeys("/", () => input.current?.focus(), { useKey: true, preventDefault: true });
  const { find, choice } = useFind({ names: true, wordsHref: (text) => href("/search", { text }) });

  function jump(event: SubmitEvent) {
    event.preventDefault();
    input.current?.blur();
    if (input.current?.value.trim()) void find(input.current);
  }

  return (
    <>
      <form className="jump" onSubmit={jump}>
        <input
          ref={input}
          name="text"
          autoComplete="off"
          placeholder="Find anything"
          aria-label="Go to a card, account, merchant, BIN, transaction or case"
        />
        <kbd className="muted desktop">/</kbd>
      </form>
      {choice}
    </>
  );
}
