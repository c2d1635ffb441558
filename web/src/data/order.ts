import { compareNumber } from "lossless-json";
import { kindOf, plainText } from "./fields";

export interface Sort {
  column: string;
  descending: boolean;
}

/** In a URL, a sort is a column's id, after a minus if it descends. */
export function parseSort(text: string): Sort {
  return { column: text.replace(/^-/, "") || "topic", descending: text.startsWith("-") };
}

/** Where a row belongs. Numbers come before other values; null and absent values are last in both directions. */
export interface Key {
  rank: 0 | 1 | 2;
  /** The nearest double, which settles most comparisons. */
  near: number;
  text: string;
  /** The topic, as natural() gives it. */
  tie: string;
}

export function keyOf(value: string | undefined, tie: string): Key {
  if (value === undefined || value === "null") return { rank: 2, near: 0, text: "", tie };
  if (kindOf(value) === "number") return { rank: 0, near: Number(value), text: value, tie };
  return { rank: 1, near: 0, text: natural(plainText(value)), tie };
}

export function comparer({ column, descending }: Sort): (a: Key, b: Key) => number {
  const sign = descending ? -1 : 1;
  if (column === "topic") return (a, b) => sign * compareText(a.tie, b.tie);
  return (a, b) => {
    if (a.rank !== b.rank) return a.rank === 2 || b.rank === 2 ? a.rank - b.rank : sign * (a.rank - b.rank);
    if (a.near !== b.near) return a.near < b.near ? -sign : sign;
    return sign * (a.rank === 0 ? compareNumber(a.text, b.text) : compareText(a.text, b.text)) || compareText(a.tie, b.tie);
  };
}

function compareText(a: string, b: string): number {
  return a < b ? -1 : a === b ? 0 : 1;
}

/**
 * Text that sorts as people expect under <: case is ignored, and 9 comes before 10. Different texts never give the same.
 * It is worked out once for a row, whereas Intl.Collator would work at every comparison.
 */
export function natural(text: string): string {
  const folded = text.toLowerCase().replace(/0*(\d+)/g, (_, digits: string) => `0${String.fromCharCode(digits.length)}${digits}`);
  return [folded, text].join("\0");
}
