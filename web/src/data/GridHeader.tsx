import { ArrowDown, ArrowUp } from "lucide-react";
import { memo, type ReactNode, useRef } from "react";
import { isField } from "./columns";
import type { PlacedColumn } from "./layout";
import type { Sort } from "./order";

interface GridHeaderProps {
  columns: readonly PlacedColumn[];
  sort: Sort;
  cursorColumn?: number;
  cursorId?: string;
  /** With no width, the column fits its values again. */
  onResize: (column: string, width?: number) => void;
}

export const GridHeader = memo(function GridHeader({ columns, sort, cursorColumn, cursorId, onResize }: GridHeaderProps): ReactNode {
  const edge = useRef(0);
  return (
    <div className="grid-head" role="row" aria-rowindex={1}>
      {columns.map(({ id, label, index, left, width, numeric }) => (
        <div
          key={id}
          id={index === cursorColumn ? cursorId : undefined}
          className={`grid-cell${numeric ? " number" : ""}${isField(id) ? "" : " own"}${index === cursorColumn ? " cursor" : ""}`}
          role="columnheader"
          aria-colindex={index + 1}
          aria-sort={id !== sort.column ? undefined : sort.descending ? "descending" : "ascending"}
          title={label}
          style={{ left, width }}
        >
          <span className="clip">{label}</span>
          {id === sort.column && (sort.descending ? <ArrowDown /> : <ArrowUp />)}
          <span
            className="grid-grip"
            aria-hidden
            title="Drag to resize, or press Shift and an arrow"
            onMouseDown={(event) => event.stopPropagation()}
            onDoubleClick={() => onResize(id)}
            onPointerDown={(event) => {
              edge.current = event.clientX - width;
              event.currentTarget.setPointerCapture(event.pointerId);
            }}
            onPointerMove={(event) => event.currentTarget.hasPointerCapture(event.pointerId) && onResize(id, event.clientX - edge.current)}
          />
        </div>
      ))}
    </div>
  );
});
