// A payload is read as text and never parsed into values, which would lose digits and the order of keys.
//
// A field's id is its path: payload.leg.price, or payload["a.b"] for a name that a dot would make unclear.
// Its value is its JSON text. Two more kinds of text stand for what is not JSON: x and hex digits for bytes,
// and ! and a size for a payload too large to keep.

export type Kind = "number" | "string" | "boolean" | "null" | "array" | "object" | "bytes" | "large";

/** Objects nested deeper than this stay whole, in one column. */
export const deepestField = 8;

const kinds: Record<string, Kind> = {
  '"': "string",
  t: "boolean",
  f: "boolean",
  n: "null",
  "[": "array",
  "{": "object",
  x: "bytes",
  "!": "large",
};

export function kindOf(value: string): Kind {
  return kinds[value.charAt(0)] ?? "number";
}

/** The text that a JSON string holds. */
export function unquote(value: string): string {
  return value.includes("\\") ? (JSON.parse(value) as string) : value.slice(1, -1);
}

/** A value as it is searched, copied and exported. */
export function plainText(value: string): string {
  switch (kindOf(value)) {
    case "string":
      return unquote(value);
    case "bytes":
      return `0${value}`;
    case "large":
      return `(${value.slice(1)} bytes, too large for the grid)`;
    default:
      return value;
  }
}

/** Calls visit for each field of compact JSON, in order. */
export function eachField(payload: string, visit: (id: string, value: string) => void): void {
  namesRead = 0;
  if (payload.charCodeAt(0) === openBrace) visitMembers(payload, 0, "payload", 1, visit);
  else if (payload !== "") visit("payload", payload);
}

export function fieldsOf(payload: string): Map<string, string> {
  const fields = new Map<string, string>();
  eachField(payload, (id, value) => fields.set(id, value));
  return fields;
}

export function fieldOf(payload: string, wanted: string): string | undefined {
  let found: string | undefined;
  eachField(payload, (id, value) => id === wanted && (found = value));
  return found;
}

/** The names that lead from the payload to a field. */
export function pathOf(id: string): string[] {
  return [...id.matchAll(/\.([^.[]+)|\[("(?:[^"\\]|\\.)*")\]/gs)].map(([, name, quoted = ""]) => name ?? unquote(quoted));
}

const [quote, comma, backslash, openBracket, closeBracket, openBrace, closeBrace] = [...'",\\[]{}'].map((mark) => mark.charCodeAt(0));

/** Returns the place after the object that begins at start. */
function visitMembers(text: string, start: number, parent: string, depth: number, visit: (id: string, value: string) => void): number {
  let at = start + 1;
  while (text.charCodeAt(at) === quote) {
    const { id, quoted } = nameAt(text, at, parent);
    const colon = at + quoted.length;
    at = colon + 1;
    if (depth < deepestField && text.charCodeAt(at) === openBrace && text.charCodeAt(at + 1) !== closeBrace) {
      at = visitMembers(text, at, id, depth + 1, visit);
    } else {
      at = endOfValue(text, at);
      visit(id, text.slice(colon + 1, at));
    }
    if (text.charCodeAt(at) === comma) at++;
  }
  return at + 1;
}

interface Name {
  parent: string;
  quoted: string;
  id: string;
}

/** The last payload's names, in order. The next mostly has the same, and then no id need be built or hashed. */
const recentNames: Name[] = [];
const mostRecentNames = 256;
let namesRead = 0;

function nameAt(text: string, start: number, parent: string): Name {
  const place = namesRead++ % mostRecentNames;
  const recent = recentNames[place];
  if (recent?.parent === parent && text.startsWith(recent.quoted, start)) return recent;
  const quoted = detached(text.slice(start, endOfString(text, start)));
  const name = unquote(quoted);
  return (recentNames[place] = {
    parent,
    quoted,
    id: name === "" || /[.[]/.test(name) ? `${parent}[${JSON.stringify(name)}]` : `${parent}.${name}`,
  });
}

/** A substring keeps all of its source alive, be that a whole socket message. Joining and cutting makes a copy. */
export function detached(text: string): string {
  return ` ${text}`.slice(1);
}

function endOfString(text: string, start: number): number {
  let at = start + 1;
  while (at < text.length && text.charCodeAt(at) !== quote) at += text.charCodeAt(at) === backslash ? 2 : 1;
  return at + 1;
}

function endOfValue(text: string, start: number): number {
  let at = start;
  for (let depth = 0; at < text.length;) {
    const mark = text.charCodeAt(at);
    if (mark === openBrace || mark === openBracket) depth++;
    else if (mark === closeBrace || mark === closeBracket ? depth-- === 0 : mark === comma && depth === 0) break;
    at = mark === quote ? endOfString(text, at) : at + 1;
  }
  return at;
}
