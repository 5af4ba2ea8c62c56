import { useHotkeys } from "react-hotkeys-hook";
import { QUEUE_KEYS } from "../../queue/useSelection";

/** A key that is held down acts once, or it would work through the whole queue. */
export function useKey(letter: string, action: () => unknown, enabled = true): void {
  const options = { ...QUEUE_KEYS, preventDefault: true, enabled };
  useHotkeys(letter, (event) => void (event.repeat || action()), options, [action]);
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
