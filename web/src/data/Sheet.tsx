import { SearchX, Table2 } from "lucide-react";
import { type ReactNode, type RefObject, useSyncExternalStore } from "react";
import { plural } from "../format";
import { setQuery } from "../route";
import { Button, Empty, Loading } from "../ui";
import type { Feed } from "./feed";
import { Grid } from "./Grid";
import { Notices } from "./Notices";
import { parseSort } from "./order";
import { Tally } from "./Tally";
import { useEdits } from "./useEdits";

interface SheetProps {
  gridRef: RefObject<HTMLDivElement | null>;
  feed: Feed;
  sort: string;
  asOf?: string;
  topic?: string;
  onRetry: () => void;
  timeControl: ReactNode;
}

const noEdits = [] as const;

/** The part of the page that is drawn again as rows change. */
export function Sheet({ gridRef, feed, sort, asOf, topic, onRetry, timeControl }: SheetProps): ReactNode {
  useSyncExternalStore(feed.subscribe, () => feed.frame);
  const { state, store } = feed;
  const edits = useEdits();
  const past = asOf !== undefined || state.shown === "past";
  const stale = state.disconnected === true || state.error !== undefined;
  const live = !past && !stale && !state.loading;
  const readOnly = live ? undefined : past ? "The past is read-only. Go back to live to edit." : "Only live rows can be edited.";

  const onSort = (column: string): void => {
    const now = parseSort(sort);
    setQuery({ sort: now.column === column && !now.descending ? `-${column}` : column }, { replace: true });
  };

  return (
    <div className="data-sheet" data-past={past || undefined}>
      <Notices feed={feed} asOf={asOf} onRetry={onRetry} />
      <div className="data-rows">
        {/* Rows under an error could be taken for the moment that was asked for. */}
        {!(past && state.error !== undefined) && (
          <Grid
            ref={gridRef}
            label={`Values of ${feed.filter}`}
            store={store}
            readOnly={readOnly}
            stale={stale}
            busy={state.loading}
            opened={topic}
            edits={past ? { ...edits, list: noEdits } : edits}
            onSort={onSort}
            onOpen={(opened) => setQuery({ topic: opened }, { replace: topic !== undefined && opened !== undefined })}
          />
        )}
        {store.view.size === 0 && state.error === undefined && <NoRows feed={feed} past={past} />}
      </div>
      <footer className="row data-foot">
        <Tally store={store} live={live} />
        <p className="data-answer clip" role="status" data-tone={edits.last?.tone} title={edits.last?.words}>
          {edits.last && `${edits.last.words} (${edits.last.topic})`}
        </p>
        {timeControl}
      </footer>
    </div>
  );
}

function NoRows({ feed: { state, store, filter, where }, past }: { feed: Feed; past: boolean }): ReactNode {
  if (state.loading) return <Loading />;
  if (store.size > 0) {
    return (
      <Empty icon={SearchX} title={`Nothing in ${plural(store.size, "row")} matches the search`}>
        <Button onClick={() => setQuery({ q: undefined }, { replace: true })}>Clear the search</Button>
      </Empty>
    );
  }
  return (
    <Empty icon={Table2} title={`No value of ${filter} ${past ? "was" : "is"} cached${where ? " that passes the Where" : ""}`}>
      <p>
        {past ? "Move to a later moment." : "Rows will appear here as they are published."}{" "}
        {where
          ? "A value that lacks a field of the expression does not pass."
          : "In a filter, * stands for one whole part, as in Quote/*/fx."}
      </p>
    </Empty>
  );
}
