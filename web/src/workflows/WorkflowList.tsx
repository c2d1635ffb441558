import { Workflow } from "lucide-react";
import type { ReactNode } from "react";
import { formatCount } from "../format";
import { links } from "../links";
import { useRoute } from "../route";
import { useStatus, type WorkflowStatus } from "../status";
import { type Column, Empty, Loading, Page, Problem, Table } from "../ui";
import { faultOf } from "./answers";
import { keyOf, nameOf } from "./graph";
import { SearchBox } from "./SearchBox";
import { StateBadge } from "./StateBadge";
import "./Workflows.css";

const hrefOf = (w: WorkflowStatus): string => links.workflow(w.sessionId, w.workflowId);
const onBus = (w: WorkflowStatus, count: number): ReactNode =>
  w.state === "READY" ? <span className="muted">–</span> : formatCount(count);

export function LetterCount({ workflow: w }: { workflow: WorkflowStatus }): ReactNode {
  if (w.deadLetters === 0) return "0";
  return (
    <a className="flow-toned" data-tone="bad" href={links.dead({ session: w.sessionId, workflow: w.workflowId })}>
      {formatCount(w.deadLetters)}
    </a>
  );
}

const columns: Column<WorkflowStatus>[] = [
  {
    title: "Workflow",
    cell: (w) => (
      <a className="flow-name clip" href={hrefOf(w)}>
        {nameOf(w)}
      </a>
    ),
  },
  { title: "State", cell: (w) => <StateBadge state={w.state} /> },
  { title: "Problem", wide: true, cell: (w) => <span title={w.error}>{w.error}</span> },
  { title: "Lag", numeric: true, cell: (w) => onBus(w, w.lag) },
  { title: "Outputs", numeric: true, cell: (w) => onBus(w, w.outputs) },
  { title: "Dead letters", numeric: true, cell: (w) => <LetterCount workflow={w} /> },
  { title: "Version", numeric: true, cell: (w) => w.version },
];

// The column stays, since it takes the spare room.
const columnsWhenWell = columns.map((column) => (column.title === "Problem" ? { ...column, header: "" } : column));

const urgency = (w: WorkflowStatus): number => ["WAITING", "STOPPED"].indexOf(w.state);

export function WorkflowList(): ReactNode {
  const status = useStatus();
  const sought = useRoute().query.get("q")?.toLowerCase() ?? "";
  const all = status.data?.workflows;
  const rows = all?.filter((w) => nameOf(w).toLowerCase().includes(sought)).sort((a, b) => urgency(b) - urgency(a));
  return (
    <Page title="Workflows" actions={<SearchBox label="Find a workflow" />}>
      <Problem error={faultOf(status)} retry={status.refetch} />
      {status.isPending && <Loading />}
      {all?.length === 0 ? (
        <Empty icon={Workflow} title="No workflow has been applied" command="ordo apply examples/late-flights.yaml">
          A workflow is a graph of nodes in a YAML file. It reads the bus, or runs when it is started.
        </Empty>
      ) : (
        rows && (
          <div className="card">
            <Table
              label="Workflows"
              columns={rows.some((w) => w.error) ? columns : columnsWhenWell}
              rows={rows}
              keyOf={keyOf}
              hrefOf={hrefOf}
              empty={<Empty title="No workflow has that in its name" />}
            />
          </div>
        )
      )}
    </Page>
  );
}
