import { ArrowRight } from "lucide-react";
import type { ReactNode } from "react";
import { formatBrief, formatCount } from "../format";
import { Graph, type GraphEdge, type GraphNode, type Tone } from "../ui";
import { type Flow, type FlowNode, handledBy } from "./graph";
import "./Workflows.css";

/** What a page knows of a node, beyond its counts. */
export interface Mark {
  /** After its type: a rate, or a status. */
  note?: string;
  /** Comes before the other alerts. */
  alert?: [words: string, tone: Tone];
  tone?: Tone;
  idle?: boolean;
}

interface FlowGraphProps {
  flow: Flow;
  markOf: (node: FlowNode) => Mark;
  selected?: string;
  onSelect: (nodeId?: string) => void;
  children?: ReactNode;
}

const short = (count: number): string => (count < 10_000 ? formatCount(count) : formatBrief(count));

function alertsOf(node: FlowNode, { alert }: Mark): [words: string, tone: Tone][] {
  const counted: [number, string, Tone][] = [
    [node.failed, "failed", "bad"],
    [node.deadLetters, "dead", "bad"],
    [node.waiting, "waiting", "violet"],
    [node.dropped, "dropped", "warn"],
  ];
  const alerts = counted.filter(([count]) => count > 0).map(([count, what, tone]): [string, Tone] => [`${short(count)} ${what}`, tone]);
  return alert ? [alert, ...alerts] : alerts;
}

function draw(node: FlowNode, mark: Mark): GraphNode {
  const alerts = alertsOf(node, mark);
  const both = node.category !== "TRIGGER" && node.category !== "TERMINAL";
  const counts = both ? `${node.in} in, ${node.out} out` : `${handledBy(node)} ${node.category === "TRIGGER" ? "out" : "in"}`;
  return {
    id: node.nodeId,
    width: 164,
    height: 88,
    tone: mark.tone ?? alerts[0]?.[1],
    dashed: mark.idle,
    label: [node.nodeId, node.type, counts, mark.note, ...alerts.map(([words]) => words)].filter(Boolean).join(", "),
    content: (
      <>
        <strong className="clip" title={node.nodeId}>
          {node.nodeId}
        </strong>
        <span className="flow-type muted clip">{node.type}</span>
        <span className="flow-counts">
          {short(both ? node.in : handledBy(node))}
          {both && <ArrowRight />}
          {both && short(node.out)}
          <span className="flow-note clip" data-tone={mark.tone ?? "neutral"}>
            {mark.note}
          </span>
        </span>

        <span className="flow-alerts clip">
          {alerts.map(([words, tone]) => (
            <span key={words} data-tone={tone}>
              {words}
            </span>
          ))}
        </span>
      </>
    ),
  };
}

function join({ source, sourcePort, target }: Flow["edges"][number]): GraphEdge {
  const label = { content: sourcePort, width: Math.min(120, 16 + 7.2 * sourcePort.length), height: 18 };
  const failing = sourcePort === "error";
  return {
    from: source,
    to: target,
    label: sourcePort === "default" ? undefined : label,
    tone: failing ? "bad" : "neutral",
    dashed: failing,
  };
}

export function FlowGraph({ flow, markOf, selected, onSelect, children }: FlowGraphProps): ReactNode {
  const nodes = flow.nodes.map((node) => draw(node, markOf(node)));
  // A wide graph opens at the node that needs a person.
  const anchor = nodes.find(({ tone }) => tone === "bad") ?? nodes.find(({ tone }) => tone === "violet");
  return (
    <Graph
      label="Nodes"
      nodes={nodes}
      edges={flow.edges.map(join)}
      selected={selected}
      anchor={anchor?.id}
      onSelect={(id) => onSelect(id === selected ? undefined : id)}
    >
      {children}
    </Graph>
  );
}
