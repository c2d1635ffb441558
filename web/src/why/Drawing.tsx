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
  anchor: string;
  onSelect: (id: string) => void;
}

const linkTones: Record<Link, Tone> = { cause: "neutral", input: "good", lookup: "violet" };

export function Drawing({ story, picture, partial, selected, anchor, onSelect }: DrawingProps): ReactNode {
  // A step's maker is named once: on the edge from its cause, or on another, or failing those on the step.
  const naming = new Map<number, Edge>();
  for (const edge of picture.edges) if (edge.link === "cause" || !naming.has(edge.to)) naming.set(edge.to, edge);
  const steps = picture.steps.flatMap((number) => story.steps.get(number) ?? []);
  const nodes = [
    ...steps.map((step) => stepNode(step, story.centre, naming.has(step.sequenceNumber) ? undefined : makerOf(step)?.name)),
    ...picture.folds.map((fold) => foldNode(story, fold, partial.includes(fold.side))),
  ];
  // The layout stacks siblings from the last edge to the first, so this has the earliest on top and a fold below.
  const links = [...picture.edges]
    .sort((a, b) => b.to - a.to || b.from - a.from)
    .map((edge) => linkEdge(edge, naming.get(edge.to) === edge ? story.steps.get(edge.to) : undefined));
  const edges = [...picture.folds.map((fold) => foldEdge(fold, links)), ...links];
  return (
    <Graph label="Causes and effects" nodes={nodes} edges={edges} selected={selected} anchor={anchor} onSelect={onSelect}>
      {Object.entries(linkTones).map(([link, tone]) => (
        <span key={link} className={`why-key ${link}`} data-tone={tone}>
          {link}
        </span>
      ))}
    </Graph>
  );
}

const [nodeWidth, lettersInALine, mostLines] = [208, 25, 3];

/** Breaks JSON after its commas. The last line has all that is left. */
function linesOf(json: string): string[] {
  const lines = [""];
  for (const piece of json.split(/(?<=,)/)) {
    const last = lines.pop() ?? "";
    const fits = last === "" || last.length + piece.length <= lettersInALine || lines.length === mostLines - 1;
    lines.push(...(fits ? [last + piece] : [last, piece]));
  }
  return lines;
}

function stepNode(step: Step, centre: number, maker?: string): GraphNode {
  const { sequenceNumber, message, trimmed } = step;
  const { title, text, tone, verbatim } = gistOfStep(step);
  const lines = verbatim ? linesOf(text) : undefined;
  const asked = sequenceNumber === centre;
  return {
    id: String(sequenceNumber),
    width: nodeWidth,
    height: 59 + 17 * (lines?.length ?? Math.min(mostLines, Math.ceil(text.length / lettersInALine))),
    label: `${sequenceNumber} ${title}${asked ? ", asked about" : ""}: ${text}`,
    tone: asked ? "accent" : tone,
    dashed: !message,
    content: (
      <>
        <span className={asked ? "why-origin asked" : "why-origin"}>
          <b>{sequenceNumber}</b>
          <span className="grow clip">
            {message && [formatTime(message.header.sequencerNanoTime, { millis: !maker }), maker].filter(Boolean).join(" · ")}
          </span>
          {asked ? <Badge tone="accent">Asked</Badge> : trimmed && message && <Badge title="Older than the journal">Old</Badge>}
        </span>
        <strong className="clip why-title" data-tone={tone} title={title}>
          {title}
        </strong>
        <span className={lines ? "why-json mono" : "why-text muted"} title={text}>
          {lines?.map((line, index) => (
            <span key={index} className="clip">
              {line}
            </span>
          )) ?? text}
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

// The blank label gives the edge a lane of its own, clear of its siblings' labels.
function foldEdge({ id, parent, side }: Branch, links: readonly GraphEdge[]): GraphEdge {
  const [from, to] = side === "causes" ? [id, String(parent)] : [String(parent), id];
  const widths = links.filter((link) => link.from === from || link.to === to).map(({ label }) => label?.width ?? 0);
  return { from, to, label: { width: Math.max(0, ...widths), height: 1, content: null } };
}

const [letterWidth, lineHeight, widestLabel] = [5.9, 15, 196];

function linkEdge({ from, to, link }: Edge, made?: Step): GraphEdge {
  const maker = made && makerOf(made);
  const head = [link !== "cause" && link, maker && `${link === "input" ? "to" : "by"} ${maker.name}`].filter(Boolean).join(" ");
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
