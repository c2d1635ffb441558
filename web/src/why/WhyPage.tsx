import type { Step } from "@ordo-bus/client";
import { RefreshCw, SearchX } from "lucide-react";
import { type ReactNode, useMemo } from "react";
import { formatCount, plural } from "../format";
import { links } from "../links";
import { brief } from "../message/words";
import { setQuery, useRoute } from "../route";
import { Button, Empty, Loading, Page, Problem } from "../ui";
import { Ask, sequenceNumberIn } from "./Ask";
import { Start } from "./Start";
import { storyOf } from "./story";
import { StoryView } from "./StoryView";
import { type Answer, useSteps } from "./useSteps";
import "./Why.css";

const parent = { title: "Why", href: links.why() };

export function WhyPage({ sequence }: { sequence?: string }): ReactNode {
  const { query } = useRoute();
  const trace = query.get("trace");
  if (sequence === undefined) return trace ? <TracePage key={trace} id={trace} /> : <Start />;
  const number = sequenceNumberIn(sequence);
  if (number) return <MessagePage key={number} sequence={number} causesOnly={query.get("causesOnly") === "true"} />;
  return (
    <Page title="No such message" parent={parent} actions={<Ask />}>
      <Empty icon={SearchX} title={`“${brief(sequence)}” is not a sequence number`}>
        Give a whole number from 1 up, or a trace id, in the field above.
      </Empty>
    </Page>
  );
}

function MessagePage({ sequence, causesOnly }: { sequence: number; causesOnly: boolean }): ReactNode {
  const causes = useSteps({ kind: "why", sequence, causesOnly });
  const effects = useSteps({ kind: "effects", sequence, causesOnly });
  const story = useMemo(() => storyOf(sequence, causes.steps, effects.steps), [sequence, causes.steps, effects.steps]);
  const refresh = (): void => [causes, effects].forEach((answer) => answer.refresh());
  const tally = ({ steps, partial }: Answer, where: string): string[] =>
    steps.length > 0 ? [`${formatCount(steps.length - 1)}${partial ? "+" : ""} ${where}`] : [];
  const actions = (
    <>
      <label className="row" title="Do not follow lookups and other inputs">
        <input
          type="checkbox"
          checked={causesOnly}
          onChange={({ target }) => setQuery({ causesOnly: target.checked ? "true" : undefined }, { replace: true })}
        />
        Causes only
      </label>
      <Ask />
      <Button icon={RefreshCw} label="Refresh" busy={causes.fetching || effects.fetching} onClick={refresh} />
    </>
  );
  const beside = <span className="muted">{[...tally(causes, "led to it"), ...tally(effects, "followed")].join(" · ")}</span>;
  const problem = <Problem error={causes.error ?? effects.error} retry={refresh} />;
  const pending = causes.pending || effects.pending;
  const drawn = !pending && story.steps.size > 0;
  return (
    <Page title={`Message ${sequence}`} parent={parent} beside={beside} actions={actions} fill={drawn}>
      {drawn ? (
        <StoryView story={story} answers={{ causes, effects }}>
          {problem}
        </StoryView>
      ) : pending ? (
        <Loading />
      ) : (
        problem
      )}
    </Page>
  );
}

/** Puts the message that started a trace, which has no trace id itself, at the head of its steps. */
function withStarter(steps: readonly Step[], starter?: Step): readonly Step[] {
  if (!starter) return steps;
  const { sequenceNumber: via } = starter;
  const followers = steps.map((step): Step => (step.message?.header.causeSequenceNumber === via ? { ...step, via, link: "cause" } : step));
  return [{ ...starter, via: undefined, link: undefined }, ...followers];
}

function TracePage({ id }: { id: string }): ReactNode {
  const trace = useSteps({ kind: "trace", id });
  const first = trace.steps[0]?.message?.header;
  const before = useSteps(first?.causeSequenceNumber ? { kind: "why", sequence: first.sequenceNumber, causesOnly: true } : undefined, 1);
  const starter = before.steps[1];
  const story = useMemo(() => storyOf(0, [], withStarter(trace.steps, starter)), [trace.steps, starter]);
  const actions = (
    <>
      <Ask />
      <Button icon={RefreshCw} label="Refresh" busy={trace.fetching} onClick={trace.refresh} />
    </>
  );
  const count = `${trace.partial ? "Over " : ""}${plural(trace.steps.length, "message")}${starter ? ", and what started it" : ""}`;
  const problem = <Problem error={trace.error ?? before.error} retry={trace.error ? trace.refresh : before.refresh} />;
  const pending = trace.pending || before.pending;
  const drawn = !pending && story.steps.size > 0;
  return (
    <Page
      title={`Trace ${brief(id)}`}
      parent={parent}
      beside={drawn && <span className="muted">{count}</span>}
      actions={actions}
      fill={drawn}
    >
      {drawn ? (
        <StoryView story={story} answers={{ effects: trace }}>
          {problem}
        </StoryView>
      ) : pending ? (
        <Loading />
      ) : trace.error ? (
        problem
      ) : (
        <Empty icon={SearchX} title="No message has this trace id">
          Check the id. Its messages may also have left the journal, or be ones that your key may not read.
        </Empty>
      )}
    </Page>
  );
}
