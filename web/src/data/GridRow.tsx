import { Check, CircleAlert, LoaderCircle } from "lucide-react";
import { memo, type ReactNode, useLayoutEffect, useMemo, useRef } from "react";
import { formatBytes, formatTime, plural } from "../format";
import { useSession } from "../session";
import { Callout } from "./CellEditor";
import { cellsOf } from "./cells";
import { isField } from "./columns";
import { kindOf, plainText } from "./fields";
import { flash } from "./flash";
import { headerHeight, type PlacedColumn, rowHeight } from "./layout";
import { refusalOf } from "./permission";
import type { Row } from "./row";
import type { Edit } from "./useEdits";

interface GridRowProps {
  row: Row;
  index: number;
  columns: readonly PlacedColumn[];
  readOnly: boolean;
  opened: boolean;
  edits: readonly Edit[];
  // Only the cursor's row has these.
  cursorColumn?: number;
  cursorId?: string;
  editor?: ReactNode;
}

export const GridRow = memo(function GridRow(props: GridRowProps): ReactNode {
  const { row, index, columns, readOnly, opened, edits, cursorColumn, cursorId, editor } = props;
  const { key } = useSession();
  // A row that only moves leaves its cells alone.
  const cells = useMemo(() => {
    const values = cellsOf(row).set("time", `"${formatTime(row.nanoTime, { millis: true })}"`);
    return columns.map((column) => {
      const [value, atCursor] = [values.get(column.id), column.index === cursorColumn];
      return (
        <Cell
          key={column.id}
          column={column}
          value={value}
          editable={!readOnly && refusalOf(key, row, column.id, value) === undefined}
          edit={edits.find((edit) => edit.topic === row.topic && edit.column === column.id)}
          cursorId={atCursor ? cursorId : undefined}
          editor={atCursor ? editor : undefined}
        />
      );
    });
  }, [row, columns, readOnly, key, edits, cursorColumn, cursorId, editor]);
  return (
    <div
      className={cursorId ? "grid-row cursor" : "grid-row"}
      role="row"
      aria-rowindex={index + 2}
      aria-selected={opened}
      style={{ top: headerHeight + index * rowHeight }}
    >
      {cells}
    </div>
  );
});

interface CellProps {
  column: PlacedColumn;
  value: string | undefined;
  editable: boolean;
  edit?: Edit;
  cursorId?: string;
  editor?: ReactNode;
}

const marks = { pending: <LoaderCircle className="spin moving" />, accepted: <Check />, failed: <CircleAlert /> };

const Cell = memo(function Cell({ column, value, editable, edit, cursorId, editor }: CellProps): ReactNode {
  const element = useRef<HTMLDivElement>(null);
  const before = useRef(value);
  useLayoutEffect(() => {
    if (element.current && before.current !== value && isField(column.id)) flash(element.current, before.current, value);
    before.current = value;
  }, [column.id, value]);

  const shown = edit?.state === "pending" ? edit.value : value;
  const text = shown === undefined ? "" : shortText(shown);
  const look = `${shown === undefined ? "" : kindOf(shown)}${isField(column.id) ? "" : " own"}${cursorId ? " cursor" : ""}`;
  return (
    <div
      ref={element}
      id={cursorId}
      className={`grid-cell ${look}`}
      role={column.index === 0 ? "rowheader" : "gridcell"}
      aria-colindex={column.index + 1}
      aria-readonly={!editable}
      data-edit={edit?.state}
      data-tone={edit?.tone}
      title={edit?.words ?? (text.length * 9 > column.width ? text : undefined)}
      style={{ left: column.left, width: column.width }}
    >
      {editor ?? (edit ? <Answer edit={edit} text={text} explained={cursorId !== undefined} /> : text)}
    </div>
  );
});

function Answer({ edit, text, explained }: { edit: Edit; text: string; explained: boolean }): ReactNode {
  return (
    <>
      {marks[edit.state]}
      <span className="grow clip">{text}</span>
      {explained && edit.state === "failed" && <Callout tone={edit.tone}>{edit.words}</Callout>}
    </>
  );
}

const longestShown = 300;

function shortText(value: string): string {
  switch (kindOf(value)) {
    case "bytes":
      return `${plural((value.length - 1) / 2, "byte")}  ${value.slice(1, 33).replace(/..(?!$)/g, "$& ")}${value.length > 33 ? "…" : ""}`;
    case "large":
      return `${formatBytes(Number(value.slice(1)))}: open the row to see it`;
    default: {
      const text = value === '""' ? value : plainText(value);
      return (text.length > longestShown ? `${text.slice(0, longestShown)}…` : text).replace(/\r?\n/g, "↵");
    }
  }
}
