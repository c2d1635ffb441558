package database

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/expr"
)

// standardSession is one connection of a database/sql driver.
type standardSession struct {
	db   *sql.DB
	conn *sql.Conn
	// countChanges asks how many rows the last statement changed.
	countChanges func(ctx context.Context) (int64, error)
	// interrupt ends the statement under way, from any goroutine. Neither driver heeds a context to the
	// end: SQLite's forgets it after the first row, and MySQL's while it reads past the unwanted ones.
	interrupt func()
}

func openStandard(ctx context.Context, connector driver.Connector) (*standardSession, error) {
	db := sql.OpenDB(connector)
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &standardSession{db: db, conn: conn}, nil
}

func (s *standardSession) ping(ctx context.Context) error { return s.conn.PingContext(ctx) }

// close can lose nothing: every statement has been committed or has failed.
func (s *standardSession) close() { _, _ = s.conn.Close(), s.db.Close() }

func (s *standardSession) run(ctx context.Context, sql string, parameters []expr.Value, result *Result) (err error) {
	arguments := make([]any, len(parameters))
	for i, v := range parameters {
		arguments[i] = standardParameter(v)
	}
	interrupted := make(chan struct{})
	disarm := context.AfterFunc(ctx, func() { s.interrupt(); close(interrupted) })
	defer func() {
		if !disarm() {
			<-interrupted
			err = cmp.Or(err, ctx.Err()) // so that the session is not used again
		}
	}()
	rows, err := s.conn.QueryContext(ctx, sql, arguments...)
	if err != nil {
		return err
	}
	if err = readRows(rows, result); err != nil {
		s.interrupt()
	}
	// Closing may be what commits.
	if err := cmp.Or(err, rows.Close()); err != nil || result.hasRows {
		return err
	}
	result.updated, err = s.countChanges(ctx)
	return err
}

func readRows(rows *sql.Rows, result *Result) error {
	columns, err := rows.ColumnTypes()
	if err != nil || len(columns) == 0 {
		return err
	}
	names, cells, pointers := make([]string, len(columns)), make([]any, len(columns)), make([]any, len(columns))
	for i, column := range columns {
		names[i], pointers[i] = column.Name(), &cells[i]
	}
	result.setColumns(names)
	for !result.truncated && rows.Next() {
		if err := rows.Scan(pointers...); err != nil {
			return err
		}
		if err := result.addRow(func(dst []byte, i int) []byte { return appendCell(dst, columns[i].DatabaseTypeName(), cells[i]) }); err != nil {
			return err
		}
	}
	return rows.Err()
}

// standardParameter binds a number as text if neither int64 nor float64 has its value.
func standardParameter(v expr.Value) any {
	switch v.Kind() {
	case expr.KindNull:
		return nil
	case expr.KindString:
		return v.Text()
	case expr.KindBool:
		b, _ := v.Bool()
		return b
	case expr.KindInt:
		if n, fits := v.Int(); fits {
			return n
		}
	case expr.KindFloat:
		if f, _ := v.Float(); roundTrips(v.String(), f) {
			return f
		}
	}
	return v.String()
}

// roundTrips reports whether f prints as the same number that text spells.
func roundTrips(text string, f float64) bool {
	if f == 0 || math.IsInf(f, 0) { // text may have an exponent too large to work out
		mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
		return strings.Trim(mantissa, "-0.") == ""
	}
	written, ok := new(big.Rat).SetString(text)
	printed, _ := new(big.Rat).SetString(strconv.FormatFloat(f, 'e', -1, 64))
	return ok && written.Cmp(printed) == 0
}

func appendCell(dst []byte, columnType string, cell any) []byte {
	switch v := cell.(type) {
	case nil:
		return append(dst, "null"...)
	case string:
		return appendText(dst, columnType, v)
	case []byte:
		if isText(columnType) {
			return appendText(dst, columnType, string(v))
		}
		return appendBinary(dst, v)
	case time.Time: // SQLite's driver has parsed the text
		if columnType == "DATE" && v.Equal(v.Truncate(24*time.Hour)) {
			return expr.AppendJSONString(dst, v.UTC().Format(time.DateOnly))
		}
		return expr.AppendJSONString(dst, v.Format(time.RFC3339Nano))
	case int64:
		if columnType == "BOOLEAN" && (v == 0 || v == 1) {
			return strconv.AppendBool(dst, v == 1)
		}
	case float64:
		if math.Abs(v) < 1e21 && math.Abs(v) >= 1e-6 || v == 0 {
			text := strconv.FormatFloat(v, 'f', -1, 64)
			if !strings.Contains(text, ".") {
				text += ".0" // or expressions would divide it as an integer
			}
			return append(dst, text...)
		}
	}
	return appendJSON(dst, fmt.Append(nil, cell))
}

// isText tells, of the columns that MySQL's driver gives as bytes, those that are not binary.
func isText(columnType string) bool {
	switch columnType {
	case "DECIMAL", "UNSIGNED BIGINT", "JSON", "DATE", "DATETIME", "TIMESTAMP", "TIME", "ENUM", "SET", "CHAR", "VARCHAR":
		return true
	}
	return strings.HasSuffix(columnType, "TEXT")
}

func appendText(dst []byte, columnType, text string) []byte {
	switch columnType {
	case "DECIMAL", "UNSIGNED BIGINT", "JSON":
		return appendJSON(dst, []byte(text))
	case "DATETIME", "TIMESTAMP":
		return appendTimestamp(dst, text)
	}
	return expr.AppendJSONString(dst, text)
}
