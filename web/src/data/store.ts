import type { Event, Message } from "@ordo-bus/client";
import { Columns } from "./columns";
import { eachField } from "./fields";
import { type Row, rowOf } from "./row";
import { type Query, View } from "./view";

export const limits = { rows: 250_000, fields: 200, characters: 256 << 20 };

/** Work that its caller may pause at each yield. */
export type Steps = Generator<void, void>;

/** A copy of the cached values that a subscription selects. It touches no clock, socket or page. */
export class Store {
  readonly columns: Columns;
  view: View;
  /** Some value has found no room. */
  overflowed = false;
  /** The first and the latest value that came. */
  first?: Row;
  latest?: Row;
  updates = 0;

  readonly #rows = new Map<string, Row>();
  /** The CACHE rows. Messages come in sequence order, so the oldest is first. */
  readonly #evictable = new Set<Row>();
  /** The view that is being built. It follows changes too, and the old one is shown until it is whole. */
  #next?: View;
  #characters = 0;

  constructor(
    query: Query,
    readonly bounds = limits,
  ) {
    this.view = new View(query);
    this.columns = new Columns(bounds.fields);
  }

  get size(): number {
    return this.#rows.size;
  }

  get arranging(): boolean {
    return this.#next !== undefined;
  }

  get(topic: string): Row | undefined {
    return this.#rows.get(topic);
  }

  *apply(events: Iterable<Event>): Steps {
    for (const event of events) {
      if (event.kind === "evict") yield* this.#evict(event.through);
      else if (event.kind === "message") this.#put(event.message);
      else if (event.kind !== "snapshot") this.#delete(event.message.topic);
      yield;
    }
  }

  /** Sorts and searches anew. A later call ends an earlier one. */
  *arrange(query: Query): Steps {
    const same = query.sort === this.view.query.sort && query.search === this.view.query.search;
    const next = (this.#next = same ? undefined : new View(query));
    if (!next) return;
    for (const row of this.#rows.values()) {
      next.put(row);
      yield;
      if (this.#next !== next) return;
    }
    [this.view, this.#next] = [next, undefined];
  }

  #put(message: Message): void {
    const { cacheMode } = message.header;
    if (cacheMode === "DO_NOT_CACHE") return;
    const before = this.#rows.get(message.topic);
    const row = rowOf(message, before);
    const growth = row.payload.length - (before?.payload.length ?? 0);
    this.first ??= row;
    this.latest = row;
    this.updates++;
    if ((!before && this.size >= this.bounds.rows) || this.#characters + growth > this.bounds.characters) {
      this.overflowed = true;
      return this.#delete(row.topic); // a missing row misleads less than an old one
    }
    this.#characters += growth;
    this.#rows.set(row.topic, row);
    if (before) this.#evictable.delete(before);
    if (cacheMode === "CACHE") this.#evictable.add(row);
    this.#show(row);
  }

  /** One pass over the payload finds new columns and the value to sort by. */
  #show(row: Row): void {
    let sorted: string | undefined;
    this.columns.noteHeader(row);
    eachField(row.payload, (id, value) => {
      this.columns.noteField(id, value);
      if (id === this.view.sort.column) sorted = value;
    });
    this.view.put(row, sorted);
    this.#next?.put(row);
  }

  #delete(topic: string): void {
    const row = this.#rows.get(topic);
    if (!row) return;
    this.#characters -= row.payload.length;
    this.#rows.delete(topic);
    this.#evictable.delete(row);
    this.view.delete(topic);
    this.#next?.delete(topic);
  }

  *#evict(through: number): Steps {
    for (const row of this.#evictable) {
      if (row.sequence > through) return;
      this.#delete(row.topic);
      yield;
    }
  }
}
