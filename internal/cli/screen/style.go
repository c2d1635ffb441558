package screen

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/rivo/uniseg"
)

// Style is a colour or weight, as the parameter of a terminal's SGR sequence.
type Style string

// The styles. They are the basic ones, which follow the terminal's own theme.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Text is a line, or part of one, that is safe for a terminal.
type Text []span

type span struct {
	style   Style
	escaped string
}

// Of returns its parts run together in this style. A part that is a Text keeps
// its own style; any other is printed as by fmt.Sprint, and escaped.
func (s Style) Of(parts ...any) (text Text) {
	for _, part := range parts {
		if styled, ok := part.(Text); ok {
			text = append(text, styled...)
		} else {
			text = append(text, span{s, Escape(fmt.Sprint(part))})
		}
	}
	return text
}

func (t Text) width() (columns int) {
	for _, s := range t {
		columns += uniseg.StringWidth(s.escaped)
	}
	return columns
}

// cut shortens the text to at most this many columns.
func (t Text) cut(columns int) (short Text) {
	if t.width() <= columns {
		return t
	}
	columns-- // for the ellipsis
	for _, s := range t {
		for characters := uniseg.NewGraphemes(s.escaped); characters.Next(); {
			if columns -= characters.Width(); columns < 0 {
				start, _ := characters.Positions()
				return append(short, span{s.style, s.escaped[:start]}, span{Dim, "…"})
			}
		}
		short = append(short, s)
	}
	return short
}

func (t Text) render(colour bool) string {
	var out strings.Builder
	for _, s := range t {
		if colour && s.style != Plain && s.escaped != "" {
			out.WriteString("\x1b[" + string(s.style) + "m" + s.escaped + "\x1b[0m")
		} else {
			out.WriteString(s.escaped)
		}
	}
	return out.String()
}

type integer interface{ ~int | ~int64 | ~uint64 }

// Number returns 1,234,567. Sequence numbers are printed bare, to be copied.
func Number[N integer](n N) string { return humanize.Comma(int64(n)) }

// Count returns "1 row" or "1,200 rows".
func Count[N integer](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Size returns a number of bytes as "1.5 MiB".
func Size[N integer](bytes N) string { return humanize.IBytes(uint64(bytes)) }
