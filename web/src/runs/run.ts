import type { UseQueryResult } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { type Query, useGet } from "../api";
import type { WorkflowName } from "../workflows/graph";

export interface RunSummary extends WorkflowName {
  executionId: string;
  status: string;
  startTime: string;
  endTime?: string;
  initiator?: string;
}

export interface Task {
  nodeId: string;
  status: string;
  startTime?: string;
  endTime?: string;
  controlState?: string;
}

export interface Run extends RunSummary {
  controlState?: "PAUSED" | "RESUMED" | "DRAINING";
  definitionVersion: number;
  parentExecutionId?: string;
  restartOf?: string;
  traceId: string;
  error?: string;
  deadLetters?: number;
  tasks: Task[];
}

export function runPath(id: string, rest = ""): string {
  return `/api/executions/${encodeURIComponent(id)}${rest}`;
}

export function shortId(id: string): string {
  return id.slice(0, 8);
}

export const followEveryMs = 1500;

/** Reads a route again and again while a run goes, and once more when it has ended. */
export function useFollowed<T>(run: Run, path: string, query?: Query): UseQueryResult<T> {
  const going = run.endTime === undefined;
  const answer = useGet<T>(path, query, { everyMs: going && followEveryMs });
  const { refetch } = answer;
  const wasGoing = useRef(going);
  useEffect(() => {
    if (wasGoing.current && !going) void refetch();
    wasGoing.current = going;
  }, [going, refetch]);
  return answer;
}
