import type { Step } from "@ordo-bus/client";
import { Crosshair, MailWarning, Table2 } from "lucide-react";
import type { ReactNode } from "react";
import { formatNanos } from "../format";
import { links } from "../links";
import { MessageDetails, Section, WhyLinks } from "../message/MessageDetails";
import { brief, deadLetterOf, editOf, typeOf } from "../message/words";
import { CopyButton, Facts, Notice, Panel } from "../ui";
import type { Link, Story } from "./story";
import { gistOfStep, makerOf } from "./words";

interface StepPanelProps {
  story: Story;
  step: Step;
  /** Where the picture about this step is. */
  centred: string;
  onClose: () => void;
}

export function StepPanel({ story, step, centred, onClose }: StepPanelProps): ReactNode {
  const { sequenceNumber, message } = step;
  const [dead, edit, gist] = [deadLetterOf(message), editOf(message), gistOfStep(step)];
  const topic = edit?.topic ?? (message?.topic.startsWith("ordo.") ? undefined : message?.topic);
  const title = (
    <>
      <span className="muted">{sequenceNumber}</span> <bdi>{gist.title}</bdi>
    </>
  );
  return (
    <Panel label="Step" title={title} actions={message && <CopyButton text={message.topic} label="Copy the topic" />} onClose={onClose}>
      <div className="row message-bar">
        {sequenceNumber !== story.centre && !step.hidden && (
          <a className="button primary" href={centred}>
            <Crosshair />
            Centre on this
          </a>
        )}
        {topic !== undefined && !step.trimmed && (
          <a className="button" href={links.data({ filter: typeOf(topic), asOf: sequenceNumber, topic })}>
            <Table2 />
            Grid as of this
          </a>
        )}
        {dead && (
          <a className="button" href={links.dead({ session: dead.sessionId, workflow: dead.workflowId })}>
            <MailWarning />
            Dead letters
          </a>
        )}
      </div>
      {dead && <Notice tone="bad">{brief(dead.error, 2000)}</Notice>}
      {edit?.refusal && <Notice tone="bad">The edit was refused: {brief(edit.refusal.cause, 2000)}</Notice>}
      {caveatsOf(step).map((caveat) => (
        <Notice key={caveat} tone="neutral">
          {caveat}
        </Notice>
      ))}
      {message && <Making step={step} sources={story.sources.get(sequenceNumber)} />}
      {message && <MessageDetails message={message} reread />}
    </Panel>
  );
}

function caveatsOf({ hidden, trimmed, causeTrimmed, message }: Step): string[] {
  return [
    hidden && "Your key may not read this message. Sign in with one that may subscribe to its topic.",
    trimmed && !message && "Retention has taken this message from the journal, so what led to it cannot be followed.",
    trimmed && message && "This message is older than the journal. It is kept because it was still its topic's value.",
    causeTrimmed && "Retention has taken its cause from the journal.",
    message?.header.voided && "This is a void: the topic left the cache here.",
  ].filter((caveat) => typeof caveat === "string");
}

function Making({ step, sources }: { step: Step; sources?: Map<number, Link> }): ReactNode {
  const { workflow, tookNanos, message } = step;
  const maker = makerOf(step);
  const named = (link: Link): ReactNode => {
    const numbers = [...(sources ?? [])].filter(([, its]) => its === link).map(([number]) => number);
    return numbers.length > 0 ? <WhyLinks numbers={numbers} /> : undefined;
  };
  const by = maker?.workflow;
  return (
    <Section title="How it was made">
      <Facts
        facts={[
          ["Application", by ? undefined : message?.header.applicationName],
          ["Workflow", by && <a href={links.workflow(by.sessionId, by.workflowId)}>{`${by.sessionId}/${by.workflowId}`}</a>],
          ["Version", workflow?.version],
          ["Nodes", maker?.nodes],
          ["Attempts", maker?.attempts],
          ["Run", workflow?.executionId ? <a href={links.run(workflow.executionId)}>{workflow.executionId}</a> : undefined],
          ["Cause", named("cause") ?? <span className="muted">None was given</span>],
          ["Time since its cause", tookNanos === undefined ? undefined : formatNanos(tookNanos)],
          ["Looked up", named("lookup")],
          ["Other inputs", named("input")],
        ]}
      />
    </Section>
  );
}
