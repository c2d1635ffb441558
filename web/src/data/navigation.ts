import type { KeyboardEvent } from "react";

export interface Place {
  /** -1 is the header. */
  row: number;
  column: number;
}

/** Where a key leads in a grid, or undefined if it is no key for moving. */
export function moved(event: KeyboardEvent, { row, column }: Place, last: Place, pageRows: number): Place | undefined {
  const far = event.ctrlKey || event.metaKey;
  const to = (toRow: number, toColumn: number): Place => ({
    row: Math.max(-1, Math.min(last.row, toRow)),
    column: Math.max(0, Math.min(last.column, toColumn)),
  });
  switch (event.key) {
    case "ArrowUp":
      return to(far ? 0 : row - 1, column);
    case "ArrowDown":
      return to(far ? last.row : row + 1, column);
    case "ArrowLeft":
      return to(row, far ? 0 : column - 1);
    case "ArrowRight":
      return to(row, far ? last.column : column + 1);
    case "PageUp":
      return to(Math.max(Math.min(row, 0), row - pageRows), column);
    case "PageDown":
      return to(row + pageRows, column);
    case "Home":
      return to(far ? 0 : row, 0);
    case "End":
      return to(far ? last.row : row, last.column);
    default:
      return undefined;
  }
}
