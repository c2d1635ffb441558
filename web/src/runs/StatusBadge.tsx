import type { ReactNode } from "react";
import { Badge, type Tone } from "../ui";

const looks = new Map<string, [name: string, tone: Tone]>([
  ["PENDING", ["Pending", "neutral"]],
  ["QUEUED", ["Queued", "violet"]],
  ["RUNNING", ["Running", "accent"]],
  ["PAUSED", ["Paused", "warn"]],
  ["DRAINING", ["Stopping", "warn"]],
  ["SUCCESS", ["Succeeded", "good"]],
  ["FAILURE", ["Failed", "bad"]],
  ["ERROR", ["Error", "bad"]],
  ["TIMED_OUT", ["Timed out", "bad"]],
  ["ABORTED", ["Aborted", "bad"]],
  ["STOPPED", ["Stopped", "warn"]],
  ["CANCELLED", ["Cancelled", "neutral"]],
  ["SKIPPED", ["Skipped", "neutral"]],
  ["UPSTREAM_FAILED", ["Not reached", "neutral"]],
]);

/** A run, or one of its nodes. */
interface Standing {
  status: string;
  controlState?: string;
  endTime?: string;
}

export function lookOf({ status, controlState = "", endTime }: Standing): [name: string, tone: Tone] {
  return (endTime ? undefined : looks.get(controlState)) ?? looks.get(status) ?? [status, "neutral"];
}

export function StatusBadge({ of }: { of: Standing }): ReactNode {
  const [name, tone] = lookOf(of);
  return (
    <Badge tone={tone} title={of.status}>
      {name}
    </Badge>
  );
}
