import { parseJson } from "@ordo-bus/client";
import { LosslessNumber, parse } from "lossless-json";

/** As parseJson, but a number that would be written back another way, such as 1.10, keeps its text. */
export function parseExactly(text: string): unknown {
  if (!text.includes('"payload"')) return parseJson(text); // the server's own figures need no such care
  const parseNumber = (digits: string): unknown => {
    const value = parseJson(digits) as number | bigint;
    return String(value) === digits ? value : new LosslessNumber(digits);
  };
  return parse(text, null, { parseNumber, onDuplicateKey: ({ newValue }) => newValue });
}

/** A value that the server sent, as text to show. It takes any depth, and a number such as 1e999, both of which stringifyJson refuses. */
export function jsonText(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(jsonText).join()}]`;
  if (typeof value === "number" || typeof value === "bigint" || value instanceof LosslessNumber) return String(value);
  if (typeof value !== "object" || value === null) return JSON.stringify(value ?? null);
  const members = Object.entries(value).map(([name, member]) => `${JSON.stringify(name)}:${jsonText(member)}`);
  return `{${members.join()}}`;
}
