import { SkipForward } from "lucide-react";
import { type ReactNode, useState } from "react";
import { links } from "../links";
import { useClient } from "../session";
import type { WorkflowStatus } from "../status";
import { Notice, RoleButton, sentence, toast } from "../ui";
import { Choices, Confirm } from "./Confirm";
import { nameOf } from "./graph";

/** Why a workflow does not read on, and the way past it. */
export function Halt({ workflow }: { workflow: WorkflowStatus }): ReactNode {
  // As it was when the dialog opened, so that a later stop is not skipped unseen.
  const [skipping, setSkipping] = useState<WorkflowStatus>();
  const { state, error = "", stoppedAt } = workflow;
  const skip = (
    <RoleButton needs="OPERATOR" small icon={SkipForward} onClick={() => setSkipping(workflow)}>
      Skip…
    </RoleButton>
  );
  return (
    <>
      {state === "WAITING" && <Notice tone="warn">{sentence(error)}</Notice>}
      {state === "STOPPED" && (
        <Notice tone="bad" action={skip}>
          <p>
            <strong>
              It has stopped
              {stoppedAt !== undefined && (
                <>
                  {" "}
                  at <a href={links.why(stoppedAt)}>message {stoppedAt}</a>
                </>
              )}
              .
            </strong>{" "}
            Apply a mended file to have it try again, or skip what stopped it.
          </p>
          <p className="flow-error">{error}</p>
        </Notice>
      )}
      {skipping && <SkipDialog workflow={skipping} onClose={() => setSkipping(undefined)} />}
    </>
  );
}

const fates = [
  [false, "Keep it as a dead letter", "It can be redriven once the cause is mended."],
  [true, "Drop it", "The workflow never sees it again."],
] as const;

function SkipDialog({ workflow, onClose }: { workflow: WorkflowStatus; onClose: () => void }): ReactNode {
  const client = useClient();
  const [drop, setDrop] = useState(false);
  const { sessionId, workflowId, stoppedAt } = workflow;
  const skip = async (): Promise<void> => {
    await client.request("POST", "/api/bus/skip", { query: { sessionId, workflowId, sequenceNumber: stoppedAt, drop } });
    toast(`${nameOf(workflow)} goes on.`);
  };
  return (
    <Confirm
      title={stoppedAt === undefined ? "Skip what stopped it?" : `Skip message ${stoppedAt}?`}
      verb="Skip"
      destroys={drop || stoppedAt === undefined}
      act={skip}
      onClose={onClose}
    >
      {stoppedAt === undefined ? (
        <p>No one message is at fault. The workflow gives up what it could not read or finish, and goes on.</p>
      ) : (
        <>
          <p>The message is tried once more, and the workflow then goes on. If it fails again:</p>
          <Choices label="If it fails again" choices={fates} chosen={drop} onChoose={setDrop} />
        </>
      )}
    </Confirm>
  );
}
