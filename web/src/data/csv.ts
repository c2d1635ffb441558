import { isNumber } from "lossless-json";
import Papa from "papaparse";
import { cellsOf } from "./cells";
import type { Column } from "./columns";
import { kindOf, plainText } from "./fields";
import type { Row } from "./row";
import type { Steps } from "./store";

// A spreadsheet takes a cell that begins with an apostrophe as text, and changes nothing in it.

/** Full-width signs count too, and some programs pass over spaces and control characters first. */
const formula = /^[\t\r\n]|^[\s\p{Cc}]*[=+\-@＝＋－＠]/u;

/** Where the separator is a semicolon or a tab, Excel heeds no quote after a comma, and so begins a cell after each of these. */
const innerStart = /([;\t\r\n][\s\p{Cc}"]*)([=+\-@＝＋－＠]?)/gu;

/** A spreadsheet keeps 15 digits, of a number within the range of a double. */
function survives(number: string): boolean {
  const digits = number.replace(/e.*/i, "").replace(".", "").replace(/^-?0*/, "");
  const size = Math.abs(Number(number));
  return digits === "" || (digits.length <= 15 && size > 1e-307 && size < 1e307);
}

function safeText(text: string): string {
  // Text such as 007, 1.10 or 12E3 would be taken for a number, and come out as another.
  const altered = /^\s*(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?\s*$/i.test(text) && !(String(Number(text)) === text && survives(text));
  const guarded = text.replace(innerStart, (start, lead: string, sign: string) => (sign ? `${lead}'${sign}` : start));
  return altered || formula.test(text) ? `'${guarded}` : guarded;
}

function safeCell(value: string | undefined): string {
  if (value === undefined || value === "null") return "";
  if (kindOf(value) !== "number") return safeText(plainText(value));
  return survives(value) ? value : `'${value}`;
}

function line(cells: string[]): string {
  // Text is always quoted, so that a program which splits at semicolons as well as commas keeps it whole.
  return `${Papa.unparse([cells], { quotes: (cell: string) => cell !== "" && !isNumber(cell) })}\r\n`;
}

/** Adds a file's parts to `into`. The byte-order mark tells Excel that it is UTF-8. */
export function* writeCsv(columns: readonly Column[], rows: readonly Row[], into: string[]): Steps {
  into.push("\uFEFF", line(columns.map(({ label }) => safeText(label))));
  for (const row of rows) {
    const cells = cellsOf(row);
    into.push(line(columns.map(({ id }) => safeCell(cells.get(id)))));
    yield;
  }
}
