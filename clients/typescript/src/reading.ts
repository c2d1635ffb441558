import { checkOptions, OrdoError, usage } from "./error.js";
import { type Json, parseJson } from "./json.js";
import { type Message, messageFrom } from "./message.js";
import { readListing } from "./scan.js";
import type { Query, Servers } from "./servers.js";

/** One filter or several, such as "Quote" or "Quote/ebs/fx". */
export type Filters = string | readonly string[];

/** A sequence number, a `sequencerNanoTime`, a Date, or a time in words such as "09:30" (UTC) or "-15m". */
export type Moment = number | bigint | string | Date;

export interface SnapshotOptions {
  /** Only values for which this expression is true. */
  where?: string;
  /** The cache as it was then. */
  asOf?: Moment;
  signal?: AbortSignal;
}

export interface Snapshot<P = Json> {
  /** In sequence order. */
  messages: Message<P>[];
  sequenceNumber: number;
  /** For a subscription's `after`. */
  position: string;
}

/** Both ends are included. */
export interface LogOptions {
  from?: Moment;
  to?: Moment;
  signal?: AbortSignal;
}

export interface HistoryOptions {
  /** Only messages with a lower sequence number. */
  before?: number;
  signal?: AbortSignal;
}

export interface LineageOptions {
  /** Follows causes, and not other inputs. */
  causesOnly?: boolean;
  signal?: AbortSignal;
}

/** One message of a lineage. */
export interface Step {
  sequenceNumber: number;
  /** The earlier step that led to this one, and how. */
  via?: number;
  link?: "cause" | "input" | "lookup";
  /** The time from its cause to it. */
  tookNanos?: number | bigint;
  /** Set if Ordo's own engine published it. */
  workflow?: {
    sessionId: string;
    workflowId: string;
    version: number;
    executionId?: string;
    nodes: string[];
    attempts: number;
    lookups?: number[];
  };
  /** Retention has taken it, or its cause, from the journal. */
  trimmed?: boolean;
  causeTrimmed?: boolean;
  /** The key may not read it. */
  hidden?: boolean;
  /** Absent if it is hidden or gone. */
  message?: Message;
}

const pageSize = 1000;

export function listOf(filters: Filters): readonly string[] {
  const list = [filters].flat();
  // To the server, no filter means everything.
  if (list.length === 0 || list.some((filter) => typeof filter !== "string"))
    throw usage("filters", "there is none", 'give a string or a list; "*" is everything');
  return list;
}

export async function snapshot<P>(servers: Servers, filters: Filters, options: SnapshotOptions): Promise<Snapshot<P>> {
  checkOptions(options, new Set(["where", "asOf", "signal"]));
  const query = { filter: listOf(filters), where: options.where || undefined, asOf: options.asOf };
  const { text } = await servers.call({ method: "GET", path: "/api/bus/snapshot", query, signal: options.signal });
  const [messages, rest] = await readListing(text, messageFrom<P>, options.signal);
  return { messages, ...(rest as Omit<Snapshot, "messages">) };
}

/** Finds the end of the journal, by a snapshot of next to nothing. */
export function present(servers: Servers, filters: readonly string[], signal?: AbortSignal): Promise<Omit<Snapshot, "messages">> {
  const [type, source = "*", group = "*", ...rest] = (filters[0] as string).split("/");
  const id = rest.length === 0 || rest.join() === "*" ? "-" : rest.join("/");
  return snapshot(servers, `${type}/${source}/${group}/${id}`, { signal }).catch((error: unknown) => {
    if (!(error instanceof OrdoError) || error.code === "unavailable") throw error;
    // The key is limited to other ids, or the filter is bad and the error should quote it as it was given.
    return snapshot(servers, filters, { where: "false", signal });
  });
}

export async function* log<P>(servers: Servers, filters: Filters, options: LogOptions): AsyncIterable<Message<P>> {
  checkOptions(options, new Set(["from", "to", "signal"]));
  const { from, to, signal } = options;
  const query: Query = { filter: listOf(filters), from, to, limit: pageSize };
  let end: number | undefined;
  do {
    const { text, headers } = await servers.call({ method: "GET", path: "/api/bus/log", query, signal });
    query.cursor = headers.get("X-Next-Cursor") ?? undefined;
    // Each page reads to its own present, so on a busy bus a slow loop would never end.
    if (query.cursor) end ??= (await present(servers, listOf(filters), signal)).sequenceNumber;
    const [messages] = await readListing(text, messageFrom<P>, signal);
    for (const message of messages) {
      if (message.header.sequenceNumber > (end ?? Infinity)) return;
      yield message;
    }
  } while (query.cursor);
}

export async function* history<P>(servers: Servers, topic: string, options: HistoryOptions): AsyncIterable<Message<P>> {
  checkOptions(options, new Set(["before", "signal"]));
  const query: Query = { topic, before: options.before };
  do {
    const { text } = await servers.call({ method: "GET", path: "/api/bus/history", query, signal: options.signal });
    const [messages, rest] = await readListing(text, messageFrom<P>, options.signal);
    query.before = (rest as { nextBefore?: number }).nextBefore;
    yield* messages;
  } while (query.before);
}

export async function* lineage(servers: Servers, question: string, subject: Query, options: LineageOptions): AsyncIterable<Step> {
  checkOptions(options, new Set(["causesOnly", "signal"]));
  const query: Query = { ...subject, causesOnly: options.causesOnly || undefined };
  do {
    const { text } = await servers.call({ method: "GET", path: `/api/bus/${question}`, query, signal: options.signal });
    const [steps, rest] = await readListing(text, stepFrom, options.signal);
    query.cursor = (rest as { cursor?: string }).cursor;
    yield* steps;
  } while (query.cursor);
}

function stepFrom(text: string): Step {
  const key = ',"message":';
  const cut = text.indexOf(key);
  const step = parseJson(cut < 0 ? text : `${text.slice(0, cut)}}`) as unknown as Step;
  if (cut >= 0) step.message = messageFrom(text.slice(cut + key.length, -1));
  return step;
}
