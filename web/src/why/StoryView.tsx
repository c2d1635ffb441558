import { type ReactNode, useEffect, useMemo, useRef, useState } from "react";
import { plural } from "../format";
import { links } from "../links";
import { setQuery, useRoute } from "../route";
import { Button, Notice, toast } from "../ui";
import { Drawing } from "./Drawing";
import { FoldPanel, handful } from "./FoldPanel";
import { mostSteps, pictureOf } from "./picture";
import { StepPanel } from "./StepPanel";
import type { Side, Story } from "./story";
import type { Answer } from "./useSteps";

interface StoryViewProps {
  story: Story;
  answers: Partial<Record<Side, Answer>>;
  /** Notices, above the picture. */
  children?: ReactNode;
}

const tooMany = "The picture is full. Centre it on a step to see more from there.";

/** A picture and its panel. The URL's `step` is what is chosen, and its `show` what has been unfolded. */
export function StoryView({ story, answers, children }: StoryViewProps): ReactNode {
  const { query } = useRoute();
  const [selected, show] = [query.get("step") ?? undefined, query.get("show") ?? ""];
  const unfolded = useMemo(() => show.split("-", mostSteps).map(Number).filter(Boolean), [show]);
  const picture = useMemo(() => pictureOf(story, [...unfolded, Number(selected)]), [story, unfolded, selected]);
  const [step, fold] = [story.steps.get(Number(selected)), picture.folds.find(({ id }) => id === selected)];
  const partial = (["causes", "effects"] as const).filter((side) => answers[side]?.partial);

  // The view stays where the reader last was, and the focus goes there when what had it is unfolded or closed.
  const [visited, setVisited] = useState<string>();
  const main = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (visited && document.activeElement === document.body) main.current?.querySelector<HTMLElement>('.graph-node[tabindex="0"]')?.focus();
  }, [visited, selected, show]);

  const choose = (id?: string): void => {
    setVisited(id ?? selected);
    setQuery({ step: id }, { replace: true });
  };
  const unfold = (numbers: number[], chosen?: string | number): void => {
    setVisited(String(numbers[0]));
    setQuery({ show: [...unfolded, ...(picture.full ? [] : numbers)].join("-"), step: chosen }, { replace: true });
  };
  const select = (id: string): void => {
    const few = picture.folds.find((other) => other.id === id && other.children.length <= handful);
    if (few && picture.full) toast(tooMany, "warn");
    if (few && !picture.full) unfold(few.children);
    else choose(id);
  };

  return (
    <div className="split">
      <div className="why-main" ref={main}>
        <div className="why-notices">
          {children}
          {partial.map((side) => (
            <Partial key={side} answer={answers[side]} what={story.centre === 0 ? "message" : side === "causes" ? "cause" : "effect"} />
          ))}
          {story.centre === 0 || story.steps.size > 1 || answers.causes?.error || answers.effects?.error ? null : (
            <Notice tone="neutral">This message names no cause, and nothing that your key may read has followed from it so far.</Notice>
          )}
        </div>
        <Drawing
          story={story}
          picture={picture}
          partial={partial}
          selected={selected}
          anchor={visited ?? String(story.centre || picture.steps[0])}
          onSelect={select}
        />
      </div>
      {step && (
        <StepPanel
          story={story}
          step={step}
          centred={links.why(step.sequenceNumber, { causesOnly: query.get("causesOnly") ?? undefined })}
          onClose={() => choose()}
        />
      )}
      {fold && (
        <FoldPanel
          key={fold.id}
          story={story}
          fold={fold}
          refusal={picture.full ? tooMany : undefined}
          onDraw={(numbers) => unfold(numbers, selected)}
          onChoose={(number) => unfold([number], number)}
          onClose={() => choose()}
        />
      )}
    </div>
  );
}

function Partial({ answer, what }: { answer?: Answer; what: string }): ReactNode {
  if (!answer) return null;
  const count = answer.steps.length - (what === "message" ? 0 : 1);
  const action = answer.readMore && (
    <Button small busy={answer.fetching} onClick={answer.readMore}>
      Read more {what}s
    </Button>
  );
  return (
    <Notice action={action}>
      Only the {what === "cause" ? "latest" : "first"} {plural(count, what)} have been read, so a step may lead further than is drawn.
      {!action && " The page holds no more: centre on a step, or use the ordo command."}
    </Notice>
  );
}
