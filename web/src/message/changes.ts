import type { Message } from "@ordo-bus/client";
import { fieldsOf } from "../data/fields";

/** A field's JSON text before and after. A side is missing where the field is. */
export interface Change {
  field: string;
  was?: string;
  now?: string;
}

/** Compares text, so that 1.0 to 1.00, and the last digit of a 64-bit integer, both count. */
export function changesBetween(was: string, now: string): Change[] {
  const [before, after] = [fieldsOf(was), fieldsOf(now)];
  return [...new Set([...after.keys(), ...before.keys()])]
    .filter((id) => before.get(id) !== after.get(id))
    .map((id) => ({ field: id.replace(/^payload\.?/, ""), was: before.get(id), now: after.get(id) }));
}

/** For each of a topic's messages, latest first: the cached value that it followed, if that is among them. */
export function valuesBefore(messages: readonly Message[]): (Message | undefined)[] {
  let value: Message | undefined;
  return [...messages]
    .reverse()
    .map((message) => {
      const before = value;
      if (message.header.voided) value = undefined;
      else if (message.header.cacheMode !== "DO_NOT_CACHE") value = message;
      return before;
    })
    .reverse();
}
