import {
  type KeyboardEvent,
  type MouseEvent,
  type ReactNode,
  type RefObject,
  useCallback,
  useId,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "react";
import { useSession } from "../session";
import { copyText, toast } from "../ui";
import { CellEditor } from "./CellEditor";
import { cellsOf } from "./cells";
import { plainText } from "./fields";
import { GridHeader } from "./GridHeader";
import { GridRow } from "./GridRow";
import { boundedWidth, headerHeight, place, reveal, rowHeight } from "./layout";
import { moved, type Place } from "./navigation";
import { refusalOf } from "./permission";
import type { Row } from "./row";
import type { Store } from "./store";
import type { Draft, Edits } from "./useEdits";
import { useWindow } from "./useWindow";
import "./Grid.css";

interface GridProps {
  ref: RefObject<HTMLDivElement | null>;
  label: string;
  /** It changes in place, so the grid must be rendered again for each frame. */
  store: Store;
  /** Why nothing can be edited now. */
  readOnly?: string;
  stale: boolean;
  /** Other rows are on their way. */
  busy: boolean;
  opened?: string;
  edits: Edits;
  onSort: (column: string) => void;
  /** With no topic, it closes the one that is open. */
  onOpen: (topic?: string) => void;
}

/** It names a topic and a column, and so stays with them while rows move. With no topic it is in the header. */
interface Cursor {
  topic?: string;
  column: string;
  moves: number;
}

/** The focus stays on the grid itself and the cursor is its active descendant, since rows come and go. */
export function Grid({ ref, label, store, readOnly, stale, busy, opened, edits, onSort, onOpen }: GridProps): ReactNode {
  const { key } = useSession();
  const { view } = store;
  const [cursor, setCursor] = useState<Cursor>({ column: "topic", moves: 0 });
  const [draft, setDraft] = useState<Draft>();
  const [widths, setWidths] = useState<ReadonlyMap<string, number>>(new Map());
  const cursorId = `${useId()}${cursor.moves}`;

  const [list, earliest] = [store.columns.list, store.first?.nanoTime];
  const columns = useMemo(() => place(list, widths, earliest), [list, widths, earliest]);
  const cursorIndex = cursor.topic === undefined ? -1 : view.indexOf(cursor.topic);
  const at: Place = { row: cursorIndex ?? -1, column: columns.find(({ id }) => id === cursor.column)?.index ?? 0 };
  const drawn = useWindow(ref, view.size, columns, at);
  // Handlers act on the rows that were drawn, which the store may be ahead of.
  const rows = new Map(drawn.indexes.map((index) => [index, view.at(index) as Row]));
  const focus = (): void => ref.current?.focus({ preventScroll: true });

  const lastIndex = useRef(-1);
  useLayoutEffect(() => {
    if (cursorIndex !== undefined) {
      // A row that is being edited keeps its place on the screen, and the others move around it.
      if (draft && ref.current) ref.current.scrollTop += (cursorIndex - lastIndex.current) * rowHeight;
      lastIndex.current = cursorIndex;
      return;
    }
    if (draft) {
      toast(`${draft.topic} has left the grid, so your edit was not sent.`, "warn");
      setDraft(undefined);
      ref.current?.focus({ preventScroll: true });
    }
    setCursor({ ...cursor, topic: view.at(Math.min(lastIndex.current, view.size - 1))?.topic, moves: cursor.moves + 1 });
  }, [ref, view, cursor, cursorIndex, draft]);

  useLayoutEffect(() => {
    ref.current?.scrollTo({ top: 0 });
  }, [ref, view.query.sort, view.query.search]);

  const resize = useCallback((column: string, width?: number) => {
    setWidths((old) => {
      const next = new Map(old);
      if (width === undefined) next.delete(column);
      else next.set(column, boundedWidth(width));
      return next;
    });
  }, []);

  function moveTo({ row, column }: Place, scroll: boolean): void {
    const target = columns[column];
    if (!target || !ref.current) return;
    const topic = row < 0 ? undefined : (rows.get(row) ?? view.at(row))?.topic;
    setCursor({ topic, column: target.id, moves: cursor.moves + 1 });
    lastIndex.current = row;
    if (scroll) reveal(ref.current, row, target, columns[0]?.width ?? 0);
  }

  function beginEdit(row: Row, column: string): void {
    const was = cellsOf(row).get(column);
    const pending = edits.list.some((edit) => edit.topic === row.topic && edit.state === "pending");
    const refusal = readOnly ?? refusalOf(key, row, column, was) ?? (pending ? "This row's last edit has no answer yet." : undefined);
    if (refusal) toast(refusal, "warn");
    else if (was !== undefined) setDraft({ topic: row.topic, column, version: row.sequence, was });
  }

  // A press, since by the time of a click another row may be under the pointer.
  function onMouseDown(event: MouseEvent): void {
    const cell = (event.target as Element).closest("[aria-colindex]");
    if (!cell || event.button !== 0) return;
    const to = {
      row: Number(cell.parentElement?.getAttribute("aria-rowindex")) - 2,
      column: Number(cell.getAttribute("aria-colindex")) - 1,
    };
    const [row, column] = [rows.get(to.row), columns[to.column]?.id ?? "topic"];
    event.preventDefault();
    focus();
    moveTo(to, false);
    if (!row) onSort(column);
    else if (cell.getAttribute("aria-readonly") === "true") onOpen(row.topic);
    else if (event.detail > 1 && row.topic === cursor.topic) beginEdit(row, column);
  }

  function onKeyDown(event: KeyboardEvent): void {
    const [row, column] = [rows.get(at.row), columns[at.column]];
    if (!column || event.altKey) return;
    const pageRows = Math.max(1, Math.floor((event.currentTarget.clientHeight - headerHeight) / rowHeight));
    const to = moved(event, at, { row: view.size - 1, column: columns.length - 1 }, pageRows);
    const failed = edits.list.findLast((edit) => edit.state === "failed");
    if (event.shiftKey && (event.key === "ArrowLeft" || event.key === "ArrowRight")) {
      resize(column.id, column.width + (event.key === "ArrowLeft" ? -24 : 24));
    } else if (to) {
      moveTo(to, true);
    } else if (event.key === "Enter" || event.key === " ") {
      if (row) onOpen(row.topic);
      else onSort(column.id);
    } else if (event.key === "F2" && row) {
      moveTo(at, true);
      beginEdit(row, column.id);
    } else if (event.key === "Escape" && failed) {
      edits.dismiss(failed);
    } else if (event.key === "Escape" && opened !== undefined) {
      onOpen();
    } else if (event.key.toLowerCase() === "c" && (event.ctrlKey || event.metaKey)) {
      copy(row ? plainText(cellsOf(row).get(column.id) ?? '""') : column.label);
    } else {
      return;
    }
    event.preventDefault();
  }

  const editor = draft && (
    <CellEditor
      label={`${columns[at.column]?.label} of ${draft.topic}`}
      was={draft.was}
      overtaken={rows.get(at.row)?.sequence !== draft.version}
      onLeave={() => setDraft(undefined)}
      onEnd={(value) => {
        if (value !== undefined) edits.send(draft, value);
        setDraft(undefined);
        focus();
      }}
    />
  );

  const elements = [...rows].map(([index, row]) => (
    <GridRow
      key={row.topic}
      row={row}
      index={index}
      columns={drawn.columns}
      readOnly={readOnly !== undefined}
      opened={row.topic === opened}
      edits={edits.list}
      {...(index === at.row && { cursorColumn: at.column, cursorId, editor })}
    />
  ));
  // React would move the edited row among its siblings, and that takes the focus from its field. So it gets a place of its own.
  const edited = draft && at.row >= 0 ? drawn.indexes.indexOf(at.row) : elements.length;
  const last = columns.at(-1);

  return (
    <div
      ref={ref}
      className="grid"
      role="grid"
      tabIndex={0}
      aria-label={label}
      aria-rowcount={view.size + 1}
      aria-colcount={columns.length}
      aria-readonly={readOnly !== undefined}
      aria-activedescendant={cursorId}
      aria-busy={busy}
      data-stale={stale || undefined}
      onMouseDown={onMouseDown}
      onKeyDown={onKeyDown}
    >
      <div
        className="grid-sheet"
        role="rowgroup"
        style={{ width: last && last.left + last.width, height: headerHeight + view.size * rowHeight }}
      >
        <GridHeader columns={drawn.columns} sort={view.sort} onResize={resize} {...(at.row < 0 && { cursorColumn: at.column, cursorId })} />
        {elements.slice(0, edited)}
        {elements[edited]}
        {elements.slice(edited + 1)}
      </div>
    </div>
  );
}

function copy(text: string): void {
  copyText(text).then(
    () => toast("Copied."),
    () => toast("The browser does not let this page copy. Open the row, and copy from there.", "warn"),
  );
}
