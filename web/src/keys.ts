import { useEffectEvent, useLayoutEffect } from "react";

/** Whether a key press belongs to a field, a dialog or the browser, and so is no shortcut. */
export function isTaken(event: KeyboardEvent): boolean {
  const typing = event.target instanceof Element && event.target.closest("input:not([type=checkbox]), textarea, select, dialog") !== null;
  return typing || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey;
}

/** Calls act when this key is pressed anywhere on the page. */
export function useShortcut(key: string, act: () => void): void {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    if (event.key !== key || isTaken(event)) return;
    event.preventDefault();
    act();
  });
  useLayoutEffect(() => {
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}
