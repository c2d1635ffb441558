import type { ReactNode } from "react";
import type { WorkflowStatus } from "../status";
import { Badge, type Tone } from "../ui";

const looks: Record<WorkflowStatus["state"], [name: string, tone: Tone, meaning: string]> = {
  RUNNING: ["Running", "good", "It reads the bus."],
  WAITING: ["Waiting", "warn", "It has stored all that it may, and reads on when it has less."],
  STOPPED: ["Stopped", "bad", "It has stopped on an error, and keeps its position."],
  READY: ["Ready", "neutral", "It runs when it is started."],
};

export function StateBadge({ state }: Pick<WorkflowStatus, "state">): ReactNode {
  const [name, tone, meaning] = looks[state];
  return (
    <Badge tone={tone} title={meaning}>
      {name}
    </Badge>
  );
}
