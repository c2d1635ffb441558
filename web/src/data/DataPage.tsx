import { Table2 } from "lucide-react";
import { type ReactNode, useEffect, useMemo, useRef, useState, useSyncExternalStore } from "react";
import { useGet } from "../api";
import { setQuery, useRoute } from "../route";
import { useClient, useSession } from "../session";
import { Empty, Loading, Page, Problem } from "../ui";
import { ExportButton } from "./ExportButton";
import { Feed } from "./feed";
import { StateBadge } from "./Notices";
import { Sheet } from "./Sheet";
import { TimeControl } from "./TimeControl";
import { Toolbar } from "./Toolbar";
import { TopicPanel } from "./TopicPanel";
import { type Type, Types } from "./Types";
import "./DataPage.css";

export function DataPage(): ReactNode {
  const { query } = useRoute();
  const filter = query.get("filter");
  const { data, error, refetch } = useGet<{ types: Type[] }>("/api/bus/types", undefined, { everyMs: filter ? 5000 : 1000 });
  const fullest = data?.types.toSorted((a, b) => b.topics - a.topics)[0]?.name;
  const opening = filter ? undefined : query.get("topic")?.split("/")[0] || fullest;
  useEffect(() => {
    if (opening) setQuery({ filter: opening }, { replace: true });
  }, [opening]);

  if (filter) return <Browser filter={filter} query={query} types={data?.types ?? []} />;
  return (
    <Page title="Live data">
      <Problem error={error} retry={refetch} />
      {data && !opening ? <EmptyBus /> : !error && <Loading />}
    </Page>
  );
}

function EmptyBus(): ReactNode {
  const publish = new URL("api/bus/publish?topic=Quote/demo/fx/EUR", location.href).href;
  const key = useSession().signOut ? ' -H "Authorization: Bearer $ORDO_KEY"' : "";
  return (
    <Empty
      icon={Table2}
      title="There is nothing to show yet"
      command={`curl '${publish.replaceAll("'", "%27")}' -d '{"bid":1.0841}'${key}`}
    >
      <p>
        Publish a first message, and it will appear here. For a bus that is already busy, run <code>ordo demo</code>.
      </p>
    </Empty>
  );
}

function Browser({ filter, query, types }: { filter: string; query: URLSearchParams; types: readonly Type[] }): ReactNode {
  const client = useClient();
  const [where, asOf, topic] = ["where", "asOf", "topic"].map((name) => query.get(name) || undefined);
  const [sort, search] = [query.get("sort") ?? "", query.get("q") ?? ""];
  const [attempt, setAttempt] = useState(0);
  const grid = useRef<HTMLDivElement>(null);
  const focusGrid = (): void => grid.current?.focus({ preventScroll: true });

  const feed = useMemo(() => new Feed(client, filter, where), [client, filter, where]);
  const state = useSyncExternalStore(feed.subscribe, () => feed.state);
  useEffect(() => feed.arrange({ sort, search }), [feed, sort, search]);
  useEffect(() => {
    const showing = new AbortController();
    feed.open(asOf, showing.signal);
    return () => showing.abort();
  }, [feed, asOf, attempt]);

  const actions = (
    <>
      <StateBadge state={state} past={asOf !== undefined} />
      <ExportButton feed={feed} />
    </>
  );
  return (
    <Page title="Live data" fill beside={<Types types={types} filter={filter} asOf={asOf} />} actions={actions}>
      <Toolbar filter={filter} where={where ?? ""} search={search} onSearched={focusGrid} />
      <div className="split">
        <Sheet
          key={filter}
          gridRef={grid}
          feed={feed}
          sort={sort}
          asOf={asOf}
          topic={topic}
          onRetry={() => setAttempt(attempt + 1)}
          timeControl={<TimeControl asOf={asOf} sequenceNumber={state.sequenceNumber} />}
        />
        {topic !== undefined && (
          <TopicPanel
            topic={topic}
            asOf={asOf}
            onClose={() => {
              setQuery({ topic: undefined });
              focusGrid();
            }}
          />
        )}
      </div>
    </Page>
  );
}
