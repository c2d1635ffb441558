import { kindOf } from "./fields";
import type { Row } from "./row";

export interface Column {
  /** A name from headerColumns, or a field's id. */
  readonly id: string;
  readonly label: string;
  /** Its first value other than null was a number. Undefined until it has had one. */
  readonly numeric: boolean | undefined;
  /** The length of its longest value so far, up to `longest`. */
  readonly length: number;
}

const longest = 44;

const headerColumns: readonly Column[] = [
  { id: "topic", label: "topic", numeric: false, length: 16 },
  { id: "sequence", label: "sequence", numeric: true, length: 0 },
  { id: "time", label: "time", numeric: false, length: 12 },
  { id: "application", label: "application", numeric: false, length: 0 },
];

export function isField(id: string): boolean {
  return id.startsWith("payload");
}

/** The columns that rows have called for, in the order first seen. They never go or narrow, so the grid holds still. */
export class Columns {
  /** Replaced on each change. */
  list = headerColumns;
  /** Some field has found no room. */
  overflowed = false;
  readonly #places = new Map(headerColumns.map(({ id }, place) => [id, place]));

  constructor(readonly mostFields: number) {}

  noteHeader(row: Row): void {
    this.#fit(0, row.topic.length);
    this.#fit(1, Math.ceil(Math.log10(row.sequence + 1)));
    this.#fit(3, row.application.length);
  }

  noteField(id: string, value: string): void {
    const place = this.#places.get(id) ?? this.#add(id);
    const column = this.list[place];
    if (!column) return;
    if (column.numeric === undefined && value !== "null") this.#change(place, { numeric: kindOf(value) === "number" });
    this.#fit(place, value.startsWith("x") || value.startsWith("!") ? longest : value.length);
  }

  #add(id: string): number {
    const place = this.list.length;
    if (place === headerColumns.length + this.mostFields) {
      this.overflowed = true;
    } else {
      this.#places.set(id, place);
      this.list = [...this.list, { id, label: labelOf(id), numeric: undefined, length: 0 }];
    }
    return place;
  }

  #fit(place: number, length: number): void {
    const fitted = Math.min(length, longest);
    if (fitted > (this.list[place]?.length ?? longest)) this.#change(place, { length: fitted });
  }

  #change(place: number, change: Partial<Column>): void {
    this.list = this.list.map((column, at) => (at === place ? { ...column, ...change } : column));
  }
}

/** A field goes by its path, and keeps "payload" before that only where two columns could otherwise share a name. */
function labelOf(id: string): string {
  const path = id.replace(/^payload(\.|(?=\[))/, "");
  return isField(path) || headerColumns.some(({ label }) => label === path) ? id : path;
}
