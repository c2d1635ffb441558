import { Maximize, Minus, Plus } from "lucide-react";
import { type KeyboardEvent, type PointerEvent, type ReactNode, useId, useLayoutEffect, useMemo, useRef, useState } from "react";
import { Button } from "./Button";
import { layOut, neighbour, type Shape, type Size } from "./graphLayout";
import type { Tone } from "./Notices";
import "./Graph.css";

export interface GraphNode extends Size {
  id: string;
  /** What a screen reader calls it. */
  label: string;
  /** It is inside a button, so it holds no link or control. */
  content: ReactNode;
  tone?: Tone;
  dashed?: boolean;
}

export interface GraphEdge {
  from: string;
  to: string;
  label?: Size & { content: ReactNode };
  tone?: Tone;
  dashed?: boolean;
}

interface GraphProps {
  label: string;
  nodes: readonly GraphNode[];
  edges: readonly GraphEdge[];
  selected?: string;
  onSelect?: (id: string) => void;
  /** The node to keep in view when the shape changes, unless one is selected. */
  anchor?: string;
  /** A legend, in the corner. */
  children?: ReactNode;
}

// It shrinks by itself only as far as text stays legible.
const [leastScale, legibleScale, mostScale] = [0.15, 0.72, 1.6];
const tones: Tone[] = ["neutral", "accent", "good", "warn", "bad", "violet"];

/** A directed graph that fills its parent. It is laid out again only when its shape changes, not its content. */
export function Graph({ label, nodes, edges, selected, onSelect, anchor, children }: GraphProps): ReactNode {
  const places = new Map(nodes.map((node, index) => [node.id, index]));
  const joined = edges.filter((edge) => places.has(edge.from) && places.has(edge.to));
  const shape = JSON.stringify({
    nodes: nodes.map(({ width, height }) => ({ width, height })),
    edges: joined.map(({ from, to, label }) => ({
      from: places.get(from),
      to: places.get(to),
      width: label?.width ?? 0,
      height: label?.height ?? 0,
    })),
  });
  const layout = useMemo(() => layOut(JSON.parse(shape) as Shape), [shape]);

  const view = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState<Size>();
  useLayoutEffect(() => {
    const frame = view.current?.parentElement;
    if (!frame) return;
    const measure = (): void => setRoom({ width: frame.clientWidth, height: frame.clientHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(frame);
    measure();
    return () => observer.disconnect();
  }, []);
  const [chosenScale, setScale] = useState<number>();
  const fitting = room ? Math.min(1, (room.width - 1) / layout.width, (room.height - 1) / layout.height) : 1;
  const scale = Math.min(mostScale, Math.max(leastScale, chosenScale ?? Math.max(legibleScale, fitting)));

  const buttonAt = (index: number | undefined): HTMLElement | undefined =>
    view.current?.querySelectorAll<HTMLElement>(".graph-node")[index ?? -1];
  const kept = places.get(selected ?? anchor ?? "") ?? places.get(anchor ?? "");
  const keptAt = layout.nodes[kept ?? -1];
  useLayoutEffect(() => {
    const box = view.current;
    if (!box || !keptAt) return;
    const [x, y] = [keptAt.x * scale, keptAt.y * scale];
    const outside = (at: number, start: number, length: number): boolean => at < start + length * 0.15 || at > start + length * 0.85;
    if (outside(x, box.scrollLeft, box.clientWidth)) box.scrollLeft = x - box.clientWidth / 2;
    if (outside(y, box.scrollTop, box.clientHeight)) box.scrollTop = y - box.clientHeight / 2;
  }, [keptAt, scale, room]);

  const step = (event: KeyboardEvent, index: number): void => {
    const from = layout.nodes[index];
    const next = buttonAt(from && neighbour(layout.nodes, from, event.key));
    if (!next || event.altKey || event.metaKey) return;
    event.preventDefault();
    next.focus();
  };
  const grab = (event: PointerEvent<HTMLDivElement>): void => {
    const onNode = event.target instanceof Element && event.target.closest(".graph-node, a");
    if (event.pointerType === "mouse" && event.button === 0 && !onNode) event.currentTarget.setPointerCapture(event.pointerId);
  };
  const drag = (event: PointerEvent<HTMLDivElement>): void => {
    if (event.pointerType === "mouse" && event.currentTarget.hasPointerCapture(event.pointerId)) {
      view.current?.scrollBy(-event.movementX, -event.movementY);
    }
  };

  const arrow = useId();
  const boxOf = ({ width, height }: Size, { x, y } = { x: 0, y: 0 }) => ({ width, height, left: x - width / 2, top: y - height / 2 });
  return (
    <div className="graph" role="group" aria-label={label}>
      <div className="graph-view" ref={view}>
        <div className="graph-ground" onPointerDown={grab} onPointerMove={drag}>
          <div className="graph-room" style={{ width: layout.width * scale, height: layout.height * scale }}>
            <div className="graph-canvas" style={{ width: layout.width, height: layout.height, scale }}>
              <svg width={layout.width} height={layout.height} aria-hidden>
                {tones.map((tone) => (
                  <marker key={tone} id={arrow + tone} data-tone={tone} markerWidth={6} markerHeight={6} refX={5} refY={3} orient="auto">
                    <path d="M0 0.4 5.4 3 0 5.6z" />
                  </marker>
                ))}
                {joined.map(({ tone = "neutral", dashed }, index) => (
                  <path
                    key={index}
                    className={dashed ? "graph-edge dashed" : "graph-edge"}
                    data-tone={tone}
                    d={layout.edges[index]?.path}
                    markerEnd={`url(#${arrow}${tone})`}
                  />
                ))}
              </svg>
              {joined.map(
                ({ label, tone = "neutral" }, index) =>
                  label && (
                    <div key={index} className="graph-label" data-tone={tone} style={boxOf(label, layout.edges[index]?.label)}>
                      <div>{label.content}</div>
                    </div>
                  ),
              )}
              {nodes.map((node, index) => (
                <button
                  key={node.id}
                  type="button"
                  className={node.dashed ? "graph-node dashed" : "graph-node"}
                  data-tone={node.tone ?? "neutral"}
                  style={boxOf(node, layout.nodes[index])}
                  aria-label={node.label}
                  aria-pressed={node.id === selected}
                  tabIndex={index === (kept ?? 0) ? 0 : -1}
                  onClick={() => onSelect?.(node.id)}
                  onKeyDown={(event) => step(event, index)}
                >
                  {node.content}
                </button>
              ))}
            </div>
          </div>
        </div>
      </div>
      {children && <div className="graph-legend">{children}</div>}
      <div className="graph-zoom">
        <Button small icon={Minus} label="Zoom out" onClick={() => setScale(scale / 1.25)} />
        <Button small icon={Plus} label="Zoom in" onClick={() => setScale(scale * 1.25)} />
        <Button small icon={Maximize} label="Show it whole" onClick={() => setScale(fitting)} />
      </div>
    </div>
  );
}
