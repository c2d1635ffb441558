import { parse } from "lossless-json";
import { OrdoError } from "./error.js";

/** A JSON value. An integer that a number cannot hold is a bigint. */
export type Json = null | boolean | number | bigint | string | Json[] | { [key: string]: Json };

// 2^53 has 16 digits. A match inside a string costs only time.
const longInteger = /(?:^|[\s:,[])-?\d{16,}(?![\d.eE])/;

export function mayHoldBigint(text: string): boolean {
  return longInteger.test(text);
}

function parseNumber(text: string): number | bigint {
  const number = Number(text);
  return Number.isSafeInteger(number) || /[.eE]/.test(text) ? number : BigInt(text);
}

/** As `JSON.parse`, except that an integer beyond `Number.MAX_SAFE_INTEGER` is a bigint. */
export function parseJson(text: string): Json {
  return (mayHoldBigint(text) ? parse(text, null, { parseNumber, onDuplicateKey: ({ newValue }) => newValue }) : JSON.parse(text)) as Json;
}

/** What `rawJson` returns. */
export class RawJson {
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  toString(): string {
    return this.#text;
  }
}

/** A value that is sent as this JSON text, with its order of keys and every digit. */
export function rawJson(text: string): RawJson {
  try {
    JSON.parse(text);
  } catch (error) {
    throw new OrdoError({
      code: "invalid-message",
      cause: `the text is not JSON: ${(error as Error).message}`,
      mend: "give one JSON value",
    });
  }
  // Half a surrogate pair has no UTF-8 form, but it has an escape.
  return new RawJson(text.replace(/\p{Surrogate}/gu, (half) => JSON.stringify(half).slice(1, -1)));
}

/** As `JSON.stringify`, except that it writes bigints and `rawJson`, and refuses what it would turn into `null` or `{}`. */
export function stringifyJson(value: unknown): string {
  return writeJson(value, "value");
}

/** `name` is what an error calls the value. */
export function writeJson(value: unknown, name: string): string {
  return write(value, [name]);
}

const deepest = 512;

// lossless-json's own stringify writes NaN as null, and cannot place a raw text.
function write(value: unknown, path: (string | number)[]): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "number" && !Number.isFinite(value)) throw unwritable(path, String(value), "send null or a string");
  if (typeof value === "number" || typeof value === "bigint" || typeof value === "boolean" || value === null) return String(value);
  if (typeof value !== "object")
    throw unwritable(path, value === undefined ? "undefined" : `a ${typeof value}`, "send null, or leave it out");
  if (value instanceof RawJson) return value.toString();
  if (path.length > deepest) throw unwritable(path.slice(0, 4), `a value that holds itself, or nests over ${deepest} deep,`, "flatten it");
  if (value instanceof Date && Number.isNaN(value.getTime())) throw unwritable(path, "an invalid Date", "send null");
  const plain =
    "toJSON" in value && typeof value.toJSON === "function" && !ArrayBuffer.isView(value) ? (value.toJSON as () => unknown)() : value;
  return typeof plain === "object" && plain !== null ? writeMembers(plain, path) : write(plain, path);
}

function writeMembers(value: object, path: (string | number)[]): string {
  const last = path.length;
  let text = "";
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length; i++) {
      path[last] = i;
      text += (i ? "," : "") + write(value[i], path);
    }
    path.length = last;
    return `[${text}]`;
  }
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (kind !== "Object") throw unwritable(path, `this ${kind}`, "turn it into an object, an array or a string");
  for (const [key, member] of Object.entries(value)) {
    if (member === undefined) continue;
    path[last] = key;
    text += `${text && ","}${JSON.stringify(key)}:${write(member, path)}`;
  }
  path.length = last;
  return `{${text}}`;
}

function unwritable(path: (string | number)[], what: string, mend: string): OrdoError {
  const at = path.reduce<string>((place, step) => (typeof step === "number" ? `${place}[${step}]` : `${place}${place && "."}${step}`), "");
  return new OrdoError({ code: "invalid-message", at, cause: `${what} has no JSON form`, mend });
}
