export interface Token {
  kind: "name" | "string" | "literal" | "mark";
  text: string;
}

const token = /"[^"\\]*(?:\\.[^"\\]*)*"?|\{\}|\[\]|[{}[\],:]|[^\s{}[\],:"]+/g;

/** Lays JSON text out on lines without parsing it, so that digits, key order and repeated keys stay as they are. */
export function layOutJson(text: string): Token[] {
  const tokens: Token[] = [];
  let depth = 0;
  const line = (): string => `\n${"  ".repeat(Math.min(Math.max(depth, 0), 24))}`;
  for (const [found] of text.matchAll(token)) {
    const last = tokens.at(-1);
    let mark: string | undefined;
    if (found === "{" || found === "[") {
      depth++;
      mark = found + line();
    } else if (found === "}" || found === "]") {
      depth--;
      mark = line() + found;
    } else if (found === ",") {
      mark = found + line();
    } else if (found === ":") {
      if (last) last.kind = "name";
      mark = ": ";
    }
    if (mark === undefined) tokens.push({ kind: found.startsWith('"') ? "string" : "literal", text: found });
    else if (last?.kind === "mark") last.text += mark;
    else tokens.push({ kind: "mark", text: mark });
  }
  return tokens;
}
