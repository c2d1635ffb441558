import { edit, type EditOptions, type EditRequest, handleEdits } from "./edits.js";
import { checkOptions, OrdoError, usage } from "./error.js";
import { type Json, parseJson, writeJson } from "./json.js";
import type { Message } from "./message.js";
import { type BatchItem, encode, type PublishOptions } from "./outgoing.js";
import { Publisher } from "./publisher.js";
import type { Filters, HistoryOptions, LineageOptions, LogOptions, Snapshot, SnapshotOptions, Step } from "./reading.js";
import { history, lineage, listOf, log, snapshot } from "./reading.js";
import { type Run, start, type StartOptions, type WorkflowName } from "./run.js";
import { defaultTimeoutMs, type Query, Servers } from "./servers.js";
import { Feed, type SubscribeOptions, type Subscription } from "./subscription.js";
import { abortWith } from "./waiting.js";

export interface ClientOptions {
  /** Addresses of one bus, as HOST:PORT or URLs, in a list or with commas between. By default the page's own origin, or in Node 127.0.0.1:9858. */
  servers?: string | readonly string[];
  /** An API key. */
  key?: string;
  /** The name on what it publishes. By default the key's, or else "http". */
  application?: string;
  /** How long a call rides out an outage: 30 s by default. */
  timeoutMs?: number;
  /** Lets the server apply edits to this client's editable values. By default they go to `handleEdits`. */
  serverEdits?: boolean;
}

export interface RequestOptions {
  query?: Query;
  /** A string or bytes are sent as they are, and anything else as JSON. */
  body?: unknown;
  signal?: AbortSignal;
  /** How long a GET is retried, where 0 is one attempt; how long any other method waits for its answer. */
  timeoutMs?: number;
  /** Reads a JSON answer in place of `parseJson`. */
  parse?: (text: string) => unknown;
}

/** A connection to a bus. One serves a program or a page, and it contacts no server until it is used. */
export class Client {
  readonly #servers: Servers;
  readonly #publisher: Publisher;
  readonly #serverEdits: boolean;
  readonly #streams = new Set<{ close(): void }>();
  #closed = false;

  constructor(options: ClientOptions = {}) {
    checkOptions(options, new Set(["servers", "key", "application", "timeoutMs", "serverEdits"]));
    const { servers = "location" in globalThis ? location.origin : "127.0.0.1:9858", timeoutMs = defaultTimeoutMs } = options;
    this.#servers = new Servers(servers, options.key, options.application, timeoutMs);
    this.#publisher = new Publisher(this.#servers);
    this.#serverEdits = options.serverEdits ?? false;
  }

  /**
   * Stores a message, and returns its sequence number. The payload is JSON, or bytes if it is a Uint8Array.
   * Messages are stored in the order of the calls, each once, whether or not each is awaited.
   */
  publish(topic: string, payload: unknown, options?: PublishOptions): Promise<number> {
    return this.#store({ ...options, topic, payload });
  }

  /** Takes a topic out of the cache, and returns the void's sequence number. */
  void(topic: string, options?: PublishOptions): Promise<number> {
    return this.#store({ ...options, topic, void: true });
  }

