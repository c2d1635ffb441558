import { useEffect, useRef, useState } from "react";

/** Follows a value, changing at most once in each period, and always ending on the last. */
export function useThrottled<Value>(value: Value, periodMs: number): Value {
  const [shown, setShown] = useState(value);
  const changedAt = useRef(-Infinity);
  useEffect(() => {
    if (value === shown) return;
    const show = (): void => {
      changedAt.current = performance.now();
      setShown(value);
    };
    const wait = changedAt.current + periodMs - performance.now();
    // A value that changes faster than a timer can fire would put every timer off.
    if (wait <= 0) return show();
    const timer = setTimeout(show, wait);
    return () => clearTimeout(timer);
  }, [value, shown, periodMs]);
  return shown;
}
