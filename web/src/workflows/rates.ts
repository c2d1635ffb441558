import { useState } from "react";
import { type Flow, handledBy } from "./graph";

interface Sample {
  flow: Flow;
  atMs: number;
}

const windowMs = 5500;

/** Messages a second at each node, over the last few answers. It is empty until there are two that compare. */
export function useRates(flow: Flow | undefined, atMs: number): ReadonlyMap<string, number> {
  const [samples, setSamples] = useState<Sample[]>([]);
  if (flow && samples.at(-1)?.atMs !== atMs) {
    setSamples([...samples.filter((old) => old.flow.since === flow.since && atMs - old.atMs < windowMs), { flow, atMs }]);
  }
  const [first, last] = [samples[0], samples.at(-1)];
  if (!first || !last || first === last) return new Map();
  const before = new Map(first.flow.nodes.map((node) => [node.nodeId, handledBy(node)]));
  const seconds = (last.atMs - first.atMs) / 1000;
  // A count falls when a failure takes work back.
  return new Map(last.flow.nodes.map((node) => [node.nodeId, Math.max(0, handledBy(node) - (before.get(node.nodeId) ?? 0)) / seconds]));
}
