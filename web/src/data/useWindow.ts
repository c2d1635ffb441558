import { useVirtualizer } from "@tanstack/react-virtual";
import { type RefObject, useCallback, useMemo } from "react";
import { headerHeight, type PlacedColumn, rowHeight } from "./layout";
import type { Place } from "./navigation";

/** The virtualizer measures every row again when their number changes, so it is told that only in large steps. */
const countStep = 8192;

/** The rows and columns to draw: those in view, the topics, and the cursor's wherever it is. */
export function useWindow(
  scroller: RefObject<HTMLElement | null>,
  rowCount: number,
  columns: readonly PlacedColumn[],
  cursor: Place,
): { indexes: number[]; columns: readonly PlacedColumn[] } {
  const shared = { getScrollElement: () => scroller.current, useFlushSync: false };
  const down = useVirtualizer({
    ...shared,
    count: Math.ceil(rowCount / countStep) * countStep,
    estimateSize: () => rowHeight,
    paddingStart: headerHeight,
    overscan: 6,
  });
  const across = useVirtualizer({
    ...shared,
    horizontal: true,
    count: columns.length,
    estimateSize: (index) => columns[index]?.width ?? 0,
    getItemKey: useCallback((index: number) => columns[index]?.id ?? index, [columns]), // a new function has it measure again
    overscan: 1,
  });

  const indexes = [...new Set([...down.getVirtualIndexes(), cursor.row])].filter((index) => index >= 0 && index < rowCount);
  const inView = across.getVirtualIndexes();
  const [first = 0, last = 0] = [inView[0], inView.at(-1)];
  const outside = cursor.column < first || cursor.column > last ? cursor.column : 0;
  return {
    indexes: indexes.sort((a, b) => a - b),
    columns: useMemo(
      () => columns.filter(({ index }) => index === 0 || index === outside || (index >= first && index <= last)),
      [columns, first, last, outside],
    ),
  };
}
