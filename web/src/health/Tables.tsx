import type { ReactNode } from "react";
import { formatBytes, formatCount, plural } from "../format";
import { links } from "../links";
import type { Cluster, Status, Subscriber } from "../status";
import { Badge, Card, Empty, Facts, Table } from "../ui";

const mostRows = 200;

export function Applications({ status, httpPublishers }: { status: Status; httpPublishers: string[] }): ReactNode {
  const connected = new Map(status.connected.map((application) => [application.name, application]));
  const publishing = new Set([...httpPublishers, ...status.connected.filter(({ publishers }) => publishers > 0).map(({ name }) => name)]);
  const subscriptions = new Map<string, number>();
  for (const { application } of status.subscribers) subscriptions.set(application, (subscriptions.get(application) ?? 0) + 1);
  const names = [...new Set([...connected.keys(), ...publishing, ...subscriptions.keys()])].sort();
  return (
    <Card title="Applications" flush actions={<span className="muted">{formatCount(names.length)}</span>}>
      <Table
        label="Applications"
        rows={names}
        most={mostRows}
        keyOf={(name) => name}
        empty={<Empty title="No application is connected">Those that publish or subscribe will show here.</Empty>}
        columns={[
          { title: "Name", wide: true, cell: (name) => <bdi title={name}>{name}</bdi> },
          {
            title: "Role",
            cell: (name) => (
              <span className="row">
                {publishing.has(name) && <Badge tone="accent">publisher</Badge>}
                {connected.get(name)?.leader && <Badge tone="violet">led from {connected.get(name)?.leader}</Badge>}
              </span>
            ),
          },
          { title: "Connections", numeric: true, cell: (name) => connected.get(name)?.connections || <span className="muted">–</span> },
          { title: "Subscriptions", numeric: true, cell: (name) => subscriptions.get(name) ?? <span className="muted">–</span> },
        ]}
      />
    </Card>
  );
}

function Pace({ subscriber }: { subscriber: Subscriber }): ReactNode {
  if (subscriber.slow) return <Badge tone="warn">{subscriber.replaying ? "reading the journal" : "slow"}</Badge>;
  return <Badge tone="good">keeping up</Badge>;
}

export function Subscribers({ subscribers }: { subscribers: Subscriber[] }): ReactNode {
  // Small lags change all the time, and rows that swap places cannot be read.
  const rows = subscribers
    .toSorted((a, b) => Number(b.slow) - Number(a.slow) || (a.slow ? b.lag - a.lag : a.name.localeCompare(b.name)))
    .map((subscriber, index) => ({ ...subscriber, index }));
  return (
    <Card title="Subscribers" flush actions={<span className="muted">{formatCount(rows.length)}</span>}>
      <Table
        label="Subscribers"
        rows={rows}
        most={mostRows}
        keyOf={({ index }) => index}
        empty={<Empty title="Nobody is subscribed" command="ordo sub '*'" />}
        columns={[
          { title: "Application", cell: ({ application, name }) => <bdi title={name}>{application}</bdi> },
          {
            title: "Filters",
            wide: true,
            cell: ({ filters }) => (
              <a
                className="mono"
                href={links.data({ filter: filters.filter((filter) => !filter.startsWith("ordo.")) })}
                title={filters.join("\n")}
              >
                {filters.join(", ")}
              </a>
            ),
          },
          { title: "Lag", numeric: true, cell: ({ lag }) => formatCount(lag) },
          { title: "State", cell: (subscriber) => <Pace subscriber={subscriber} /> },
        ]}
      />
    </Card>
  );
}

export function Nodes({ cluster }: { cluster: Cluster }): ReactNode {
  const nodes = cluster.nodes ?? [];
  const furthest = Math.max(0, ...nodes.map((node) => node.sequenceNumber));
  const { nats } = cluster;
  return (
    <div className="health-pair">
      <Card title="Cluster nodes" flush actions={<span className="muted">{cluster.name}</span>}>
        <Table
          label="Cluster nodes"
          rows={nodes}
          keyOf={(node) => node.address}
          empty={<Empty title="This node has heard from no other" />}
          columns={[
            {
              title: "Address",
              wide: true,
              cell: ({ address }) => (
                <>
                  <code>{address}</code> {address === cluster.node && <span className="muted">serves this page</span>}
                </>
              ),
            },
            { title: "Role", cell: ({ role }) => <Badge tone={role === "active" ? "accent" : "neutral"}>{role}</Badge> },
            { title: "State", cell: ({ ready }) => <Badge tone={ready ? "good" : "bad"}>{ready ? "ready" : "not ready"}</Badge> },
            { title: "Behind", numeric: true, cell: (node) => formatCount(furthest - node.sequenceNumber) },
          ]}
        />
      </Card>
      <Card title="Journal on NATS">
        <Facts
          facts={[
            [
              "Replicas",
              nats && <Badge tone={nats.current < nats.replicas ? "warn" : "good"}>{`${nats.current} of ${nats.replicas} current`}</Badge>,
            ],
            ["Leader", nats?.leader || "none known"],
            ["Connected to", nats?.server || "no server"],
            ["Size", nats && formatBytes(nats.bytes)],
            ["Seen by this node", plural(cluster.takeovers, "takeover")],
          ]}
        />
      </Card>
    </div>
  );
}
