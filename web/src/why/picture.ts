import { type Branch, branchId, type Link, type Story } from "./story";

export interface Edge {
  from: number;
  to: number;
  link: Link;
}

/** The part of a story that is drawn. */
export interface Picture {
  steps: number[];
  /** Every link between two of the steps. */
  edges: Edge[];
  /** What is left of the branches of those steps. */
  folds: Branch[];
  /** Nothing more may be drawn. */
  full: boolean;
}

// The layout's cost grows faster than the picture, and so does a reader's.
export const [mostSteps, mostEdges] = [100, 200];
const [siblingsAtFirst, stepsAtFirst, stepsBeyondWanted] = [4, 32, 10];

/** Chooses the steps nearest the centre, and those that are wanted, each with the way to it and a little beyond. */
export function pictureOf(story: Story, wanted: readonly number[]): Picture {
  const drawn = new Set<number>();
  const edges: Edge[] = [];
  let full = false;

  const draw = (number: number): boolean => {
    if (drawn.has(number)) return true;
    const added = [...drawn].flatMap((other) => {
      const [from, to] = [Math.min(number, other), Math.max(number, other)];
      const link = story.sources.get(to)?.get(from);
      return link ? [{ from, to, link }] : [];
    });
    full ||= drawn.size === mostSteps || edges.length + added.length > mostEdges;
    if (full) return false;
    drawn.add(number);
    edges.push(...added);
    return true;
  };
  const branchesOf = (number: number): Branch[] =>
    (["causes", "effects"] as const).flatMap((side) => story.branches.get(branchId(side, number)) ?? []);
  const spread = (start: number, room: number): void => {
    const queue = branchesOf(start);
    for (const { children } of queue) {
      // A fold takes the room of a step, so one step alone is not folded.
      for (const child of children.length > siblingsAtFirst + 1 ? children.slice(0, siblingsAtFirst) : children) {
        if (drawn.has(child)) continue;
        if (room-- <= 0 || !draw(child)) return;
        queue.push(...branchesOf(child));
      }
    }
  };
  const drawWayTo = (number: number): boolean => {
    const way: number[] = [];
    for (let at = number; story.steps.has(at) && !drawn.has(at); at = story.vias.get(at) ?? 0) way.push(at);
    return way.length > 0 && way.reverse().every(draw);
  };

  if (story.steps.has(story.centre)) draw(story.centre);
  spread(story.centre, stepsAtFirst);
  for (const number of wanted) if (drawWayTo(number)) spread(number, stepsBeyondWanted);

  const folds = [...new Set([story.centre, ...drawn])]
    .flatMap(branchesOf)
    .map((branch) => ({ ...branch, children: branch.children.filter((child) => !drawn.has(child)) }))
    .filter(({ children }) => children.length > 0);
  return { steps: [...drawn], edges, folds, full };
}

/** How many steps a fold stands for, with all that lies beyond them. */
export function countWithin(story: Story, { children, side }: Branch): number {
  const all = new Set(children);
  for (const number of all) for (const child of story.branches.get(branchId(side, number))?.children ?? []) all.add(child);
  return all.size;
}
