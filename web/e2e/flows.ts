import type { Page } from "@playwright/test";
import type { Ordo } from "./server";

type Step = [nodeId: string, type: string, config?: object];

/** A workflow whose nodes are in a row. */
export function chain(workflowId: string, ...steps: Step[]) {
  const nodes = steps.map(([nodeId, type, config]) => ({ nodeId, type, config }));
  return { workflowId, nodes, edges: steps.slice(1).map(([target], i) => ({ source: steps[i]?.[0], target })) };
}

export const steps = {
  read: ["in", "BUS_TRIGGER", { topic: "In" }],
  write: ["out", "BUS_TERMINAL", { topic: "Out/a/b/c" }],
  request: ["in", "API_TRIGGER"],
  print: ["out", "CONSOLE_TERMINAL"],
  ask: ["ask", "WAIT_FOR_SIGNAL", { signal: "manager" }],
} satisfies Record<string, Step>;

/** It fails on a payload whose n is 0. */
export const divide = (onError = "FAIL", nodeId = "divide"): Step => [
  nodeId,
  "MAPPER",
  { mapping: { n: "6 / payload.n" }, engine: { onError } },
];

export async function startRun(ordo: Ordo, workflowId: string, payload: object = {}): Promise<string> {
  return (await ordo.call("POST", "/api/workflow/start", { sessionId: "default", workflowId, payload })).data.executionId;
}

export const nodeOf = (page: Page, id: string) =>
  page.getByRole("group", { name: "Nodes" }).getByRole("button", { name: new RegExp(`^${id},`) });
export const press = (scope: Pick<Page, "getByRole">, name: string) => scope.getByRole("button", { name, exact: true }).click();
export const rowsOf = (page: Page, table: string) => page.getByRole("table", { name: table }).locator("tbody tr");
