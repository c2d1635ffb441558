import { type Client, OrdoError } from "@ordo-bus/client";
import { inSlices } from "./slices";
import { Store } from "./store";
import type { Query } from "./view";

export interface FeedState {
  /** What the store holds. */
  shown?: "live" | "past";
  /** For the past: the sequence number that was asked for, or that a time led to. */
  sequenceNumber?: number;
  /** A snapshot is on its way. */
  loading: boolean;
  disconnected?: boolean;
  /** The stream's position was lost, and it began again. */
  restarted?: boolean;
  error?: unknown;
}

export function isLost(error: unknown): boolean {
  return error instanceof OrdoError && error.code === "position-lost";
}

/** Changes are drawn some 15 times a second, which is more than can be read. The frames between are left for scrolling. */
const restMs = 60;

/** Keeps a store filled with the present or a past moment, and tells React when to draw. */
export class Feed {
  store: Store;
  /** Replaced on each change. */
  state: FeedState = { loading: true };
  /** Rises whenever there is something new to draw. */
  frame = 0;

  #query: Query = { sort: "", search: "" };
  #arranging?: AbortController;
  #frameAsked = false;
  #drawnAt = -Infinity;
  readonly #listeners = new Set<() => void>();

  constructor(
    readonly client: Client,
    readonly filter: string,
    readonly where: string | undefined,
  ) {
    this.store = new Store(this.#query);
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };

  arrange(query: Query): void {
    this.#query = query;
    this.#arranging?.abort();
    const { signal } = (this.#arranging = new AbortController());
    inSlices(this.store.arrange(query), signal, this.#redraw).catch((error: unknown) => signal.aborted || this.#change({ error }));
  }

  /** Shows a moment, or else the present, until the signal aborts. What was shown stays until its successor is whole. */
  open(asOf: string | undefined, signal: AbortSignal): void {
    this.#change({ loading: true, error: undefined, disconnected: false, restarted: false });
    const filling = asOf === undefined ? this.#follow(signal) : this.#recall(asOf, signal);
    filling.catch((error: unknown) => signal.aborted || this.#change({ loading: false, error }));
  }

  dismissRestart(): void {
    this.#change({ restarted: false });
  }

  async #follow(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        return await this.#stream(signal);
      } catch (error) {
        if (signal.aborted || !isLost(error)) throw error;
        this.#change({ loading: true, restarted: true });
      }
    }
  }

  async #stream(signal: AbortSignal): Promise<void> {
    const store = new Store(this.#query);
    if (this.store.size === 0) this.#show(store, { shown: "live" });
    const onConnection = ({ connected }: { connected: boolean }): void => {
      if (!signal.aborted) this.#change({ disconnected: !connected });
    };
    // With conflation, a tab that falls behind skips to each topic's newest value.
    for await (const events of this.client
      .subscribe([this.filter], { where: this.where, conflate: true, signal, onConnection })
      .batches()) {
      await inSlices(store.apply(events), signal, this.#redraw);
      if (events.some(({ kind }) => kind === "snapshot")) this.#show(store, { shown: "live", loading: false });
    }
  }

  async #recall(asOf: string, signal: AbortSignal): Promise<void> {
    const { messages, sequenceNumber } = await this.client.snapshot([this.filter], { where: this.where, asOf, signal });
    const store = new Store(this.#query);
    await inSlices(store.apply(messages.map((message) => ({ kind: "message", message }))), signal);
    this.#show(store, { shown: "past", sequenceNumber, loading: false });
  }

  #show(store: Store, change: Partial<FeedState>): void {
    if (store !== this.store) {
      this.store = store;
      this.arrange(this.#query);
    }
    this.#change(change);
  }

  #change(change: Partial<FeedState>): void {
    this.state = { ...this.state, ...change };
    this.#redraw();
  }

  /** A hidden tab gets no frames, so it draws nothing and has one request waiting. */
  readonly #redraw = (): void => {
    if (this.#frameAsked) return;
    this.#frameAsked = true;
    requestAnimationFrame(this.#draw);
  };

  readonly #draw = (now: number): void => {
    if (now < this.#drawnAt + restMs) return void requestAnimationFrame(this.#draw);
    [this.#frameAsked, this.#drawnAt] = [false, now];
    this.frame++;
    this.#listeners.forEach((listener) => listener());
  };
}
