import type { ReactNode } from "react";
import { useGet } from "../api";
import { formatBytes, formatCount, formatTime, plural } from "../format";
import { links } from "../links";
import { setQuery, useRoute } from "../route";
import { type Status, useLocalStatus, useStatus } from "../status";
import { Badge, Button, Loading, Notice, Page, Problem, Stat, Stats } from "../ui";
import type { Activity } from "./activity";
import { Charts } from "./Charts";
import { Applications, Nodes, Subscribers } from "./Tables";
import "./Health.css";

const spansInMinutes = [1, 5, 15];
const none: Activity = { seconds: [], httpPublishers: [] };

export function HealthPage(): ReactNode {
  const asked = Number(useRoute().query.get("minutes"));
  const minutes = spansInMinutes.includes(asked) ? asked : 1;
  const local = useLocalStatus();
  const origin = useStatus();
  const activity = useGet<Activity>("/api/bus/activity", { seconds: minutes * 60 }, { everyMs: 1000, keepPrevious: true });
  const { seconds, httpPublishers } = activity.data ?? none;
  const here = local.data;
  const status = origin.data ?? here;
  const spans = spansInMinutes.map((span) => (
    <Button key={span} small aria-pressed={span === minutes} onClick={() => setQuery({ minutes: span }, { replace: true })}>
      {span} min
    </Button>
  ));
  if (!here || !status) return <Page title="Health">{local.error ? <Problem error={local.error} /> : <Loading />}</Page>;

  // A relay's or a standby's own readers are not among the server's.
  const alsoHere = status !== here;
  const readers: Status = alsoHere
    ? { ...status, subscribers: [...status.subscribers, ...here.subscribers], connected: [...here.connected, ...status.connected] }
    : status;
  const latest = seconds.at(-1);
  const beside = (
    <>
      {here.relay && <Badge title={`${formatCount(here.relay.lag)} behind ${here.relay.upstream}`}>through a relay</Badge>}
      <span className="muted">
        Ordo {status.version}, up since {formatTime(status.started)}
      </span>
    </>
  );
  return (
    <Page title="Health" beside={beside} actions={spans}>
      <Alarms status={readers} />
      {!local.error && <Problem error={origin.error ?? activity.error} />}
      <Stats>
        <Stat
          label="Messages/s"
          value={latest ? formatCount(Math.round(latest.messagesPerSecond)) : "–"}
          note={latest && `${formatBytes(latest.bytesPerSecond)} written`}
        />
        <Stat label="Latest message" value={status.sequenceNumber} note={status.journal && `retained from ${status.journal.oldest}`} />
        <Stat
          label="Cache"
          value={formatBytes(status.cache.bytes)}
          note={status.cache.maxBytes !== undefined && `of ${formatBytes(status.cache.maxBytes)}`}
        />
        {status.journal && (
          <Stat
            label="Journal"
            value={formatBytes(status.journal.bytes)}
            note={status.cluster ? "on NATS" : `sync ${status.journal.sync}`}
          />
        )}
        <Stat label="Heap" value={formatBytes(status.process.heapBytes)} note={plural(status.connections, "connection")} />
      </Stats>
      <Charts seconds={seconds} span={minutes * 60} />
      {here.cluster && <Nodes cluster={here.cluster} />}
      <div className="health-pair">
        <Applications status={readers} httpPublishers={httpPublishers} />
        <Subscribers subscribers={readers.subscribers} />
      </div>
    </Page>
  );
}

function Alarms({ status }: { status: Status }): ReactNode {
  const stopped = status.workflows.filter(({ state }) => state === "STOPPED").length;
  const slow = status.subscribers.filter(({ slow }) => slow).length;
  const { bytes, maxBytes = Infinity } = status.cache;
  return (
    <>
      {status.journal?.diskFull && <Notice tone="bad">The disk is full, so publishes are refused. Free some room, and they go on.</Notice>}
      {stopped > 0 && (
        <Notice tone="bad" action={<a href={links.workflows()}>See why</a>}>
          {plural(stopped, "workflow has", "workflows have")} stopped.
        </Notice>
      )}
      {slow > 0 && (
        <Notice tone="warn">
          {plural(slow, "subscriber is", "subscribers are")} behind. That holds up nobody, but one that retention overtakes loses its place.
        </Notice>
      )}
      {bytes > 0.9 * maxBytes && (
        <Notice tone="warn">
          The cache is nearly full, and its oldest values will be evicted. Raise <code>cache.max-bytes</code> to keep them.
        </Notice>
      )}
    </>
  );
}
