import { MailCheck, RotateCcw, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { type Query, useAction, useGet } from "../api";
import { formatCount, formatTime, plural } from "../format";
import { links } from "../links";
import { jsonText } from "../message/jsonText";
import { setQuery, useRoute } from "../route";
import { useClient } from "../session";
import { type Column, Empty, Loading, Notice, Page, Problem, RoleButton, Table, toast } from "../ui";
import { faultOf, plainly } from "../workflows/answers";
import { onFirstClick } from "../workflows/clicks";
import { Confirm } from "../workflows/Confirm";
import { nameOf } from "../workflows/graph";
import { Pager } from "../workflows/Pager";
import { workflowIn } from "../workflows/WorkflowSelect";
import { DeadFilters } from "./DeadFilters";
import { LetterPanel } from "./LetterPanel";
import { decide, type Letter, type Letters, type Verb } from "./letters";

const pageSize = 100;

/** A decision, with the letters as they were when it was made. */
interface Plan {
  verb: Verb;
  picks: Query;
  what: string;
}

export function DeadPage(): ReactNode {
  const client = useClient();
  const { query } = useRoute();
  const workflow = workflowIn(query);
  const [nodeId, run, after, openId] = ["node", "run", "after", "open"].map((name) => query.get(name) || undefined);
  const filter = { ...workflow, nodeId, executionId: run };
  const answer = useGet<Letters>("/api/bus/dead", { ...filter, after, limit: pageSize }, { everyMs: 2000 });
  const letters = answer.data?.letters ?? [];
  const open = letters.find(({ id }) => id === openId);

  // By sequence number, since a message that fails again comes back under the same id.
  const [ticks, setTicks] = useState<ReadonlySet<number>>(new Set());
  const ticked = letters.filter(({ sequenceNumber }) => ticks.has(sequenceNumber));
  const tick = (some: Letter[], on: boolean): void =>
    setTicks(new Set(letters.filter((l) => (some.includes(l) ? on : ticked.includes(l))).map((l) => l.sequenceNumber)));

  const [asking, setAsking] = useState<Plan>();
  const [shortfall, setShortfall] = useState<string>();
  const carryOut = async ({ verb, picks }: Plan): Promise<void> => {
    const { words, whole } = await decide(client, verb, picks);
    setShortfall(whole ? undefined : words);
    if (whole) toast(words);
  };
  const redrive = useAction(carryOut);
  /** With no letters given, they are for all that the filter picks, on any page. */
  const buttonsFor = (some?: Letter[], suffix = ""): ReactNode => {
    const picks = { ...filter, id: some?.map(({ id }) => id).join(","), through: answer.data?.through };
    const all = after || answer.data?.next ? "all these dead letters, on every page" : plural(letters.length, "dead letter");
    const plan = (verb: Verb): Plan => ({ verb, picks, what: some ? plural(some.length, "dead letter") : all });
    return (
      <>
        <RoleButton
          needs="OPERATOR"
          icon={RotateCcw}
          busy={redrive.isPending}
          onClick={onFirstClick(() => (some ? redrive.mutate : setAsking)(plan("redrive")))}
        >
          Redrive{suffix}
          {!some && "…"}
        </RoleButton>
        <RoleButton needs="OPERATOR" look="danger" icon={Trash2} onClick={() => setAsking(plan("drop"))}>
          Drop{suffix}…
        </RoleButton>
      </>
    );
  };

  const hrefOf = ({ id }: Letter): string =>
    links.dead({ session: workflow?.sessionId, workflow: workflow?.workflowId, node: nodeId, run, after, open: id });
  const box = (some: Letter[], label: string): ReactNode => (
    <input
      type="checkbox"
      aria-label={label}
      checked={some.every((l) => ticks.has(l.sequenceNumber))}
      onChange={({ target }) => tick(some, target.checked)}
    />
  );
  const columns: Column<Letter>[] = [
    { title: "Select", header: box(letters, "Select all on this page"), cell: (l) => box([l], `Select letter ${l.sequenceNumber}`) },
    { title: "Failed", cell: (l) => <a href={hrefOf(l)}>{formatTime(l.time)}</a> },
    {
      title: "Workflow and node",
      cell: (l) => (
        <span className="flow-name clip">
          {nameOf(l)} <span className="muted">›</span> {l.nodeId}
        </span>
      ),
    },
    { title: "Error and payload", wide: true, cell: (l) => <Gist letter={l} /> },
    { title: "Attempts", numeric: true, cell: (l) => l.attempts },
  ];
  const empty = (
    <Empty icon={MailCheck} title="No dead letters">
      {query.size > (openId ? 1 : 0) ? (
        <a href={links.dead()}>Look in all workflows</a>
      ) : (
        "A message that fails under onError: ROUTE, with no edge to take it, waits here until it is redriven or dropped."
      )}
    </Empty>
  );
  return (
    <Page
      fill
      title="Dead letters"
      actions={
        ticked.length > 0
          ? buttonsFor(ticked, ` ${formatCount(ticked.length)}`)
          : letters.length > 0 && !open && buttonsFor(undefined, " all")
      }
    >
      <div className="split">
        <div className="page-body grow">
          <div className="row flow-filters">
            <DeadFilters workflow={workflow} nodeId={nodeId} run={run} letters={letters} />
          </div>
          <Problem error={faultOf(answer)} retry={answer.refetch} />
          <Problem error={redrive.error} />
          {shortfall && <Notice tone="warn">{shortfall}</Notice>}
          {answer.isPending && <Loading />}
          {answer.data && (
            <>
              <div className="card">
                <Table
                  label="Dead letters"
                  columns={
                    open ? columns.filter(({ title }) => title !== "Attempts" && !(workflow && title === "Workflow and node")) : columns
                  }
                  rows={letters}
                  keyOf={({ id }) => id}
                  hrefOf={hrefOf}
                  isCurrent={(l) => l === open}
                  empty={empty}
                />
              </div>
              <Pager next={answer.data.next} />
            </>
          )}
        </div>
        {open && (
          <LetterPanel
            key={open.id}
            letter={open}
            buttons={buttonsFor([open])}
            onClose={() => setQuery({ open: undefined }, { replace: true })}
          />
        )}
      </div>
      {asking && <Ask plan={asking} act={() => carryOut(asking)} onClose={() => setAsking(undefined)} />}
    </Page>
  );
}

function Gist({ letter: { error, message } }: { letter: Letter }): ReactNode {
  return (
    <>
      <div className="clip" title={error}>
        {plainly(error).slice(0, 300)}
      </div>
      {message && "payload" in message && <div className="clip mono muted">{jsonText(message.payload).slice(0, 300)}</div>}
    </>
  );
}

function Ask({ plan: { verb, what }, act, onClose }: { plan: Plan; act: () => Promise<void>; onClose: () => void }): ReactNode {
  const name = verb === "drop" ? "Drop" : "Redrive";
  return (
    <Confirm title={`${name} ${what}?`} verb={name} destroys={verb === "drop"} act={act} onClose={onClose}>
      <p>
        {verb === "drop"
          ? "A dropped message cannot be redriven. A split that waits for it closes without it."
          : "Each message goes back to the node that it failed at, under the current definition. If it fails again, it comes back here."}
      </p>
    </Confirm>
  );
}
