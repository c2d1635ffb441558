import { type RefObject, useLayoutEffect, useRef } from "react";

/** Takes the focus into a panel while it is open, and then gives it back. Else a long table lies between the two. */
export function useVisit(): RefObject<HTMLDivElement | null> {
  const landing = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const [from, panel] = [document.activeElement, landing.current?.closest("aside")];
    landing.current?.focus({ preventScroll: true });
    return () => {
      if (from instanceof HTMLElement && panel?.contains(document.activeElement)) from.focus({ preventScroll: true });
    };
  }, []);
  return landing;
}
