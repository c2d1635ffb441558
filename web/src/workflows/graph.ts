import type { WorkflowStatus } from "../status";

export interface WorkflowName {
  sessionId: string;
  workflowId: string;
}

export interface FlowNode {
  nodeId: string;
  type: string;
  category?: "TRIGGER" | "PROCESSOR" | "TERMINAL";
  ports?: string[];
  config?: Record<string, unknown>;
  in: number;
  out: number;
  failed: number;
  dropped: number;
  waiting: number;
  deadLetters: number;
  lastError?: { message: string; time: string; sequenceNumber?: number };
}

/** One version of a workflow, with the counts of all its work or of one run. */
export interface Flow {
  description?: string;
  since: string;
  nodes: FlowNode[];
  edges: { source: string; sourcePort: string; target: string }[];
}

export interface WorkflowFlow extends Flow {
  workflow: WorkflowStatus;
}

export const graphPath = "/api/bus/graph";

/** As the command line has it: a workflow of the default session goes by its id alone. */
export function nameOf({ sessionId, workflowId }: WorkflowName): string {
  return sessionId === "default" ? workflowId : `${sessionId}/${workflowId}`;
}

export function keyOf({ sessionId, workflowId }: WorkflowName): string {
  return JSON.stringify([sessionId, workflowId]);
}

/** A trigger is given nothing, and a terminal emits nothing. */
export function handledBy(node: FlowNode): number {
  return node.category === "TRIGGER" ? node.out : node.in;
}
