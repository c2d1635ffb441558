import type { Step } from "@ordo-bus/client";
import { deadLetterOf, typeOf } from "../message/words";

export type Link = "cause" | "input" | "lookup";
export type Side = "causes" | "effects";

/** The steps next to one: all that it names, or the effects that were reached through it. */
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
  /** The step that each was reached through. */
  vias: Map<number, number>;
  /** What each step names: its cause, inputs and lookups. */
  sources: Map<number, Map<number, Link>>;
}

export const branchId = (side: Side, parent: number): string => `${side}-${parent}`;

export function storyOf(centre: number, causes: readonly Step[], effects: readonly Step[]): Story {
  const story: Story = { centre, steps: new Map(), branches: new Map(), vias: new Map(), sources: new Map() };
  for (const step of [...effects, ...causes]) {
    story.steps.set(step.sequenceNumber, step);
    story.sources.set(step.sequenceNumber, sourcesOf(step));
  }
  for (const step of causes) trackWay(story, step, "causes");
  for (const step of effects) trackWay(story, step, "effects");
  for (const { sequenceNumber } of causes) {
    for (const source of story.sources.get(sequenceNumber)?.keys() ?? [])
      if (story.steps.has(source)) hang(story, "causes", sequenceNumber, source);
  }
  for (const { sequenceNumber, via = 0 } of effects) if (sequenceNumber !== centre) hang(story, "effects", via, sequenceNumber);
  for (const branch of story.branches.values()) branch.children = inOrderOfInterest(story, branch);
  return story;
}

function sourcesOf({ message, workflow }: Step): Map<number, Link> {
  const lookups = new Set(workflow?.lookups);
  const sources = new Map<number, Link>(message?.inputs?.map((input) => [input, lookups.has(input) ? "lookup" : "input"]));
  const cause = message?.header.causeSequenceNumber;
  return cause ? sources.set(cause, "cause") : sources;
}

function hang({ branches }: Story, side: Side, parent: number, child: number): void {
  const id = branchId(side, parent);
  const branch = branches.get(id) ?? { id, parent, side, children: [] };
  branch.children.push(child);
  branches.set(id, branch);
}

function trackWay(story: Story, { sequenceNumber, via = 0, link }: Step, side: Side): void {
  story.vias.set(sequenceNumber, via);
  // A hidden step names nothing itself, so the way that led through it is all that is known.
  const [from, to] = side === "causes" ? [sequenceNumber, via] : [via, sequenceNumber];
  if (link && !story.sources.get(to)?.has(from)) story.sources.get(to)?.set(from, link);
}

/** The cause, then one of each kind with dead letters first, then those that lead further, then the rest in order. */
function inOrderOfInterest({ steps, branches, sources }: Story, { parent, children, side }: Branch): number[] {
  const kinds = new Set<string>();
  const rankOf = (number: number): number => {
    const step = steps.get(number);
    const kind = kindOf(step);
    const novel = !kinds.has(kind);
    kinds.add(kind);
    if (sources.get(parent)?.get(number) === "cause") return 0;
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
