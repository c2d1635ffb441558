import type { ReactNode } from "react";
import { formatTime } from "../format";
import { links } from "../links";
import { type Column, Table } from "../ui";
import { nameOf } from "../workflows/graph";
import { Duration } from "./Duration";
import { type RunSummary, shortId } from "./run";
import { StatusBadge } from "./StatusBadge";

export function RunLink({ id }: { id: string }): ReactNode {
  return (
    <a className="mono" href={links.run(id)} title={id}>
      {shortId(id)}
    </a>
  );
}

const columns: Column<RunSummary>[] = [
  { title: "Run", cell: (run) => <RunLink id={run.executionId} /> },
  { title: "Status", cell: (run) => <StatusBadge of={run} /> },
  { title: "Workflow", cell: (run) => <span className="flow-name clip">{nameOf(run)}</span> },
  { title: "Started by", wide: true, cell: (run) => <span className="muted">{run.initiator}</span> },
  { title: "Started", numeric: true, cell: (run) => formatTime(run.startTime) },
  { title: "Duration", numeric: true, cell: (run) => <Duration of={run} /> },
];

export function RunTable({ runs, ofOneWorkflow, empty }: { runs: RunSummary[]; ofOneWorkflow?: boolean; empty: ReactNode }): ReactNode {
  return (
    <Table
      label="Runs"
      columns={columns.filter(({ title }) => !ofOneWorkflow || title !== "Workflow")}
      rows={runs}
      keyOf={(run) => run.executionId}
      hrefOf={(run) => links.run(run.executionId)}
      empty={empty}
    />
  );
}
