import type { Client, Message } from "@ordo-bus/client";
import { useQuery } from "@tanstack/react-query";
import { RefreshCw, Waypoints } from "lucide-react";
import type { ReactNode } from "react";
import { formatTime } from "../format";
import { links } from "../links";
import { type Gist, gistOf } from "../message/words";
import { useClient } from "../session";
import { type Status, useStatus } from "../status";
import { Button, Card, type Column, Empty, Loading, Page, Problem, Table } from "../ui";
import { Ask } from "./Ask";

type Recent = Gist & Pick<Message, "header">;

const enough = 20;
// The log runs forwards, and Ordo's own messages take numbers too, so it looks back in growing strides.
const strides = [50, 500, 5000];

async function readRecent(client: Client, { sequenceNumber, journal }: Status, signal: AbortSignal): Promise<Recent[]> {
  const oldest = Math.max(1, journal?.oldest ?? 1);
  const found: Recent[] = [];
  let to = sequenceNumber;
  for (const stride of strides) {
    if (to < oldest || found.length >= enough) break;
    const from = Math.max(oldest, to - stride + 1);
    for await (const message of client.log("*", { from, to, signal })) found.push({ header: message.header, ...gistOf(message) });
    to = from - 1;
  }
  return found.sort((a, b) => b.header.sequenceNumber - a.header.sequenceNumber).slice(0, enough);
}

const columns: Column<Recent>[] = [
  { title: "Sequence", numeric: true, cell: ({ header }) => <a href={links.why(header.sequenceNumber)}>{header.sequenceNumber}</a> },
  { title: "Time", cell: ({ header }) => <span className="muted">{formatTime(header.sequencerNanoTime, { millis: true })}</span> },
  { title: "Topic", cell: ({ title }) => <div className="clip why-topic">{title}</div> },
  { title: "Application", cell: ({ header }) => header.applicationName },
  { title: "Cause", numeric: true, cell: ({ header }) => header.causeSequenceNumber },
  { title: "Payload", wide: true, cell: ({ text, verbatim }) => <span className={verbatim ? "mono" : "muted"}>{text}</span> },
];

/** The page before anything has been asked. */
export function Start(): ReactNode {
  const [client, status] = [useClient(), useStatus()];
  const recent = useQuery({
    queryKey: ["recent"],
    queryFn: async ({ signal }) => readRecent(client, (await status.refetch({ throwOnError: true })).data as Status, signal),
    enabled: status.data !== undefined,
    gcTime: 0,
  });
  const error = recent.error ?? (recent.data ? null : status.error);
  const refresh = (
    <Button small look="quiet" icon={RefreshCw} label="Refresh" busy={recent.isRefetching} onClick={() => void recent.refetch()} />
  );
  const empty = (
    <Empty icon={Waypoints} title="No recent message that your key may read" command={`ordo pub Quote/ebs/fx/EUR '{"bid":1.08}'`}>
      Publish one, or give the number of an older one above.
    </Empty>
  );
  return (
    <Page title="Why">
      <div className="stack">
        <p className="muted">See what led to a message, and all that followed from it. Start here, or from any row of the live data.</p>
        <Ask prominent />
      </div>
      <Problem error={error} retry={recent.refetch} />
      <Card title="Recent messages" actions={refresh} flush>
        {recent.data ? (
          <Table
            label="Recent messages"
            columns={columns}
            rows={recent.data}
            keyOf={({ header }) => header.sequenceNumber}
            hrefOf={({ header }) => links.why(header.sequenceNumber)}
            empty={empty}
          />
        ) : (
          !error && <Loading />
        )}
      </Card>
    </Page>
  );
}
