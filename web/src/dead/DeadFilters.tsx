import type { ReactNode } from "react";
import { useGet } from "../api";
import { formatCount } from "../format";
import { setQuery } from "../route";
import { RunLink } from "../runs/RunTable";
import { useStatus } from "../status";
import { type Flow, graphPath, type WorkflowName } from "../workflows/graph";
import { WorkflowSelect } from "../workflows/WorkflowSelect";
import type { Letter } from "./letters";

interface DeadFiltersProps {
  workflow?: WorkflowName;
  nodeId?: string;
  run?: string;
  /** They name the workflows and nodes that have been removed since. */
  letters: Letter[];
}

const afresh = { node: undefined, run: undefined, after: undefined, open: undefined };

export function DeadFilters({ workflow, nodeId, run, letters }: DeadFiltersProps): ReactNode {
  const counted = (useStatus().data?.workflows ?? [])
    .filter((w) => w.deadLetters > 0)
    .map((w) => ({ ...w, note: formatCount(w.deadLetters) }));
  const flow = useGet<Flow>(graphPath, { ...workflow }, { enabled: workflow !== undefined, everyMs: 5000 }).data;
  const nodes = new Map([
    ...[nodeId, ...letters.map((letter) => letter.nodeId)].flatMap((id) => (id ? [[id, id] as const] : [])),
    ...(flow?.nodes ?? [])
      .filter((n) => n.deadLetters > 0 && !run)
      .map((n) => [n.nodeId, `${n.nodeId} (${formatCount(n.deadLetters)})`] as const),
  ]);
  return (
    <>
      <WorkflowSelect
        choices={[...letters, ...counted]}
        chosen={workflow}
        onChoose={(w) => setQuery({ ...afresh, session: w?.sessionId, workflow: w?.workflowId })}
      />
      {(workflow ?? nodeId) && (
        <select aria-label="Node" value={nodeId ?? ""} onChange={({ target }) => setQuery({ ...afresh, run, node: target.value })}>
          <option value="">All nodes</option>
          {[...nodes].map(([id, name]) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </select>
      )}
      {run && (
        <span>
          of run <RunLink id={run} />
        </span>
      )}
    </>
  );
}
