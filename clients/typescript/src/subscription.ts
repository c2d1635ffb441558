import { checkOptions, usage } from "./error.js";
import type { Json } from "./json.js";
import { type Message, messageFrom } from "./message.js";
import type { Publisher } from "./publisher.js";
import { type Filters, listOf, type Moment, present } from "./reading.js";
import type { Query, Servers } from "./servers.js";
import { type ConnectionState, follow } from "./stream.js";
import { abortWith, Bell } from "./waiting.js";

export interface SubscribeOptions {
  /** Starts at this sequence number or time, or at "now", with no snapshot. */
  from?: Moment;
  /** Resumes after a position that came with the same filters. It wins over `from`. */
  after?: string;
  /** Only values for which this expression is true. */
  where?: string;
  /** Of what a topic had while the reader was behind, only the newest. */
  conflate?: boolean;
  /** Closes the subscription. */
  signal?: AbortSignal;
  /** Called when the connection is made or lost. */
  onConnection?: (state: ConnectionState) => void;
}

/** More kinds may come. */
export type Event<P = Json> =
  /** A value; a topic that has left the cache; or one that no longer passes `where`. */
  | { kind: "message" | "void" | "leave"; message: Message<P> }
  /** The events so far add up to the cache as of this number. */
  | { kind: "snapshot"; sequenceNumber: number }
  /** Every `CACHE` value numbered this or lower has left the cache. */
  | { kind: "evict"; through: number };

/** One stream of events, with no gap and no repeat. Leaving a loop over it closes it. */
export interface Subscription<P = Json> extends AsyncIterable<Event<P>> {
  /** The same events, as many at a time as have arrived. */
  batches(): AsyncIterable<Event<P>[]>;
  /** Just after the last event that was handed out, for `after`. It is undefined until the server has given one. */
  readonly position: string | undefined;
  /** Ends any loop over it, and drops the events that were not handed out. */
  close(): void;
}

const known = new Set(["from", "after", "where", "conflate", "signal", "onConnection"]);
const mostCharacters = 32 << 20;
// The server can conflate only what it has not sent.
const mostConflatedCharacters = 1 << 20;

/** A position is BUS.EPOCH.SEQUENCE, with a fourth number inside a snapshot. */
const partsOf = (position: string): string[] => position.split(".");

export class Feed<P> implements Subscription<P> {
  readonly #closing = new AbortController();
  readonly #bell = new Bell();
  #ended?: { error: unknown };

  /** What has arrived. Those before #next have been handed out. */
  #events: Event<P>[] = [];
  #positions: (string | undefined)[] = [];
  #next = 0;
  #characters = 0;
  #handed?: string;

  /** Where the next connection starts: after #received if there is one. */
  #received?: string;
  #from?: Moment;
  /** A snapshot event is still to come. */
  #owesSnapshot: boolean;
  /** After a snapshot that was cut, the number at which the changes since have made up for it. */
  #completeAt?: number;
  /** This connection does without the conflation that was asked for. */
  #unconflated = false;

