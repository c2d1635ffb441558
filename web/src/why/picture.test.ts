import type { Step } from "@ordo-bus/client";
import { expect, test } from "vitest";
import { countWithin, mostEdges, mostSteps, pictureOf } from "./picture";
import { storyOf } from "./story";

function step(sequenceNumber: number, via?: number, { topic = "T/s/g/a", cause = via, inputs = [] as number[] } = {}) {
  return {
    sequenceNumber,
    via,
    link: via && "cause",
    message: { topic, inputs, header: { causeSequenceNumber: cause }, payload: {} },
  } as Step;
}

const range = (from: number, to: number) => Array.from({ length: to - from + 1 }, (_, i) => from + i);

test("the one failure and the one other kind among thousands of siblings are drawn", () => {
  const topics = new Map([
    [2500, "Alert/s/g/a"],
    [2900, "ordo.dead/s/w/id"],
  ]);
  const story = storyOf(1, [], [step(1), ...range(2, 3000).map((n) => step(n, 1, { topic: topics.get(n) })), step(3001, 2000)]);
  const { steps, folds } = pictureOf(story, []);
  expect(steps).toEqual([1, 2900, 2, 2500, 2000, 3001]);
  expect(folds.map((fold) => fold.children.length)).toEqual([2995]);
});

test("a long chain is cut by a fold that counts the rest, and unfolds only as far as the bound", () => {
  const story = storyOf(1, [], [step(1), ...range(2, 10_000).map((n) => step(n, n - 1))]);
  const first = pictureOf(story, []);
  expect(first.folds.map((fold) => countWithin(story, fold))).toEqual([10_000 - first.steps.length]);
  expect(pictureOf(story, [50]).steps).toEqual(range(1, 60));
  expect(pictureOf(story, [9000])).toMatchObject({ full: true, steps: range(1, mostSteps) });
});

test("a message's own input is drawn, though the way to it was through a long chain of causes", () => {
  const chain = range(1, 299).map((n) => step(n, n + 1, { cause: n - 1 }));
  const { edges } = pictureOf(storyOf(300, [step(300, undefined, { cause: 299, inputs: [1] }), ...chain.reverse()], []), []);
  expect(edges).toContainEqual({ from: 1, to: 300, link: "input" });
});

test("where each names all before it, fewer are drawn, and no edge between them is left out", () => {
  const story = storyOf(1, [], [step(1), ...range(2, 100).map((n) => step(n, n - 1, { inputs: range(1, n - 1) }))]);
  const { steps, edges, full } = pictureOf(story, []);
  expect(full).toBe(true);
  expect(edges.length).toBe((steps.length * (steps.length - 1)) / 2);
  expect(edges.length).toBeLessThanOrEqual(mostEdges);
  expect(edges.filter(({ link }) => link === "cause").length).toBe(steps.length - 1);
});
