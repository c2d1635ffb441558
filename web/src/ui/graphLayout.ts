import dagre from "@dagrejs/dagre";

export interface Point {
  x: number;
  y: number;
}

export interface Size {
  width: number;
  height: number;
}

/** All that a layout depends on. Edges name nodes by their place in the list. */
export interface Shape {
  nodes: Size[];
  edges: ({ from: number; to: number } & Size)[];
}

export interface Layout extends Size {
  /** Each node's centre. */
  nodes: Point[];
  edges: { path: string; label: Point }[];
}

/** Lays a graph out from left to right. An edge leaves the middle of one side, and meets the middle of another. */
export function layOut(shape: Shape): Layout {
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  const whole: Partial<Size> = Object.assign({}, {
    rankdir: "LR",
    nodesep: 22,
    edgesep: 12,
    ranksep: 36,
    marginx: 16,
    marginy: 24,
  } as object);
  const nodes = shape.nodes.map((size) => ({ ...size, x: 0, y: 0 }));
  const edges = shape.edges.map((edge) => ({ ...edge, labelpos: "c" as const, x: 0, y: 0, points: [] as Point[] }));
  graph.setGraph(whole);
  nodes.forEach((node, index) => graph.setNode(`n${index}`, node));
  edges.forEach((edge, index) => graph.setEdge(`n${edge.from}`, `n${edge.to}`, edge, `e${index}`));
  if (nodes.length > 0) dagre.layout(graph);
  return {
    width: whole.width ?? 0,
    height: whole.height ?? 0,
    nodes,
    edges: edges.map((edge) => {
      const [from, to] = [nodes[edge.from], nodes[edge.to]];
      if (!from || !to) throw new RangeError("An edge names a node that is not in the graph.");
      const between = edge.points.slice(1, -1).flatMap((point) => {
        const half = point.x === edge.x && point.y === edge.y ? edge.width / 2 : 0;
        return half > 0 ? [-half, half].map((offset) => ({ x: point.x + offset, y: point.y })) : [point];
      });
      const direct = between.length === 1 && edge.width === 0;
      const points = [{ x: from.x + from.width / 2, y: from.y }, ...(direct ? [] : between), { x: to.x - to.width / 2 - 1, y: to.y }];
      return { path: curveThrough(points), label: edge };
    }),
  };
}

// Each piece is level at both ends, so arrows meet their nodes squarely.
function curveThrough(points: Point[]): string {
  return points
    .map(({ x, y }, index) => {
      const before = points[index - 1];
      return before ? `C${(before.x + x) / 2} ${before.y} ${(before.x + x) / 2} ${y} ${x} ${y}` : `M${x} ${y}`;
    })
    .join("");
}

const directions = new Map([
  ["ArrowLeft", { x: -1, y: 0 }],
  ["ArrowRight", { x: 1, y: 0 }],
  ["ArrowUp", { x: 0, y: -1 }],
  ["ArrowDown", { x: 0, y: 1 }],
]);

/** The place of the node that an arrow key leads to, if any. */
export function neighbour(nodes: Point[], from: Point, key: string): number | undefined {
  const way = directions.get(key);
  let best: { index: number; cost: number } | undefined;
  for (const [index, { x, y }] of nodes.entries()) {
    const ahead = way ? (x - from.x) * way.x + (y - from.y) * way.y : 0;
    const cost = ahead + 2 * Math.abs(way?.x === 0 ? x - from.x : y - from.y);
    if (ahead > 1 && (!best || cost < best.cost)) best = { index, cost };
  }
  return best?.index;
}
