package database

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/message"
)

// MaxResultBytes bounds the rows of one result, as JSON.
const MaxResultBytes = 64 << 20

// Result is the rows that a statement gave, or the number that it changed.
type Result struct {
	maxRows   int
	hasRows   bool
	keys      [][]byte // each quoted, with its colon
	rows      []byte   // objects, each followed by a comma
	count     int
	truncated bool
	updated   int64
}

// Value returns {rows, count}, with truncated if rows were left out, or {updated}.
func (r *Result) Value() expr.Value {
	if !r.hasRows {
		return expr.Map(expr.Member{Key: "updated", Value: expr.Int(r.updated)})
	}
	rows := slices.Concat([]byte("["), r.rows[:max(0, len(r.rows)-1)], []byte("]"))
	v := expr.Map(expr.Member{Key: "rows", Value: expr.FromJSON(rows)}, expr.Member{Key: "count", Value: expr.Int(int64(r.count))})
	if r.truncated {
		v = v.WithField("truncated", expr.Bool(true))
	}
	return v
}

// setColumns lower-cases the names, and numbers a repeated one so that no column is lost.
func (r *Result) setColumns(names []string) {
	r.hasRows = true
	taken := map[string]bool{}
	for _, name := range names {
		key := strings.ToLower(name)
		for n := 2; taken[key]; n++ {
			key = strings.ToLower(name) + "_" + strconv.Itoa(n)
		}
		taken[key] = true
		r.keys = append(r.keys, append(expr.AppendJSONString(nil, key), ':'))
	}
}

// addRow takes a row, or notes that there was one too many.
func (r *Result) addRow(appendCell func(dst []byte, column int) []byte) error {
	if r.count == r.maxRows {
		r.truncated = true
		return nil
	}
	r.rows = append(r.rows, '{')
	for column, key := range r.keys {
		if column > 0 {
			r.rows = append(r.rows, ',')
		}
		if r.rows = appendCell(append(r.rows, key...), column); len(r.rows) > MaxResultBytes {
			return fmt.Errorf("the rows take more than %d bytes; select less, or lower maxRows", MaxResultBytes)
		}
	}
	r.rows = append(r.rows, "},"...)
	r.count++
	return nil
}

// appendJSON appends text as the JSON that it is, or else as a string, as for NaN.
func appendJSON(dst, text []byte) []byte {
	if payload, err := message.ParseJSON(text); err == nil {
		return append(dst, payload.Bytes()...)
	}
	return expr.AppendJSONString(dst, string(text))
}

func appendBinary(dst, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"')
}

// appendTimestamp turns SQL's form of a date and time into ISO-8601.
func appendTimestamp(dst []byte, text string) []byte {
	if len(text) > 10 && text[10] == ' ' && !strings.HasSuffix(text, "BC") {
		text = text[:10] + "T" + text[11:]
		if local, inUTC := strings.CutSuffix(text, "+00"); inUTC {
			text = local + "Z"
		} else if sign := text[len(text)-3]; sign == '+' || sign == '-' {
			text += ":00"
		}
	}
	return expr.AppendJSONString(dst, text)
}