  async #store(item: BatchItem): Promise<number> {
    this.#open();
    return this.#publisher.store([encode(item, this.#serverEdits)], item.ifSequence === undefined, needsAbsence(item));
  }

  /** Stores all of the items with nothing between, or none of them, and returns their sequence numbers. */
  async publishAtomically(items: readonly BatchItem[]): Promise<number[]> {
    this.#open();
    const messages = Array.from(items, (item) => encode(item, this.#serverEdits));
    if (messages.length === 0) return [];
    const first = await this.#publisher.store(messages, false, items.some(needsAbsence));
    return messages.map((_, i) => first + i);
  }

  /** Voids every cached topic that the filters select, and returns how many. It is not repeated if its answer is lost. */
  async voidMatching(filters: Filters): Promise<number> {
    const servers = this.#open();
    const call = {
      method: "POST",
      path: "/api/bus/void",
      body: writeJson({ filters: listOf(filters) }, ""),
      workMs: servers.timeoutMs || defaultTimeoutMs,
    };
    const { text } = await this.#publisher.inTurn(() => servers.call(call));
    return (JSON.parse(text) as { count?: number }).count ?? 0;
  }

  /** The number on the application's last stored message, or 0: where to go on from after a crash. */
  async lastApplicationSequenceNumber(options: { signal?: AbortSignal } = {}): Promise<bigint> {
    checkOptions(options, new Set(["signal"]));
    this.#open();
    await this.#publisher.settled(options.signal);
    return this.#publisher.lastStored(options.signal);
  }

  /** The cached values that the filters select, as of one sequence number. */
  async snapshot<P = Json>(filters: Filters, options: SnapshotOptions = {}): Promise<Snapshot<P>> {
    return snapshot(this.#open(), filters, options);
  }

  /** The journal up to the present, voids included. Pages are fetched as the loop goes. */
  log<P = Json>(filters: Filters, options: LogOptions = {}): AsyncIterable<Message<P>> {
    return log(this.#open(), filters, options);
  }

  /** One topic's retained messages, newest first, voids included. */
  history<P = Json>(topic: string, options: HistoryOptions = {}): AsyncIterable<Message<P>> {
    return history(this.#open(), topic, options);
  }

  /** The cache, a snapshot event, and then every later message. It reconnects for as long as it is open. */
  subscribe<P = Json>(filters: Filters, options: SubscribeOptions = {}): Subscription<P> {
    const feed: Feed<P> = new Feed(this.#open(), this.#publisher, filters, options, () => this.#streams.delete(feed));
    this.#streams.add(feed);
    return feed;
  }

  /** Asks a value's publisher to apply a JSON merge patch, and returns the new value's sequence number. */
  async edit(topic: string, patch: unknown, options: EditOptions = {}): Promise<number> {
    return edit(this.#open(), this.#publisher, topic, patch, options);
  }

  /** Calls the handler with each edit of this application's values, one at a time, until the signal aborts or the handler throws. */
  async handleEdits<P = Json>(
    handler: (request: EditRequest<P>) => unknown,
    options: Pick<SubscribeOptions, "signal" | "onConnection"> = {},
  ): Promise<void> {
    checkOptions(options, new Set(["signal", "onConnection"]));
    const servers = this.#open();
    const ending = new AbortController();
    const release = abortWith(ending, options.signal);
    const stream = { close: () => ending.abort() };
    this.#streams.add(stream);
    try {
      await handleEdits(servers, this.#publisher, handler, ending, options.onConnection);
    } finally {
      this.#streams.delete(stream);
      release();
    }
  }

  /** A message, its cause and inputs, theirs, and so on, latest first. */
  why(sequenceNumber: number, options: LineageOptions = {}): AsyncIterable<Step> {
    return lineage(this.#open(), "why", { sequenceNumber }, options);
  }

  /** A message and all that followed from it, in order. */
  effects(sequenceNumber: number, options: LineageOptions = {}): AsyncIterable<Step> {
    return lineage(this.#open(), "effects", { sequenceNumber }, options);
  }

  /** The messages with this traceId, in order. */
  trace(traceId: string, options: Pick<LineageOptions, "signal"> = {}): AsyncIterable<Step> {
    return lineage(this.#open(), "trace", { traceId }, options);
  }

  /** Starts one run. The payload is an object. */
  async start(workflow: WorkflowName, payload?: unknown, options: StartOptions = {}): Promise<Run> {
    return start(this.#open(), this.#publisher, workflow, payload, options);
  }

  /** Calls any other route. It returns the answer as `parseJson` reads it, or its text if it is not JSON. Only a GET is retried. */
  async request<T = Json>(method: string, path: string, options: RequestOptions = {}): Promise<T> {
    checkOptions(options, new Set(["query", "body", "signal", "timeoutMs", "parse"]));
    const servers = this.#open();
    const { query, body, signal, timeoutMs = servers.timeoutMs, parse = parseJson } = options;
    const verb = method.toUpperCase();
    const reads = verb === "GET" || verb === "HEAD";
    if (!reads && !["POST", "PUT", "PATCH", "DELETE"].includes(verb)) throw usage("method", `it is ${method}`, "use GET, POST or DELETE");
    if (reads && body !== undefined) throw usage("body", `a ${verb} has none`, "use query");
    const timing = reads ? { timeoutMs } : { timeoutMs: 0, workMs: timeoutMs || defaultTimeoutMs };
    const { text, headers } = await servers.call({ method: verb, path, query, signal, ...contentOf(body), ...timing });
    if (text === "") return undefined as T;
    return (headers.get("Content-Type")?.startsWith("application/json") ? parse(text) : text) as T;
  }

  /** Refuses further calls, waits until every publish has its answer, and ends all subscriptions and edit handlers. */
  async close(): Promise<void> {
    this.#closed = true;
    for (const stream of this.#streams) stream.close();
    await this.#publisher.settled();
  }

  #open(): Servers {
    if (this.#closed) throw new OrdoError({ code: "closed", cause: "the client is closed", mend: "make a new one" });
    return this.#servers;
  }
}

function needsAbsence({ ifSequence }: BatchItem): boolean {
  return ifSequence !== undefined && Number(ifSequence) === 0;
}

function contentOf(body: unknown): { body?: string | Uint8Array; headers?: Record<string, string> } {
  if (body === undefined || typeof body === "string") return { body };
  if (body instanceof Uint8Array) return { body, headers: { "Content-Type": "application/octet-stream" } };
  return { body: writeJson(body, "body"), headers: { "Content-Type": "application/json" } };
}
