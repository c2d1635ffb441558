import { checkOptions, usage } from "./error.js";
import { type Json, parseJson, writeJson } from "./json.js";
import type { Publisher } from "./publisher.js";
import { randomId, type Servers, traceHeaders } from "./servers.js";
import { backOffMs, sleep } from "./waiting.js";

/** "SESSION/WORKFLOW", a workflow of the session "default", or the two ids apart. */
export type WorkflowName = string | { sessionId: string; workflowId: string };

export interface StartOptions {
  /** A start with the same key within ten minutes gets the same run. By default each call has a key of its own. */
  idempotencyKey?: string;
  /** Who asked, for the run's history. */
  initiator?: string;
  /** Higher leaves the queue first. It needs the role ADMIN. */
  priority?: number;
  /** The caller's span. The run is then in its trace. */
  traceparent?: string;
  tracestate?: string;
  signal?: AbortSignal;
}

export interface Run {
  /** The execution id. */
  readonly id: string;
  /** Waits for the run's end, over a restart too. A run that fails is an outcome, and not an error. */
  wait(options?: { signal?: AbortSignal }): Promise<RunOutcome>;
}

export interface RunOutcome {
  /** "SUCCESS", or how else it ended. */
  status: string;
  /** Why it failed. */
  error?: string;
  /** What reached the terminals, in order. */
  results: { nodeId: string; payload?: Json }[];
  /** Some results, or their payloads, were too many to keep. */
  truncated: boolean;
  deadLetters: number;
}

interface ResultsPage {
  complete: boolean;
  status: string;
  truncated: boolean;
  nextCursor: number;
  events: { kind: string; nodeId: string; payload?: Json }[];
  deadLetters?: number;
}

export async function start(
  servers: Servers,
  publisher: Publisher,
  workflow: WorkflowName,
  payload: unknown,
  options: StartOptions,
): Promise<Run> {
  checkOptions(options, new Set(["idempotencyKey", "initiator", "priority", "traceparent", "tracestate", "signal"]));
  const { idempotencyKey = randomId(), initiator, priority, signal } = options;
  if (!/^[ -~]*[!-~][ -~]*$/.test(idempotencyKey))
    throw usage("idempotencyKey", "it is empty, or not printable ASCII", "percent-encode it");
  const { sessionId, workflowId } = idsOf(workflow);
  const body = writeJson({ sessionId, workflowId, payload, initiator, options: { priority } }, "");
  await publisher.settled(signal);
  const { text } = await servers.call({
    method: "POST",
    path: "/api/workflow/start",
    headers: { "Idempotency-Key": idempotencyKey, ...traceHeaders(options) },
    body,
    signal,
    repeat: { withinMs: 9 * 60_000, settledBy: () => false },
  });
  const id = (JSON.parse(text) as { data: { executionId: string } }).data.executionId;
  return { id, wait: (waiting) => wait(servers, id, waiting?.signal) };
}

function idsOf(name: WorkflowName): Exclude<WorkflowName, string> {
  if (typeof name !== "string") return name;
  const slash = name.indexOf("/");
  return { sessionId: slash < 0 ? "default" : name.slice(0, slash), workflowId: name.slice(slash + 1) };
}

async function wait(servers: Servers, id: string, signal?: AbortSignal): Promise<RunOutcome> {
  const get = async (path: string): Promise<unknown> => parseJson((await servers.call({ method: "GET", path, signal })).text);
  const results: RunOutcome["results"] = [];
  for (let polls = 0, cursor = -1; ; polls++) {
    const page = (await get(`/api/executions/${id}/results?afterCursor=${cursor}`)) as ResultsPage;
    cursor = page.nextCursor;
    for (const { kind, nodeId, payload } of page.events) if (kind === "RESULT") results.push({ nodeId, payload });
    if (page.complete) {
      const outcome = { status: page.status, results, truncated: page.truncated, deadLetters: page.deadLetters ?? 0 };
      if (page.status === "SUCCESS") return outcome;
      return { ...outcome, error: ((await get(`/api/executions/${id}`)) as { data: { error?: string } }).data.error };
    }
    await sleep(backOffMs(polls), signal);
  }
}
