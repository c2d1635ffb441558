import type { ReactNode } from "react";
import { keyOf, nameOf, type WorkflowName } from "./graph";

/** The workflow that a page's address names, if any. */
export function workflowIn(query: URLSearchParams): WorkflowName | undefined {
  const workflowId = query.get("workflow");
  return workflowId ? { sessionId: query.get("session") || "default", workflowId } : undefined;
}

interface WorkflowSelectProps {
  choices: readonly (WorkflowName & { note?: string })[];
  chosen?: WorkflowName;
  onChoose: (workflow?: WorkflowName) => void;
}

export function WorkflowSelect({ choices, chosen, onChoose }: WorkflowSelectProps): ReactNode {
  // The chosen one may have been deleted, and still have runs and dead letters.
  const all = new Map<string, WorkflowName & { note?: string }>([...(chosen ? [chosen] : []), ...choices].map((w) => [keyOf(w), w]));
  return (
    <select aria-label="Workflow" value={chosen ? keyOf(chosen) : ""} onChange={(event) => onChoose(all.get(event.target.value))}>
      <option value="">All workflows</option>
      {[...all].map(([key, workflow]) => (
        <option key={key} value={key}>
          {nameOf(workflow)}
          {workflow.note && ` (${workflow.note})`}
        </option>
      ))}
    </select>
  );
}
