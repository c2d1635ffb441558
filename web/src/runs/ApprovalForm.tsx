import { Check, X } from "lucide-react";
import { type MouseEventHandler, type ReactNode, useState } from "react";
import { useAction } from "../api";
import { formatNanos } from "../format";
import { jsonText } from "../message/jsonText";
import { useClient } from "../session";
import { Facts, Json, Problem, RoleButton, toast } from "../ui";
import { onFirstClick } from "../workflows/clicks";
import type { Flow, WorkflowName } from "../workflows/graph";
import { runPath } from "./run";
import "./Runs.css";

export interface Approval extends WorkflowName {
  id: string;
  version: number;
  executionId: string;
  nodeId: string;
  context: { signal: string; payload?: unknown };
  createdAt: string;
}

type Decision = "approve" | "reject";

/** What each decision does, by the options of a WAIT_FOR_SIGNAL. */
function consequences({ onReject, onTimeout, timeoutSeconds = 3600 }: Record<string, unknown>): [string, string][] {
  const goesOn = (option: unknown): boolean => typeof option === "string" && option.toUpperCase() === "CONTINUE";
  const wait = typeof timeoutSeconds === "number" ? `for ${formatNanos(timeoutSeconds * 1e9)}` : "for too long";
  return [
    ["If approved", "The message goes on."],
    ["If rejected", goesOn(onReject) ? "The message is dropped." : "The message fails."],
    [`If left ${wait}`, goesOn(onTimeout) ? "It goes on, with the decision timeout." : "The message fails."],
  ];
}

export function ApprovalForm({ approval, flow, onAnswered }: { approval: Approval; flow?: Flow; onAnswered?: () => void }): ReactNode {
  const client = useClient();
  const [text, setText] = useState("");
  const { id, executionId, version, context } = approval;
  const answer = useAction(async (decision: Decision) => {
    const body = { decision, text, expectedVersion: version };
    await client.request("POST", runPath(executionId, `/inputs/${encodeURIComponent(id)}/answer`), { body });
    toast(decision === "approve" ? "Approved." : "Rejected.");
  });
  // A callback given to mutate is dropped with the form, so a late answer cannot close another approval's panel.
  const decide = (decision: Decision): MouseEventHandler => onFirstClick(() => answer.mutate(decision, { onSuccess: onAnswered }));
  const node = flow?.nodes.find(({ nodeId }) => nodeId === approval.nodeId);
  const busy = answer.isPending || answer.isSuccess;
  return (
    <div className="approval">
      {"payload" in context ? (
        <Json text={jsonText(context.payload)} label="Payload" />
      ) : (
        <p className="muted">Its payload is not JSON, was too large to keep, or is not for your key to read.</p>
      )}
      <div className="stack">
        {node?.type === "WAIT_FOR_SIGNAL" && node.config && <Facts facts={consequences(node.config)} />}
        <label className="field">
          Note
          <input
            value={text}
            maxLength={1000}
            placeholder="Optional. Later nodes see it as signal.data"
            onChange={({ target }) => setText(target.value)}
          />
        </label>
        <Problem error={answer.error} />
        <div className="row">
          <RoleButton needs="OPERATOR" look="primary" icon={Check} busy={busy} onClick={decide("approve")}>
            Approve
          </RoleButton>
          <RoleButton needs="OPERATOR" look="danger" icon={X} busy={busy} onClick={decide("reject")}>
            Reject
          </RoleButton>
        </div>
      </div>
    </div>
  );
}
