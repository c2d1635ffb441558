// Cuts the server's compact JSON into the texts of its parts, without parsing them.

import { yieldThread } from "./waiting.js";

const itemsPerTask = 1000;

const quote = 0x22;
const comma = 0x2c;
const backslash = 0x5c;
// Setting this bit turns a square bracket into the curly one that faces the same way.
const curly = 0x20;
const opening = 0x7b;
const closing = 0x7d;

/** Returns the index just after the value that begins at `start`. */
export function endOfValue(text: string, start: number): number {
  for (let i = start, depth = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code === quote) {
      for (let inside; ++i < text.length && (inside = text.charCodeAt(i)) !== quote;) if (inside === backslash) i++;
      if (depth === 0) return i + 1;
    } else if ((code | curly) === opening) {
      depth++;
    } else if ((code | curly) === closing) {
      if (depth <= 1) return i + depth;
      depth--;
    } else if (code === comma && depth === 0) {
      return i;
    }
  }
  throw new SyntaxError("the JSON ends early");
}

/** Returns the texts of an object's members. */
export function members(text: string): Map<string, string> {
  const found = new Map<string, string>();
  for (let start = 1; text.charCodeAt(start) === quote;) {
    const colon = endOfValue(text, start);
    const end = endOfValue(text, colon + 1);
    found.set(text.slice(start + 1, colon - 1), text.slice(colon + 1, end));
    start = end + 1;
  }
  return found;
}

/** Reads an object whose first member is an array, such as a page. It returns each item as read, and the other members. */
export async function readListing<T>(text: string, read: (item: string) => T, signal?: AbortSignal): Promise<[items: T[], rest: unknown]> {
  const items: T[] = [];
  let start = text.indexOf("[") + 1;
  while (text[start] !== "]") {
    if (items.length > 0 && items.length % itemsPerTask === 0) {
      await yieldThread();
      signal?.throwIfAborted();
    }
    const end = endOfValue(text, start);
    items.push(read(text.slice(start, end)));
    start = text.charCodeAt(end) === comma ? end + 1 : end;
  }
  return [items, JSON.parse(`{${text.slice(start + 1).replace(/^,/, "")}`)];
}
