import type { Step } from "@ordo-bus/client";
import type { ReactNode } from "react";
import { formatCount, formatTime } from "../format";
import { Badge, Graph, type GraphEdge, type GraphNode, type Tone } from "../ui";
import { countWithin, type Edge, type Picture } from "./picture";
import type { Branch, Link, Side, Story } from "./story";
import { effortOf, gistOfStep, kindsIn, makerOf } from "./words";

interface DrawingProps {
  story: Story;
  picture: Picture;
  /** The sides of which the server has more, so that counts there are lower bounds. */
  partial: readonly Side[];
  /** A step's number, or a fold's id. */
  selected?: string;
  /** What to keep in view when nothing is selected. */
  anchor: number;
  onSelect: (id: string) => void;
}

const linkTones: Record<Link, Tone> = { cause: "neutral", input: "good", lookup: "violet" };

export function Drawing({ story, picture, partial, selected, anchor, onSelect }: DrawingProps): ReactNode {
  const steps = picture.steps.flatMap((number) => story.steps.get(number) ?? []);
  const nodes = [
    ...steps.map((step) => stepNode(step, story.centre)),
    ...picture.folds.map((fold) => foldNode(story, fold, partial.includes(fold.side))),
  ];
  // A step's maker is named once: on the edge from its cause, or failing that on another.
  const naming = new Map<number, Edge>();
  for (const edge of picture.edges) if (edge.link === "cause" || !naming.has(edge.to)) naming.set(edge.to, edge);
  const edges = [
    ...picture.edges.map((edge) => linkEdge(edge, naming.get(edge.to) === edge ? story.steps.get(edge.to) : undefined)),
    ...picture.folds.map(({ id, parent, side }) =>
      side === "causes" ? { from: id, to: String(parent) } : { from: String(parent), to: id },
    ),
  ];
  return (
    <Graph label="Causes and effects" nodes={nodes} edges={edges} selected={selected} anchor={String(anchor)} onSelect={onSelect}>
      {Object.entries(linkTones).map(([link, tone]) => (
        <span key={link} className={`why-key ${link}`} data-tone={tone}>
          {link}
        </span>
      ))}
    </Graph>
  );
}

const nodeWidth = 208;

function stepNode(step: Step, centre: number): GraphNode {
  const { sequenceNumber, message, trimmed } = step;
  const { title, text, tone, verbatim } = gistOfStep(step);
  const asked = sequenceNumber === centre;
  return {
    id: String(sequenceNumber),
    width: nodeWidth,
    height: 76,
    label: `${sequenceNumber} ${title}${asked ? ", asked about" : ""}: ${text}`,
    tone: asked ? "accent" : tone,
    dashed: !message,
    content: (
      <>
        <span className={asked ? "why-origin asked" : "why-origin"}>
          <b>{sequenceNumber}</b>
          <span className="grow clip">{message && `${formatTime(message.header.sequencerNanoTime)} · ${makerOf(step)?.name}`}</span>
          {asked ? <Badge tone="accent">Asked</Badge> : trimmed && message && <Badge title="Older than the journal">Old</Badge>}
        </span>
        <strong className="clip why-title" data-tone={tone} title={title}>
          {title}
        </strong>
        <span className={verbatim ? "clip mono" : "clip muted"} title={text}>
          {text}
        </span>
      </>
    ),
  };
}

function foldNode(story: Story, fold: Branch, partial: boolean): GraphNode {
  const [count, kinds] = [fold.children.length, kindsIn(story, fold)];
  const beyond = countWithin(story, fold) - count;
  const title = `${formatCount(count)}${partial && count > 1 ? "+" : ""} more${beyond > 0 ? `, and ${formatCount(beyond)} beyond` : ""}`;
  return {
    id: fold.id,
    width: nodeWidth,
    height: 52,
    label: `${title}: ${kinds}`,
    dashed: true,
    content: (
      <>
        <strong className="clip why-fold">{title}</strong>
        <span className="clip muted" title={kinds}>
          {kinds}
        </span>
      </>
    ),
  };
}

const [letterWidth, lineHeight, widestLabel] = [5.9, 15, 196];

function linkEdge({ from, to, link }: Edge, made?: Step): GraphEdge {
  const maker = made && makerOf(made);
  const head = [link !== "cause" && link, maker && `by ${maker.name}`].filter(Boolean).join(" ");
  const lines = [head, maker?.nodes ?? "", effortOf(link === "cause" ? made?.tookNanos : undefined, maker?.attempts)].filter(Boolean);
  const content = lines.map((line, index) => (
    <div key={index} className={index === 0 && maker ? "clip why-maker" : "clip"} title={line}>
      {line}
    </div>
  ));
  const width = Math.min(widestLabel, 24 + letterWidth * Math.max(...lines.map((line) => line.length)));
  return {
    from: String(from),
    to: String(to),
    tone: linkTones[link],
    dashed: link !== "cause",
    label: lines.length > 0 ? { width, height: lines.length * lineHeight, content } : undefined,
  };
}
