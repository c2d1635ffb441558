import { parse } from "lossless-json";

export interface PayloadFault {
  words: string;
  offset: number;
}

/** Says what keeps a text from being a run's payload, and where. A blank text is no payload, which is allowed. */
export function faultIn(text: string): PayloadFault | undefined {
  const start = text.search(/\S/);
  if (start < 0) return undefined;
  try {
    parse(text);
  } catch (error) {
    const [, cause = "It nests too deeply", position = start] = /^(.*) at position (\d+)$/s.exec((error as Error).message) ?? [];
    return at(text, Number(position), cause);
  }
  return text[start] === "{" ? undefined : at(text, start, 'A payload is an object. Put this in a field of one, as in {"value": …}');
}

function at(text: string, offset: number, cause: string): PayloadFault {
  const lines = text.slice(0, offset).split("\n");
  return { words: `Line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}: ${cause}.`, offset };
}
