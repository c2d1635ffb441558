import { eachField, plainText } from "./fields";
import type { Row } from "./row";

/** A row passes if each word is somewhere in its topic, its application or a field's value, in any case. */
export function searcher(search: string): (row: Row) => boolean {
  const words = (search.match(/\S+/g) ?? []).map((word) => new RegExp(word.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"), "iu"));
  return (row) => words.every((word) => word.test(row.topic) || word.test(row.application) || isInValues(word, row.payload));
}

function isInValues(word: RegExp, payload: string): boolean {
  // Most rows are ruled out unread. An escape could hide the word, and a match could be in a field's name.
  if (payload.startsWith("{") && !word.test(payload) && !payload.includes("\\")) return false;
  let found = false;
  eachField(payload, (_, value) => (found ||= word.test(plainText(value))));
  return found;
}