  constructor(servers: Servers, publisher: Publisher, filters: Filters, options: SubscribeOptions, onEnd: () => void) {
    checkOptions(options, known);
    const { after, from, where, conflate, signal, onConnection } = options;
    if (after !== undefined && (typeof after !== "string" || !/^[\d.]+(~\d+)?$/.test(after))) {
      throw usage("after", "it is not a position", "give one whole; for a sequence number use from");
    }
    const filter = listOf(filters);
    const [received, completeAt] = after?.split("~") ?? [];
    this.#handed = after;
    this.#received = received;
    this.#from = from;
    this.#completeAt = completeAt ? Number(completeAt) : undefined;
    this.#owesSnapshot = received ? partsOf(received).length > 3 || completeAt !== undefined : from === undefined;

    const closing = this.#closing.signal;
    closing.addEventListener("abort", () => this.#bell.ring());
    const release = abortWith(this.#closing, signal);
    const prepare = async (): Promise<Query> => {
      if (this.#from === "now" && !this.#received) {
        // Pinned first, or a reconnect would move it. Taking a turn puts it before this client's later publishes.
        const now = await publisher.inTurn(() => present(servers, filter, closing));
        if (now.sequenceNumber === 0) this.#from = 1;
        else this.#handed = this.#received = now.position;
      }
      await this.#bell.until(() => this.#events.length === 0 || closing.aborted);
      // Conflation could put off, until after #completeAt, a topic that the cut left out.
      this.#unconflated = Boolean(conflate && this.#owesSnapshot && this.#received);
      const start = this.#received ? { after: this.#received } : { from: this.#from };
      return { filter, where: where || undefined, conflate: (conflate && !this.#unconflated) || undefined, ...start };
    };
    const wantsBreak = (): boolean => {
      this.#bell.ring();
      if (this.#owesSnapshot || !conflate) return this.#characters > mostCharacters;
      return this.#unconflated || this.#characters > mostConflatedCharacters;
    };
    void follow(servers, { path: "/api/bus/stream", prepare, take: this.#take.bind(this), wantsBreak, onConnection }, closing)
      .catch((error: unknown) => (this.#ended = { error }))
      .finally(() => {
        release();
        onEnd();
        this.#bell.ring();
      });
  }

  get position(): string | undefined {
    return this.#handed;
  }

  close(): void {
    this.#closing.abort();
  }

  async *[Symbol.asyncIterator](): AsyncIterator<Event<P>> {
    try {
      while (await this.#arrival()) {
        while (this.#events.length > 0 && !this.#closing.signal.aborted) {
          const event = this.#events[this.#next] as Event<P>;
          this.#handOut(this.#next + 1);
          yield event;
        }
      }
    } finally {
      this.close();
    }
  }

  async *batches(): AsyncIterable<Event<P>[]> {
    try {
      while (await this.#arrival()) {
        const events = this.#events.slice(this.#next);
        if (events.length === 0) continue; // another loop was first
        this.#handOut(this.#events.length);
        yield events;
      }
    } finally {
      this.close();
    }
  }

  /** Waits for an event. What arrived before a failure is handed out before it. */
  async #arrival(): Promise<boolean> {
    const { signal } = this.#closing;
    await this.#bell.until(() => this.#events.length > 0 || signal.aborted || this.#ended !== undefined);
    if (this.#ended && this.#events.length === 0 && !signal.aborted) throw this.#ended.error;
    return !signal.aborted;
  }

  #handOut(next: number): void {
    this.#handed = this.#positions[next - 1];
    this.#next = next;
    if (next < this.#events.length) return;
    this.#events = [];
    this.#positions = [];
    this.#next = this.#characters = 0;
    this.#bell.ring();
  }

  #take(name: string, id: string | undefined, data: string): void {
    const sequenceNumber = (): number => (id ? Number(partsOf(id)[2]) : 0);
    if (this.#completeAt !== undefined && sequenceNumber() > this.#completeAt) this.#completeSnapshot(this.#completeAt);

    if (id) this.#received = id;
    else if (name === "snapshot" || name === "heartbeat") this.#from = 1; // an empty bus has no position
    if (name === "message" || name === "leave") {
      const message = messageFrom<P>(data);
      this.#push({ kind: name === "message" && message.header.voided ? "void" : name, message }, data.length);
    } else if (name === "evict") {
      this.#push({ kind: "evict", through: (JSON.parse(data) as { through: number }).through }, data.length);
    } else if (name === "snapshot") {
      this.#completeAt = (JSON.parse(data) as { completeAt: number }).completeAt;
    } else if (this.#events.length > 0) {
      this.#positions[this.#events.length - 1] = this.#receivedPosition();
    } else if (!this.#closing.signal.aborted) {
      this.#handed = this.#receivedPosition();
    }

    if (this.#completeAt !== undefined && sequenceNumber() >= this.#completeAt) this.#completeSnapshot(this.#completeAt);
  }

  #completeSnapshot(sequenceNumber: number): void {
    this.#completeAt = undefined;
    this.#owesSnapshot = false;
    this.#push({ kind: "snapshot", sequenceNumber }, 0);
  }

  #push(event: Event<P>, characters: number): void {
    this.#events.push(event);
    this.#positions.push(this.#receivedPosition());
    this.#characters += characters;
  }

  /** It carries #completeAt, so that a subscription which resumes from it still gives the snapshot event. */
  #receivedPosition(): string | undefined {
    return this.#completeAt === undefined ? this.#received : `${this.#received}~${this.#completeAt}`;
  }
}
