import type { Step } from "@ordo-bus/client";
import { formatCount, formatNanos, plural } from "../format";
import { deadLetterOf, type Gist, gistOf } from "../message/words";
import { type Branch, kindOf, type Story } from "./story";

export function gistOfStep({ message, hidden }: Step): Gist {
  if (message) return gistOf(message);
  if (hidden) return { title: "Hidden", text: "Your key may not read it", tone: "neutral" };
  return { title: "No longer retained", text: "Retention has taken it", tone: "neutral" };
}

/** Who made a step. A dead letter says so in its payload. */
export interface Maker {
  name: string;
  workflow?: { sessionId: string; workflowId: string };
  nodes?: string;
  attempts?: number;
}

export function makerOf({ message, workflow }: Step): Maker | undefined {
  const dead = deadLetterOf(message);
  if (workflow)
    return {
      name: `${workflow.workflowId} v${workflow.version}`,
      workflow,
      nodes: workflow.nodes.join(" → "),
      attempts: workflow.attempts,
    };
  if (dead) return { name: dead.workflowId, workflow: dead, attempts: dead.attempts };
  return message && { name: message.header.applicationName };
}

/** 1.4 ms · 2 attempts */
export function effortOf(tookNanos: Step["tookNanos"], attempts?: number): string {
  return [tookNanos !== undefined && formatNanos(tookNanos), attempts && plural(attempts, "attempt")].filter(Boolean).join(" · ");
}

/** 1,200 Price, 3 failed */
export function kindsIn({ steps }: Story, { children }: Branch): string {
  const counts = new Map<string, number>();
  for (const kind of children.map((child) => kindOf(steps.get(child)))) counts.set(kind, (counts.get(kind) ?? 0) + 1);
  return [...counts]
    .sort(([, a], [, b]) => b - a)
    .slice(0, 5)
    .map(([kind, count]) => `${formatCount(count)} ${kind}`)
    .join(", ");
}
