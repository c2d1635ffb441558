import { CircleStop, Pause, Play, RotateCcw } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useAction } from "../api";
import { links } from "../links";
import { navigate } from "../route";
import { useClient } from "../session";
import { explain, RoleButton, toast } from "../ui";
import type { Wrapped } from "../workflows/answers";
import { onFirstClick } from "../workflows/clicks";
import { Confirm } from "../workflows/Confirm";
import { type Run, runPath, shortId } from "./run";
import { StopDialog } from "./StopDialog";

export function RunActions({ run }: { run: Run }): ReactNode {
  const client = useClient();
  const [stopping, setStopping] = useState(false);
  const paused = run.controlState === "PAUSED";
  const pause = useAction(() => client.request("POST", runPath(run.executionId, paused ? "/resume" : "/pause")));
  const steerable = run.status === "RUNNING" && run.controlState !== "DRAINING";
  return (
    <>
      {!run.endTime && (
        <>
          <RoleButton
            needs="OPERATOR"
            icon={paused ? Play : Pause}
            busy={pause.isPending}
            refusal={steerable ? undefined : "A run that is queued or being stopped cannot be paused."}
            onClick={onFirstClick(() => pause.mutate(undefined, { onError: (error) => toast(explain(error), "bad") }))}
          >
            {paused ? "Resume" : "Pause"}
          </RoleButton>
          <RoleButton needs="OPERATOR" icon={CircleStop} onClick={() => setStopping(true)}>
            Stop…
          </RoleButton>
        </>
      )}
      <Restart run={run} />
      {stopping && (
        <StopDialog
          title={`Stop run ${shortId(run.executionId)}?`}
          path={runPath(run.executionId, "/stop")}
          onClose={() => setStopping(false)}
        />
      )}
    </>
  );
}

/** Restarts a run from its beginning, or from one node. */
export function Restart({ run, nodeId }: { run: Run; nodeId?: string }): ReactNode {
  const client = useClient();
  const [asking, setAsking] = useState(false);
  const restart = async (): Promise<void> => {
    const path = runPath(run.executionId, nodeId === undefined ? "/restart" : `/restart/${encodeURIComponent(nodeId)}`);
    navigate(links.run((await client.request<Wrapped<{ executionId: string }>>("POST", path)).data.executionId));
  };
  // In a URL these two are no names, and "." would restart the whole run.
  const refusal = nodeId === "." || nodeId === ".." ? "A node with this id cannot be named in a request." : undefined;
  return (
    <>
      <RoleButton needs="OPERATOR" icon={RotateCcw} refusal={refusal} onClick={() => setAsking(true)}>
        {nodeId === undefined ? "Restart…" : "Restart from here…"}
      </RoleButton>
      {asking && (
        <Confirm
          title={nodeId === undefined ? "Restart this run?" : `Restart from ${nodeId}?`}
          verb="Restart"
          destroys={!run.endTime}
          act={restart}
          onClose={() => setAsking(false)}
        >
          <p>
            {!run.endTime && "This run and its children are cancelled. "}A new run starts with the same payload, under the workflow’s
            current definition.{" "}
            {nodeId === undefined
              ? "Every node works again, also those that reach outside."
              : "The nodes before this one give their recorded outputs, and do not work again."}
          </p>
        </Confirm>
      )}
    </>
  );
}
