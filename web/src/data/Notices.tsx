import { Radio } from "lucide-react";
import type { ReactNode } from "react";
import { formatBytes, formatCount, formatTime } from "../format";
import { setQuery } from "../route";
import { Badge, Button, Notice, Problem } from "../ui";
import type { Feed, FeedState } from "./feed";
import { limits } from "./store";
import { describeMoment } from "./TimeControl";

export function StateBadge({ state, past }: { state: FeedState; past: boolean }): ReactNode {
  if (state.error !== undefined) return <Badge tone="bad">Stopped</Badge>;
  if (past) return <Badge tone="violet">Past</Badge>;
  if (state.disconnected) return <Badge tone="warn">Stale</Badge>;
  return state.loading ? <Badge>Loading</Badge> : <Badge tone="good">Live</Badge>;
}

/** Whatever keeps the grid from being the whole, live truth. */
export function Notices({ feed, asOf, onRetry }: { feed: Feed; asOf?: string; onRetry: () => void }): ReactNode {
  const { state, store } = feed;
  const number = state.shown === "past" && !state.loading && state.error === undefined ? state.sequenceNumber : undefined;
  const backToLive = (
    <Button small look="primary" icon={Radio} onClick={() => setQuery({ asOf: undefined })}>
      Back to live
    </Button>
  );
  const dismiss = (
    <Button small onClick={() => feed.dismissRestart()}>
      Dismiss
    </Button>
  );
  return (
    <div className="data-notices">
      {asOf !== undefined && (
        <Notice tone="violet" action={backToLive}>
          <strong>This is the past,</strong> as of {/^\d{1,15}$/.test(asOf) ? `#${asOf}` : describeMoment(asOf)}
          {number !== undefined && String(number) !== asOf && ` (#${number})`}. It is read-only.
          {number !== undefined && store.latest && ` Its newest value is from ${formatTime(store.latest.nanoTime, { millis: true })}.`}
        </Notice>
      )}
      <Problem error={state.error} retry={onRetry} />
      {state.disconnected && state.error === undefined && (
        <Notice tone="warn">These rows are stale. They will catch up by themselves when the connection is back.</Notice>
      )}
      {state.restarted && (
        <Notice action={dismiss}>The server no longer has the place where this grid left off, so it started again from a snapshot.</Notice>
      )}
      {store.overflowed && (
        <Notice tone="warn">
          Some topics are left out: the grid holds {formatCount(limits.rows)} rows and {formatBytes(limits.characters)} of payloads. Narrow
          the filter, or add a Where.
        </Notice>
      )}
      {store.columns.overflowed && (
        <Notice tone="warn">Only the first {limits.fields} fields have columns. Open a row to see all of its own.</Notice>
      )}
    </div>
  );
}
