import type { ReactNode } from "react";
import { formatTime } from "../format";
import { links } from "../links";
import { jsonText } from "../message/jsonText";
import { RunLink } from "../runs/RunTable";
import { Facts, Json, Notice, Panel } from "../ui";
import { plainly } from "../workflows/answers";
import { useVisit } from "../workflows/focus";
import { nameOf } from "../workflows/graph";
import type { Letter } from "./letters";

export function LetterPanel({ letter, buttons, onClose }: { letter: Letter; buttons: ReactNode; onClose: () => void }): ReactNode {
  const { sessionId, workflowId, nodeId, executionId, message, causeSequenceNumber: cause } = letter;
  const landing = useVisit();
  return (
    <Panel label="Dead letter" title={`Failed at ${nodeId}`} onClose={onClose}>
      <Notice tone="bad">
        <p className="flow-error">{plainly(letter.error)}</p>
      </Notice>
      <div className="row flow-landing" ref={landing} tabIndex={-1}>
        {buttons}
        <a className="button" href={links.why(letter.sequenceNumber)}>
          Why
        </a>
      </div>
      <Facts
        facts={[
          [
            "Workflow",
            <a key="workflow" href={links.workflow(sessionId, workflowId, { node: nodeId })}>
              {nameOf(letter)}
            </a>,
          ],
          ["Run", executionId && <RunLink id={executionId} />],
          ["Caused by", cause && <a href={links.why(cause)}>message {cause}</a>],
          ["Attempts", letter.attempts],
          ["Failed", formatTime(letter.time, { millis: true })],
          ["Id", <code key="id">{letter.id}</code>],
        ]}
      />
      {message && "payload" in message && (
        <section className="field">
          <h3>Payload</h3>
          <Json text={jsonText(message.payload)} label="Payload" />
        </section>
      )}
      <details>
        <summary>The whole message</summary>
        <Json text={letter.messageText ?? jsonText(message)} label="Message" />
      </details>
    </Panel>
  );
}
