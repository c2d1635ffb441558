import type { MouseEvent, ReactNode } from "react";
import { formatCount } from "../format";
import { navigate } from "../route";
import "./Table.css";

export interface Column<Row> {
  title: string;
  /** Takes the title's place in the header, which then only names the column. */
  header?: ReactNode;
  cell: (row: Row) => ReactNode;
  numeric?: boolean;
  /** Takes the room that is left, and cuts its text to fit. */
  wide?: boolean;
}

interface TableProps<Row> {
  label: string;
  columns: readonly Column<Row>[];
  rows: readonly Row[];
  keyOf: (row: Row) => string | number;
  /** Where a click anywhere on a row leads. Give a cell the same link, for the keyboard. */
  hrefOf?: (row: Row) => string;
  isCurrent?: (row: Row) => boolean;
  /** Shown when there is no row. */
  empty?: ReactNode;
  /** Further rows are only counted. */
  most?: number;
}

/** A plain table, for lists that people read from top to bottom. */
export function Table<Row>({ label, columns, rows, keyOf, hrefOf, isCurrent, empty, most = 500 }: TableProps<Row>): ReactNode {
  if (rows.length === 0 && empty) return empty;
  const classOf = (column: Column<Row>): string | undefined => (column.numeric ? "numeric" : column.wide ? "wide clip" : undefined);
  const follow = (event: MouseEvent, row: Row): void => {
    const onControl = event.target instanceof Element && event.target.closest("a, button, input, label, dialog");
    if (hrefOf && !onControl && getSelection()?.isCollapsed !== false) navigate(hrefOf(row));
  };
  return (
    <div className="table">
      <table aria-label={label} className={hrefOf && "linked"}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.title} scope="col" className={classOf(column)}>
                {column.header ?? column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, most).map((row) => (
            <tr key={keyOf(row)} aria-current={isCurrent?.(row) || undefined} onClick={(event) => follow(event, row)}>
              {columns.map((column) => (
                <td key={column.title} className={classOf(column)}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > most && <p className="muted">{formatCount(rows.length - most)} more are not shown.</p>}
    </div>
  );
}
