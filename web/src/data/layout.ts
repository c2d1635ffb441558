import { formatTime } from "../format";
import type { Column } from "./columns";

// Grid.css has these two as well.
export const rowHeight = 28;
export const headerHeight = 32;

export interface PlacedColumn extends Column {
  index: number;
  left: number;
  width: number;
}

/** Cells are set in a font of one width, of which this is the most on any system. */
const characterWidth = 7.3;
const padding = 22;
/** Room for the sorting arrow, or for the mark of an edit. */
const iconWidth = 16;

export function boundedWidth(width: number): number {
  return Math.round(Math.min(1200, Math.max(56, width)));
}

/** Each column is as wide as its values and its name, unless the user has chosen. */
export function place(columns: readonly Column[], chosen: ReadonlyMap<string, number>, earliest: bigint | undefined): PlacedColumn[] {
  let right = 0;
  return columns.map((column, index) => {
    const length = column.id === "time" && earliest ? formatTime(earliest, { millis: true }).length : column.length;
    const fitted = Math.max(length, Math.min(column.label.length, 32), 5) * characterWidth + padding + iconWidth;
    const width = boundedWidth(chosen.get(column.id) ?? fitted);
    right += width;
    return { ...column, index, width, left: right - width };
  });
}

/** Scrolls just far enough for a cell to be clear of the header and the topics. The header's own index is -1. */
export function reveal(scroller: HTMLElement, index: number, column: PlacedColumn, topicWidth: number): void {
  const top = index * rowHeight;
  if (index >= 0) scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + headerHeight + rowHeight - scroller.clientHeight));
  scroller.scrollLeft = Math.min(
    column.left - topicWidth,
    Math.max(scroller.scrollLeft, column.left + column.width - scroller.clientWidth),
  );
}
