import { ListChecks } from "lucide-react";
import type { ReactNode } from "react";
import { useGet } from "../api";
import { links } from "../links";
import { setQuery, useRoute } from "../route";
import { useStatus } from "../status";
import { Empty, Loading, Page, Problem } from "../ui";
import { faultOf, type Wrapped } from "../workflows/answers";
import { Pager } from "../workflows/Pager";
import { SearchBox } from "../workflows/SearchBox";
import { workflowIn, WorkflowSelect } from "../workflows/WorkflowSelect";
import type { RunSummary } from "./run";
import { RunTable } from "./RunTable";

const pageSize = 50;

const outcomes = new Map([
  ["going", { name: "Going", statuses: "QUEUED,RUNNING" }],
  ["queued", { name: "Queued", statuses: "QUEUED" }],
  ["succeeded", { name: "Succeeded", statuses: "SUCCESS" }],
  ["failed", { name: "Failed, timed out or aborted", statuses: "FAILURE,ERROR,TIMED_OUT,ABORTED" }],
  ["stopped", { name: "Stopped or cancelled", statuses: "STOPPED,CANCELLED" }],
]);

export function RunsPage(): ReactNode {
  const { query } = useRoute();
  const workflow = workflowIn(query);
  const outcome = query.get("status") ?? "";
  const picks = {
    ...workflow,
    status: outcomes.get(outcome)?.statuses,
    text: query.get("q") ?? undefined,
    cursor: query.get("after") ?? undefined,
  };
  // One more than is shown tells whether there is another page.
  const answer = useGet<Wrapped<RunSummary[]>>("/api/executions", { ...picks, limit: pageSize + 1 }, { everyMs: 2000, keepPrevious: true });
  const runs = answer.data?.data;
  const startable = useStatus().data?.workflows.filter(({ state }) => state === "READY") ?? [];
  const empty = Object.values(picks).some(Boolean) ? (
    <Empty title="No run fits">
      <a href={links.runs()}>Show all runs</a>
    </Empty>
  ) : (
    <Empty icon={ListChecks} title="Nothing has run yet">
      A workflow that does not read the bus runs when it is started: from <a href={links.workflows()}>its page</a>, by a webhook or on a
      schedule.
    </Empty>
  );
  return (
    <Page title="Runs">
      <div className="row flow-filters">
        <WorkflowSelect
          choices={startable}
          chosen={workflow}
          onChoose={(w) => setQuery({ session: w?.sessionId, workflow: w?.workflowId, after: undefined })}
        />
        <select aria-label="Status" value={outcome} onChange={({ target }) => setQuery({ status: target.value, after: undefined })}>
          <option value="">Any status</option>
          {[...outcomes].map(([value, { name }]) => (
            <option key={value} value={value}>
              {name}
            </option>
          ))}
        </select>
        <SearchBox label="Find an id or a name" />
      </div>
      <Problem error={faultOf(answer)} retry={answer.refetch} />
      {answer.isPending && <Loading />}
      {runs && (
        <>
          <div className="card">
            <RunTable runs={runs.slice(0, pageSize)} empty={empty} />
          </div>
          <Pager next={runs.length > pageSize ? runs[pageSize - 1]?.executionId : undefined} />
        </>
      )}
    </Page>
  );
}
