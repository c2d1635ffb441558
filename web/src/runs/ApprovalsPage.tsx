import { CircleCheckBig } from "lucide-react";
import type { ReactNode } from "react";
import { useGet } from "../api";
import { formatTime } from "../format";
import { links } from "../links";
import { jsonText } from "../message/jsonText";
import { setQuery, useRoute } from "../route";
import { useStatus } from "../status";
import { type Column, Empty, Facts, Loading, Notice, Page, Panel, Problem, Table } from "../ui";
import { faultOf, type Wrapped } from "../workflows/answers";
import { useVisit } from "../workflows/focus";
import { type Flow, graphPath, keyOf, nameOf } from "../workflows/graph";
import { Pager } from "../workflows/Pager";
import { workflowIn, WorkflowSelect } from "../workflows/WorkflowSelect";
import { type Approval, ApprovalForm } from "./ApprovalForm";
import { runPath } from "./run";
import { RunLink } from "./RunTable";

const pageSize = 50;
const close = (): void => setQuery({ open: undefined }, { replace: true });

export function ApprovalsPage(): ReactNode {
  const { query } = useRoute();
  const workflow = workflowIn(query);
  const [run, after, openId] = ["run", "after", "open"].map((name) => query.get(name) ?? undefined);
  const picks = { ...workflow, executionId: run, cursor: after, limit: pageSize + 1 };
  const answer = useGet<Wrapped<Approval[]>>("/api/inputs", picks, { everyMs: 2000, keepPrevious: true });
  const all = answer.data?.data;
  const open = all?.find(({ id }) => id === openId);
  const workflows = useStatus().data?.workflows;
  const hrefOf = ({ id }: Approval): string =>
    links.approvals({ session: workflow?.sessionId, workflow: workflow?.workflowId, run, after, open: id });
  const columns: Column<Approval>[] = [
    {
      title: "Signal",
      cell: (a) => (
        <a className="flow-name clip" href={hrefOf(a)}>
          {a.context.signal}
        </a>
      ),
    },
    { title: "Workflow", cell: (a) => <span className="flow-name clip">{nameOf(a)}</span> },
    {
      title: "Payload",
      wide: true,
      cell: ({ context }) => "payload" in context && <code className="muted">{jsonText(context.payload).slice(0, 300)}</code>,
    },
    { title: "Since", numeric: true, cell: (a) => formatTime(a.createdAt) },
    {
      title: "Answer",
      cell: (a) => (
        <a className="button small" href={hrefOf(a)}>
          Answer…
        </a>
      ),
    },
  ];
  const empty = (
    <Empty icon={CircleCheckBig} title="Nothing waits for an answer">
      {workflow || run ? (
        <a href={links.approvals()}>Look in all workflows</a>
      ) : (
        "A message that reaches a WAIT_FOR_SIGNAL node shows here until someone approves or rejects it."
      )}
    </Empty>
  );
  return (
    <Page fill title="Approvals">
      <div className="split">
        <div className="page-body grow">
          <div className="row flow-filters">
            <WorkflowSelect
              choices={workflows ?? []}
              chosen={workflow}
              onChoose={(w) =>
                setQuery({ session: w?.sessionId, workflow: w?.workflowId, run: undefined, after: undefined, open: undefined })
              }
            />
            {run && (
              <span>
                of run <RunLink id={run} />
              </span>
            )}
          </div>
          <Problem error={faultOf(answer)} retry={answer.refetch} />
          {answer.isPending && <Loading />}
          {all && (
            <>
              {openId && !open && <Notice>That approval is no longer on this page. It may have been answered, or have timed out.</Notice>}
              <div className="card">
                <Table
                  label="Open approvals"
                  columns={columns}
                  rows={all.slice(0, pageSize)}
                  keyOf={({ id }) => id}
                  hrefOf={hrefOf}
                  isCurrent={(a) => a === open}
                  empty={empty}
                />
              </div>
              <Pager next={all.length > pageSize ? all[pageSize - 1]?.id : undefined} />
            </>
          )}
        </div>
        {open && workflows && (
          <ApprovalPanel key={open.id} approval={open} onBus={workflows.some((w) => keyOf(w) === keyOf(open) && w.state !== "READY")} />
        )}
      </div>
    </Page>
  );
}

function ApprovalPanel({ approval, onBus }: { approval: Approval; onBus: boolean }): ReactNode {
  const { sessionId, workflowId, executionId, nodeId } = approval;
  const landing = useVisit();
  const ofWorkflow = useGet<Flow>(graphPath, { sessionId, workflowId }, { enabled: onBus });
  const ofRun = useGet<Wrapped<Flow>>(runPath(executionId, "/graph"), undefined, { enabled: !onBus });
  return (
    <Panel label="Approval" title={`Waiting for ${approval.context.signal}`} onClose={close}>
      <Facts
        facts={[
          [
            "Workflow",
            <a key="workflow" href={links.workflow(sessionId, workflowId, { node: nodeId })}>
              {nameOf(approval)}
            </a>,
          ],
          ["Node", nodeId],
          ["Run", onBus ? undefined : <RunLink id={executionId} />],
          ["Since", formatTime(approval.createdAt)],
        ]}
      />
      <div className="flow-landing" ref={landing} tabIndex={-1}>
        <ApprovalForm approval={approval} flow={onBus ? ofWorkflow.data : ofRun.data?.data} onAnswered={close} />
      </div>
    </Panel>
  );
}
