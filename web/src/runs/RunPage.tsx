import { type ReactNode, useState } from "react";
import { useGet } from "../api";
import { formatTime, plural } from "../format";
import { links } from "../links";
import { setQuery, useRoute } from "../route";
import { Card, CopyButton, Facts, Loading, Notice, Page, Problem } from "../ui";
import { faultOf, type Wrapped } from "../workflows/answers";
import { FlowGraph, type Mark } from "../workflows/FlowGraph";
import { type Flow, type FlowNode, nameOf } from "../workflows/graph";
import { NodePanel } from "../workflows/NodePanel";
import { type Approval, ApprovalForm } from "./ApprovalForm";
import { Duration } from "./Duration";
import { followEveryMs, type Run, runPath, shortId, useFollowed } from "./run";
import { Restart, RunActions } from "./RunActions";
import { Log, Results } from "./RunOutput";
import { RunLink } from "./RunTable";
import { lookOf, StatusBadge } from "./StatusBadge";
import "./Runs.css";

export function RunPage({ id }: { id: string }): ReactNode {
  const [settled, setSettled] = useState(false);
  const answer = useGet<Wrapped<Run>>(runPath(id), undefined, { everyMs: !settled && followEveryMs });
  const run = answer.data?.data;
  if (run?.endTime && !settled) setSettled(true);
  const fault = faultOf(answer);
  return (
    <Page
      fill={run !== undefined}
      title={run ? `${nameOf(run)} ${shortId(id)}` : shortId(id)}
      parent={{ title: "Runs", href: links.runs() }}
      beside={run && <StatusBadge of={run} />}
      actions={run && <RunActions run={run} />}
    >
      {run ? <RunBody run={run} fault={fault} /> : fault ? <Problem error={fault} retry={answer.refetch} /> : <Loading />}
    </Page>
  );
}

function RunBody({ run, fault }: { run: Run; fault: Error | null }): ReactNode {
  const graph = useFollowed<Wrapped<Flow>>(run, runPath(run.executionId, "/graph"));
  const flow = graph.data?.data;
  const selected = useRoute().query.get("node") ?? undefined;
  const node = flow?.nodes.find(({ nodeId }) => nodeId === selected);
  const tasks = new Map(run.tasks.map((task) => [task.nodeId, task]));
  const task = node && tasks.get(node.nodeId);
  const letters = { session: run.sessionId, workflow: run.workflowId, run: run.executionId };
  const lettersLeft = flow?.nodes.reduce((sum, { deadLetters }) => sum + deadLetters, 0) ?? 0;
  const markOf = ({ nodeId, waiting }: FlowNode): Mark => {
    const standing = tasks.get(nodeId) ?? { status: "PENDING" };
    const [note, tone] = lookOf(standing);
    return { note, tone: tone === "accent" && waiting > 0 ? "violet" : tone, idle: tone === "neutral" };
  };
  return (
    <div className="split">
      <div className="page-body grow">
        <Problem error={fault ?? faultOf(graph)} />
        {run.error && lookOf(run)[1] === "bad" && (
          <Notice tone="bad">
            <p className="flow-error">{run.error}</p>
          </Notice>
        )}
        {lettersLeft > 0 && (
          <Notice tone="warn">
            <p>
              This run has <a href={links.dead(letters)}>{plural(lettersLeft, "dead letter")}</a> to redrive or drop.
            </p>
          </Notice>
        )}
        {flow && (
          <div className="card run-frame">
            <FlowGraph flow={flow} markOf={markOf} selected={selected} onSelect={(node) => setQuery({ node }, { replace: true })}>
              {flow.edges.length === 0 && "This version’s edges and options have left the journal."}
            </FlowGraph>
          </div>
        )}
        {flow && !run.endTime && <OpenApprovals run={run} flow={flow} />}
        <div className="run-columns">
          <Results run={run} />
          <About run={run} />
        </div>
        <Log run={run} nodeId={node?.nodeId} />
      </div>
      {node && task && (
        <NodePanel
          node={node}
          letters={letters}
          facts={[
            ["Status", <StatusBadge key="status" of={task} />],
            ["Duration", <Duration key="duration" of={task} />],
          ]}
        >
          {node.category !== "TRIGGER" && (
            <div>
              <Restart run={run} nodeId={node.nodeId} />
            </div>
          )}
        </NodePanel>
      )}
    </div>
  );
}

function About({ run }: { run: Run }): ReactNode {
  const { executionId, parentExecutionId, restartOf } = run;
  // A bus workflow's children have a parent's id too, but no run has it.
  const parent = useGet(runPath(parentExecutionId ?? ""), undefined, { enabled: parentExecutionId !== undefined });
  return (
    <Card title="About" actions={<CopyButton text={executionId} label="Copy the run’s id" />}>
      <Facts
        facts={[
          ["Id", <code key="id">{executionId}</code>],
          [
            "Workflow",
            <p key="workflow">
              <a href={links.workflow(run.sessionId, run.workflowId)}>{nameOf(run)}</a>, version {run.definitionVersion}
            </p>,
          ],
          ["Started", `${formatTime(run.startTime, { millis: true })}${run.initiator ? ` by ${run.initiator}` : ""}`],
          ["Duration", <Duration key="duration" of={run} />],
          [
            "Parent",
            parentExecutionId &&
              (parent.isError ? "A bus workflow, or a run that has left the history" : <RunLink id={parentExecutionId} />),
          ],
          ["Restart of", restartOf && <RunLink id={restartOf} />],
          [
            "Trace",
            <a key="trace" className="mono" href={links.trace(run.traceId)}>
              {run.traceId}
            </a>,
          ],
          ["Dead letters made", run.deadLetters],
        ]}
      />
    </Card>
  );
}

const [approvalsInPlace, mostRead] = [3, 20];

function OpenApprovals({ run, flow }: { run: Run; flow: Flow }): ReactNode {
  const { executionId, sessionId } = run;
  const waits = flow.nodes.some(({ waiting }) => waiting > 0);
  const answer = useGet<Wrapped<Approval[]>>(
    "/api/inputs",
    { sessionId, executionId, limit: mostRead + 1 },
    { everyMs: followEveryMs, enabled: waits },
  );
  const open = waits ? (answer.data?.data ?? []) : [];
  // The newest come first. The oldest are shown, so that a new one never takes the place of one that is being read.
  const shown = open.length > mostRead ? [] : open.toReversed().slice(0, approvalsInPlace);
  return (
    <>
      <Problem error={faultOf(answer)} retry={answer.refetch} />
      {shown.map((approval) => (
        <Card
          key={approval.id}
          title={`Waiting for ${approval.context.signal}`}
          actions={
            <span className="muted">
              at {approval.nodeId}, since {formatTime(approval.createdAt)}
            </span>
          }
        >
          <ApprovalForm approval={approval} flow={flow} />
        </Card>
      ))}
      {open.length > shown.length && <a href={links.approvals({ run: executionId })}>All open approvals of this run</a>}
    </>
  );
}
