import { useHotkeys } from "react-hotkeys-hook";

/** A key held down would work through the whole queue, and one typed in a field or a dialog is not for it. */
function isStray({ repeat, target }: KeyboardEvent): boolean {
  const typing = (target as Element).matches("input:not([type=checkbox]), textarea, select");
  return repeat || typing || document.querySelector("dialog[open]") !== null;
}

export function useKey(letter: string, action: () => unknown, enabled = true): void {
  const options = {
    useKey: true,
    enableOnFormTags: true,
    ignoreEventWhen: isStray,
    preventDefault: true,
    enabled,
  };
  useHotkeys(letter, () => void action(), options, [action]);
}

interface Props {
  /** The letter on the keyboard that presses it. */
  letter: string;
  className?: string;
  disabled?: boolean;
  onPress(): unknown;
  children: string;
}

export function KeyButton({ letter, className = "", disabled, onPress, children }: Props) {
  useKey(letter, onPress, !disabled);
  return (
    <button type="button" className={`button ${className}`} disabled={disabled} onClick={() => onPress()}>
      {children} <kbd className="desktop">{letter.toUpperCase()}</kbd>
    </button>
  );
}
