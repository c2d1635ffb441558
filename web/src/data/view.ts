import { fieldOf } from "./fields";
import { comparer, type Key, keyOf, parseSort, type Sort } from "./order";
import type { Row } from "./row";
import { searcher } from "./search";
import { SortedList } from "./sortedList";

/** As in the page's URL. */
export interface Query {
  sort: string;
  search: string;
}

interface Entry extends Key {
  row: Row;
}

/** The rows that pass a search, kept in order as they change. */
export class View {
  readonly sort: Sort;
  readonly #passes: (row: Row) => boolean;
  readonly #entries = new Map<string, Entry>();
  readonly #list: SortedList<Entry>;

  constructor(readonly query: Query) {
    this.sort = parseSort(query.sort);
    this.#passes = searcher(query.search);
    this.#list = new SortedList<Entry>(comparer(this.sort));
  }

  get size(): number {
    return this.#list.size;
  }

  at(index: number): Row | undefined {
    return this.#list.at(index)?.row;
  }

  indexOf(topic: string): number | undefined {
    const entry = this.#entries.get(topic);
    return entry && this.#list.indexOf(entry);
  }

  rows(): Row[] {
    return this.#list.all().map(({ row }) => row);
  }

  /** `field` is the row's value in the sorted column, if the caller has come across it. */
  put(row: Row, field?: string): void {
    if (!this.#passes(row)) return this.delete(row.topic);
    const entry = this.#entries.get(row.topic);
    const { rank, near, text, tie } = keyOf(this.#sortedValue(row, field), row.tie);
    if (!entry) {
      const added = { rank, near, text, tie, row };
      this.#entries.set(row.topic, added);
      return this.#list.add(added);
    }
    const moves = rank !== entry.rank || text !== entry.text;
    if (moves) this.#list.delete(entry);
    // Even an equal text is replaced, since it may be a part of the old payload.
    [entry.rank, entry.near, entry.text, entry.row] = [rank, near, text, row];
    if (moves) this.#list.add(entry);
  }

  delete(topic: string): void {
    const entry = this.#entries.get(topic);
    if (!entry) return;
    this.#entries.delete(topic);
    this.#list.delete(entry);
  }

  #sortedValue(row: Row, field: string | undefined): string | undefined {
    switch (this.sort.column) {
      case "sequence":
      case "time": // the sequencer's clock never falls
        return String(row.sequence);
      case "application":
        return JSON.stringify(row.application);
      case "topic":
        return undefined; // the tie decides
      default:
        return field ?? fieldOf(row.payload, this.sort.column);
    }
  }
}
