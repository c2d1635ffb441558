import { CircleStop, Play } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useGet } from "../api";
import { formatBrief, formatBytes, formatCount, formatTime } from "../format";
import { links } from "../links";
import { setQuery, useRoute } from "../route";
import type { RunSummary } from "../runs/run";
import { RunTable } from "../runs/RunTable";
import { StopDialog } from "../runs/StopDialog";
import type { WorkflowStatus } from "../status";
import { Card, Empty, Loading, Page, Problem, RoleButton, Stat, Stats } from "../ui";
import { faultOf, type Wrapped } from "./answers";
import { FlowGraph, type Mark } from "./FlowGraph";
import { type FlowNode, graphPath, nameOf, type WorkflowFlow, type WorkflowName } from "./graph";
import { Halt } from "./Halt";
import { NodePanel } from "./NodePanel";
import { useRates } from "./rates";
import { StartDialog } from "./StartDialog";
import { StateBadge } from "./StateBadge";
import { LetterCount } from "./WorkflowList";

export function WorkflowPage({ name }: { name: WorkflowName }): ReactNode {
  const answer = useGet<WorkflowFlow>(graphPath, { ...name }, { everyMs: 1000 });
  const flow = answer.data;
  const rates = useRates(flow, answer.dataUpdatedAt);
  const selected = useRoute().query.get("node") ?? undefined;
  const node = flow?.nodes.find(({ nodeId }) => nodeId === selected);
  const readsBus = flow?.nodes.some(({ type }) => type === "BUS_TRIGGER");
  const rateAt = ({ nodeId }: FlowNode): string | undefined => {
    const rate = rates.get(nodeId);
    return rate ? `${formatBrief(rate)}/s` : undefined;
  };
  return (
    <Page
      fill
      title={nameOf(name)}
      parent={{ title: "Workflows", href: links.workflows() }}
      beside={
        flow && (
          <>
            <StateBadge state={flow.workflow.state} />
            <span className="muted">version {flow.workflow.version}</span>
          </>
        )
      }
      actions={readsBus === false && <StartAndStop name={name} />}
    >
      <div className="split">
        <div className="page-body grow">
          <Problem error={faultOf(answer)} retry={answer.refetch} />
          {answer.isPending && <Loading />}
          {flow && (
            <>
              {flow.description && <p className="muted">{flow.description}</p>}
              <Halt workflow={flow.workflow} />
              {readsBus && <BusStats workflow={flow.workflow} />}
              <div className="card flow-frame">
                <FlowGraph
                  flow={flow}
                  markOf={(node) => ({ note: rateAt(node), alert: alertAt(node, flow.workflow) })}
                  selected={selected}
                  onSelect={(node) => setQuery({ node }, { replace: true })}
                >
                  Messages in and out{readsBus ? "" : ", over all runs of this version,"} since {formatTime(flow.since)}
                </FlowGraph>
              </div>
              {!readsBus && <RecentRuns name={name} />}
            </>
          )}
        </div>
        {node && (
          <NodePanel node={node} letters={{ session: name.sessionId, workflow: name.workflowId }} facts={[["Rate", rateAt(node)]]}>
            {node.type === "WAIT_FOR_SIGNAL" && node.waiting > 0 && (
              <a href={links.approvals({ session: name.sessionId, workflow: name.workflowId })}>Answer its approvals</a>
            )}
          </NodePanel>
        )}
      </div>
    </Page>
  );
}

function alertAt(node: FlowNode, { state, lag, stoppedAt }: WorkflowStatus): Mark["alert"] {
  if (state === "STOPPED" && stoppedAt !== undefined && node.lastError?.sequenceNumber === stoppedAt) return ["stopped here", "bad"];
  // A busy workflow is always a commit behind, which is no cause for colour.
  if (node.type === "BUS_TRIGGER" && lag > 0) return [`${formatBrief(lag)} behind`, state === "RUNNING" ? "neutral" : "warn"];
  return undefined;
}

function BusStats({ workflow }: { workflow: WorkflowStatus }): ReactNode {
  return (
    <Stats>
      <Stat label="Lag" value={formatCount(workflow.lag)} note={`at message ${workflow.position}`} />
      <Stat label="Outputs" value={formatCount(workflow.outputs)} note="published in all" />
      <Stat label="Unfinished" value={formatCount(workflow.unfinished)} note={`${formatBytes(workflow.stateBytes)} of state`} />
      <Stat label="Dead letters" value={<LetterCount workflow={workflow} />} />
    </Stats>
  );
}

function StartAndStop({ name }: { name: WorkflowName }): ReactNode {
  const [open, setOpen] = useState<"start" | "stop">();
  const close = (): void => setOpen(undefined);
  const going = useGet<Wrapped<RunSummary[]>>("/api/executions", { ...name, status: "QUEUED,RUNNING", limit: 1 }, { everyMs: 2000 });
  const path = `/api/workflow/${encodeURIComponent(name.sessionId)}/${encodeURIComponent(name.workflowId)}/stop`;
  return (
    <>
      <RoleButton
        needs="OPERATOR"
        icon={CircleStop}
        refusal={going.data?.data.length === 0 ? "None of its runs is going." : undefined}
        onClick={() => setOpen("stop")}
      >
        Stop all runs…
      </RoleButton>
      <RoleButton needs="OPERATOR" look="primary" icon={Play} onClick={() => setOpen("start")}>
        Start…
      </RoleButton>
      {open === "start" && <StartDialog workflow={name} onClose={close} />}
      {open === "stop" && <StopDialog title={`Stop all runs of ${nameOf(name)}?`} path={path} onClose={close} />}
    </>
  );
}

function RecentRuns({ name }: { name: WorkflowName }): ReactNode {
  const runs = useGet<Wrapped<RunSummary[]>>("/api/executions", { ...name, limit: 8 }, { everyMs: 2000 });
  return (
    <Card title="Recent runs" flush actions={<a href={links.runs({ session: name.sessionId, workflow: name.workflowId })}>All runs</a>}>
      <Problem error={faultOf(runs)} retry={runs.refetch} />
      {runs.data && (
        <RunTable runs={runs.data.data} ofOneWorkflow empty={<Empty title="It has no runs yet">Start one with the button above.</Empty>} />
      )}
    </Card>
  );
}
