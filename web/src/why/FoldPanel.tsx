import { type ReactNode, useState } from "react";
import { formatCount, plural } from "../format";
import { Button, Panel } from "../ui";
import type { Branch, Story } from "./story";
import { gistOfStep, kindsIn } from "./words";

/** How many of a fold's steps are drawn at a time. */
export const handful = 10;
const mostListed = 100;

interface FoldPanelProps {
  story: Story;
  fold: Branch;
  /** Why no more can be drawn. */
  refusal?: string;
  onDraw: (numbers: number[]) => void;
  onChoose: (number: number) => void;
  onClose: () => void;
}

/** The steps that a fold stands for, to search and to choose from. */
export function FoldPanel({ story, fold, refusal, onDraw, onChoose, onClose }: FoldPanelProps): ReactNode {
  const [search, setSearch] = useState("");
  const words = search.trim().toLowerCase();
  const found = fold.children
    .flatMap((number) => story.steps.get(number) ?? [])
    .map((step) => ({ number: step.sequenceNumber, ...gistOfStep(step) }))
    .filter(({ number, title, text }) => `${number} ${title} ${text}`.toLowerCase().includes(words));
  const relation = fold.parent === 0 ? "in this trace" : `${fold.side === "causes" ? "before" : "after"} ${fold.parent}`;
  return (
    <Panel label="Folded steps" title={`${plural(fold.children.length, "more step")} ${relation}`} onClose={onClose}>
      <p className="muted">{kindsIn(story, fold)}</p>
      <div className="row">
        <input
          className="grow"
          type="search"
          aria-label="Search these steps"
          placeholder="Number, topic or payload"
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
        <Button refusal={refusal} disabled={found.length === 0} onClick={() => onDraw(found.slice(0, handful).map(({ number }) => number))}>
          Draw {Math.min(handful, found.length)} more
        </Button>
      </div>
      <ul className="why-list">
        {found.slice(0, mostListed).map(({ number, title, text, tone, verbatim }) => (
          <li key={number}>
            <button type="button" onClick={() => onChoose(number)}>
              <span className="clip">
                <span className="muted">{number}</span>{" "}
                <strong className="why-title" data-tone={tone}>
                  {title}
                </strong>
              </span>
              <span className={verbatim ? "clip muted mono" : "clip muted"}>{text}</span>
            </button>
          </li>
        ))}
      </ul>
      {found.length === 0 && <p className="muted">None of the steps that have been read matches.</p>}
      {found.length > mostListed && (
        <p className="muted">{formatCount(found.length - mostListed)} more are not listed. Search to find one.</p>
      )}
    </Panel>
  );
}
