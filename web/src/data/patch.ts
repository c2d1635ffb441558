import { isNumber } from "lossless-json";
import { kindOf, pathOf, unquote } from "./fields";

/** What was typed over a value, as JSON text of that value's type, or else what is wrong with it. */
export function readTyped(typed: string, was: string): { value: string } | { fault: string } {
  const text = typed.trim();
  switch (kindOf(was)) {
    case "string":
      return { value: JSON.stringify(withBreaksOf(unquote(was), typed)) };
    case "number":
      return isNumber(text) ? { value: text } : { fault: "This field is a number. Write one such as 12, -0.50 or 1e6." };
    case "boolean":
      return /^(true|false)$/i.test(text) ? { value: text.toLowerCase() } : { fault: "This field is true or false." };
    case "array":
      return text.startsWith("[") && isJson(text)
        ? { value: text }
        : { fault: 'This field is a list. Write it in JSON, such as [1, "two"].' };
    default: // null, which has no type to keep
      return isJson(text) ? { value: text } : { fault: 'Write a JSON value, such as 12, true or "text" in quotes.' };
  }
}

/** A text area turns every line break into \n, also in lines that the user has not touched. */
function withBreaksOf(was: string, typed: string): string {
  const breaks = was.match(/\r\n?|\n/g) ?? [];
  let place = 0;
  return typed.replace(/\n/g, () => breaks[place++] ?? breaks.at(-1) ?? "\n");
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** The merge patch that sets one field. It is built as text, so that no name or digit is special. */
export function patchFor(id: string, value: string): string {
  return pathOf(id).reduceRight((inner, name) => `{${JSON.stringify(name)}:${inner}}`, value);
}
