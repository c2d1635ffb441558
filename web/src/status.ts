import type { UseQueryResult } from "@tanstack/react-query";
import { useGet } from "./api";

export interface WorkflowStatus {
  sessionId: string;
  workflowId: string;
  version: number;
  state: "RUNNING" | "WAITING" | "STOPPED" | "READY";
  position: number;
  lag: number;
  outputs: number;
  unfinished: number;
  stateBytes: number;
  deadLetters: number;
  error?: string;
  stoppedAt?: number;
}

export interface Subscriber {
  name: string;
  application: string;
  filters: string[];
  lag: number;
  replaying: boolean;
  slow: boolean;
}

export interface Application {
  name: string;
  connections: number;
  publishers: number;
  leader?: string;
}

export interface ClusterNode {
  address: string;
  role: "active" | "standby";
  ready: boolean;
  sequenceNumber: number;
}

export interface Cluster {
  name: string;
  node: string;
  role: "active" | "standby";
  active?: string;
  ready: boolean;
  problem?: string;
  lag: number;
  takeovers: number;
  nodes?: ClusterNode[];
  nats?: { server?: string; leader?: string; replicas: number; current: number; bytes: number };
}

/** The answer of /api/bus/status. A relay or a standby has no journal or workflows of its own. */
export interface Status {
  version: string;
  started: string;
  bus: string;
  epoch: string;
  sequenceNumber: number;
  journal?: { sync: string; oldest: number; bytes: number; diskFull: boolean };
  index?: { lag: number; bytes: number };
  relay?: { upstream: string; ready: boolean; problem?: string; lag: number };
  cluster?: Cluster;
  cache: { topics: number; bytes: number; maxBytes?: number };
  connections: number;
  keys: boolean;
  connected: Application[];
  subscribers: Subscriber[];
  workflows: WorkflowStatus[];
  process: { heapBytes: number };
}

const everyMs = 2000;

/** The status of the process that served this page. */
export function useLocalStatus(): UseQueryResult<Status> {
  return useGet<Status>("/api/bus/status", undefined, { everyMs });
}

/** The status of the server that has the journal, also when a relay or a standby served this page. */
export function useStatus(): UseQueryResult<Status> {
  const local = useLocalStatus();
  const passedOn = local.data !== undefined && !local.data.journal;
  const origin = useGet<Status>("/api/bus/status", { origin: true }, { everyMs, enabled: passedOn });
  return passedOn ? origin : local;
}
