import { type ReactNode, useEffect, useState } from "react";
import { formatNanos } from "../format";

/** How long something took, or by this browser's clock has taken so far. */
export function Duration({ of: { startTime, endTime } }: { of: { startTime?: string; endTime?: string } }): ReactNode {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    if (endTime) return;
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, [endTime]);
  if (!startTime) return "–";
  const ms = (endTime ? Date.parse(endTime) : now) - Date.parse(startTime);
  if (!endTime) return ms < 1000 ? "< 1 s" : formatNanos(Math.floor(ms / 1000) * 1e9);
  return ms < 1 ? "< 1 ms" : formatNanos(ms * 1e6);
}
