import { type ReactNode, useEffect, useState } from "react";
import { dateOf, formatCount, formatTime, plural } from "../format";
import type { Store } from "./store";

/** How much the grid holds, and how fresh that is. */
export function Tally({ store, live }: { store: Store; live: boolean }): ReactNode {
  const [rate, setRate] = useState(0);
  useEffect(() => {
    if (!live) return;
    let [updates, since] = [store.updates, performance.now()];
    const timer = setInterval(() => {
      setRate(Math.round(((store.updates - updates) * 1000) / (performance.now() - since)));
      [updates, since] = [store.updates, performance.now()];
    }, 1000);
    return () => clearInterval(timer);
  }, [store, live]);

  const { view, size, latest } = store;
  return (
    <p className="data-tally clip">
      <strong>{`${view.size < size ? `${formatCount(view.size)} of ` : ""}${plural(size, "row")}`}</strong>
      {store.arranging && <span>arranging…</span>}
      {live && <span>{plural(rate, "update")}/s</span>}
      {latest && (
        <span title={`#${latest.sequence}`}>
          newest <time dateTime={dateOf(latest.nanoTime).toISOString()}>{formatTime(latest.nanoTime)}</time>
        </span>
      )}
    </p>
  );
}
