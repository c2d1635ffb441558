import type { Step } from "@ordo-bus/client";
import { deadLetterOf, typeOf } from "../message/words";

export type Link = "cause" | "input" | "lookup";
export type Side = "causes" | "effects";

/** The steps that were reached through one, on one side of it. */
export interface Branch {
  id: string;
  /** 0 for the messages that begin a trace. */
  parent: number;
  side: Side;
  /** Those most worth drawing come first. */
  children: number[];
}

/** All that has been read of an answer, as a tree with the other links beside it. */
export interface Story {
  /** The message asked about, or 0 for a trace. */
  centre: number;
  steps: Map<number, Step>;
  /** By id. */
  branches: Map<string, Branch>;
  /** The branch that each step hangs from. */
  homes: Map<number, Branch>;
  /** What each step names: its cause, inputs and lookups. */
  sources: Map<number, Map<number, Link>>;
}

export const branchId = (side: Side, parent: number): string => `${side}-${parent}`;

export function storyOf(centre: number, causes: readonly Step[], effects: readonly Step[]): Story {
  const story: Story = { centre, steps: new Map(), branches: new Map(), homes: new Map(), sources: new Map() };
  for (const step of [...effects, ...causes]) {
    story.steps.set(step.sequenceNumber, step);
    story.sources.set(step.sequenceNumber, sourcesOf(step));
  }
  for (const step of causes) hang(story, step, "causes");
  for (const step of effects) hang(story, step, "effects");
  for (const branch of story.branches.values()) branch.children = inOrderOfInterest(story, branch);
  return story;
}

function sourcesOf({ message, workflow }: Step): Map<number, Link> {
  const lookups = new Set(workflow?.lookups);
  const sources = new Map<number, Link>(message?.inputs?.map((input) => [input, lookups.has(input) ? "lookup" : "input"]));
  const cause = message?.header.causeSequenceNumber;
  return cause ? sources.set(cause, "cause") : sources;
}

function hang(story: Story, { sequenceNumber, via = 0, link }: Step, side: Side): void {
  if (sequenceNumber === story.centre) return;
  const id = branchId(side, via);
  const branch = story.branches.get(id) ?? { id, parent: via, side, children: [] };
  branch.children.push(sequenceNumber);
  story.branches.set(id, branch);
  story.homes.set(sequenceNumber, branch);
  // A hidden step names nothing itself, so the way that led through it is all that is known.
  const [from, to] = side === "causes" ? [sequenceNumber, via] : [via, sequenceNumber];
  if (link && !story.sources.get(to)?.has(from)) story.sources.get(to)?.set(from, link);
}

/** The cause, then one of each kind with dead letters first, then those that lead further, then the rest in order. */
function inOrderOfInterest({ steps, branches }: Story, { children, side }: Branch): number[] {
  const kinds = new Set<string>();
  const rankOf = (number: number): number => {
    const step = steps.get(number);
    const kind = kindOf(step);
    const novel = !kinds.has(kind);
    kinds.add(kind);
    if (side === "causes" && step?.link === "cause") return 0;
    if (novel) return deadLetterOf(step?.message) ? 1 : 2;
    return branches.has(branchId(side, number)) ? 3 : 4;
  };
  return children
    .map((number) => ({ number, rank: rankOf(number) }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ number }) => number);
}

/** What siblings are counted by. */
export function kindOf(step?: Step): string {
  if (!step?.message) return step?.hidden ? "hidden" : "not retained";
  return deadLetterOf(step.message) ? "failed" : typeOf(step.message.topic);
}
