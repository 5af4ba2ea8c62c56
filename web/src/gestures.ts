const DOUBLE_TAP_MS = 400;
const DOUBLE_TAP_PIXELS = 24;

function swallow(event: Event): void {
  event.preventDefault();
  event.stopPropagation();
}

/**
 * Makes one gesture do one thing, on every page. By the second half of a double click, the first has often put
 * something else under the pointer: the next alert's button, the next row's, or a dialog.
 */
export function ignoreRepeatedGestures(): void {
  let lastTap: PointerEvent | undefined;

  // Browsers count a mouse's clicks, but not all of them count taps.
  function isSecondTap(tap: PointerEvent): boolean {
    if (tap.pointerType !== "touch") return false;
    const before = lastTap;
    lastTap = tap;
    return (
      before !== undefined &&
      tap.timeStamp - before.timeStamp < DOUBLE_TAP_MS &&
      Math.hypot(tap.clientX - before.clientX, tap.clientY - before.clientY) < DOUBLE_TAP_PIXELS
    );
  }

  function onClick(event: PointerEvent) {
    // A label passes its click on to its field, which is no second gesture.
    const passedOn = event.timeStamp === lastTap?.timeStamp;
    if ((!passedOn && isSecondTap(event)) || event.detail > 1) swallow(event);
  }

  function onKeyDown(event: KeyboardEvent) {
    const presses = event.key === "Enter" && (event.target as Element).matches("a, button, input");
    if (presses && event.repeat) swallow(event);
  }

  addEventListener("click", onClick, { capture: true });
  addEventListener("keydown", onKeyDown, { capture: true });
}
