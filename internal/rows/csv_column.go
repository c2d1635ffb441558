package rows

import (
	"net/netip"
	"regexp"
	"strings"
)

// amount matches a number dressed with a currency, a unit or an accountant's sign.
var amount = regexp.MustCompile(`^(\(|[-−]?\p{Sc} ?-?)?[-−]?\p{Nd}[\p{Nd}.,\p{Zs}]*(\)|-|%|\p{Sc}|\p{Zs}\pL{1,3})?$`)

// witness is a cell kept to be named in a message.
type witness struct {
	line  int // 0 if there is none
	value string
}

func (w *witness) keepFirst(line int, cell string) {
	if w.line == 0 {
		const longest = 200 // more than a message shows
		*w = witness{line, strings.Clone(cell[:min(len(cell), longest)])}
	}
}

// column is what the survey learns of one column, and then how to read it.
type column struct {
	name     string // empty for one with no name and no values, which is left out
	kind     columnType
	notation notations
	declared bool // by --types

	values, numbers, booleans, addresses int

	pointOnly, commaOnly witness // the first number valid in just one notation
	twoWays              witness // the first like 1.234, whose value depends on the notation
	other                witness // the first value that is no number
}

// observe takes a trimmed cell that is not empty.
func (c *column) observe(line int, cell string, allowed notations) {
	c.values++
	if c.declared && (c.kind == typeText || meansMissing(cell)) {
		return
	}
	if isBoolean(cell) {
		c.booleans++
	}
	valid := readingsOf(cell, c.declared) & allowed
	if valid == 0 {
		if !c.declared || c.kind == typeNumber || !isBoolean(cell) {
			c.other.keepFirst(line, cell)
		}
		return
	}
	c.numbers++
	switch {
	case c.declared && c.kind == typeBoolean:
		c.other.keepFirst(line, cell)
	case valid == decimalPoint:
		c.pointOnly.keepFirst(line, cell)
	case valid == decimalComma:
		c.commaOnly.keepFirst(line, cell)
	case c.twoWays.line == 0 && strings.ContainsAny(cell, ".,"):
		c.twoWays.keepFirst(line, cell)
	}
	// 192.168.100.200 would pass for thousands.
	if c.addresses == c.numbers-1 && valid == decimalComma {
		if _, err := netip.ParseAddr(cell); err == nil {
			c.addresses++
		}
	}
}

// chooseKind settles the type once every cell is seen.
func (c *column) chooseKind(s *settings, n *notes) error {
	switch {
	case c.declared && c.other.line > 0:
		wanted := "a number"
		if c.kind == typeBoolean {
			wanted = "true or false"
		}
		return s.invalid(c.other.line, "%s in column %s is not %s", show(c.other.value), show(c.name), wanted).
			Fix("mend or empty the cell, or take the column out of --types")
	case c.declared, c.values == 0, c.addresses == c.values:
	case c.booleans == c.values:
		c.kind = typeBoolean
	case c.numbers == c.values:
		c.kind = typeNumber
	case c.nearlyNumbers():
		n.add(s.invalid(c.other.line, "column %s is read as text because of %s", show(c.name), show(c.other.value)).
			Fix("for numbers, %s; --types %s silences this", c.numberMend(), c.flag("text")))
	}
	return nil
}

// nearlyNumbers reports whether a person would expect numbers of this text column.
func (c *column) nearlyNumbers() bool {
	odd := c.other.value
	if len(odd) > 1 && odd[0] == '0' && odd[1] != '.' && odd[1] != ',' {
		return false // A code such as 00501 is text by the rule.
	}
	return c.numbers*2 >= c.values || (c.numbers > 0 && meansMissing(odd)) ||
		(amount.MatchString(odd) && strings.Trim(odd, "0123456789., ") != "")
}

func (c *column) numberMend() string {
	if meansMissing(c.other.value) || readingsOf(c.other.value, true) != 0 {
		return "pass --types " + c.flag("number")
	}
	return "leave only plain numbers in its cells"
}

// flag writes this column's entry in --types as a shell would need it.
func (c *column) flag(kind string) string {
	entry := c.name + "=" + kind
	if quoted := show(entry); quoted != `"`+entry+`"` || strings.ContainsAny(entry, " ;|&()<>*?#'$") {
		return quoted
	}
	return entry
}

// evidence returns the notations that this column's cells insist on.
func (c *column) evidence() notations {
	var found notations
	if c.kind == typeNumber && c.pointOnly.line > 0 {
		found |= decimalPoint
	}
	if c.kind == typeNumber && c.commaOnly.line > 0 {
		found |= decimalComma
	}
	return found
}

// chooseNotation settles the decimal mark: by the column's own cells, or else by those of the whole file.
func (c *column) chooseNotation(file notations, separator byte, s *settings, n *notes) error {
	own := c.evidence()
	switch {
	case own == eitherDecimal:
		return s.invalid(max(c.pointOnly.line, c.commaOnly.line), "column %s mixes decimal marks: %s on line %d and %s on line %d",
			show(c.name), show(c.pointOnly.value), c.pointOnly.line, show(c.commaOnly.value), c.commaOnly.line).
			Fix("write them all one way, or keep them as text with --types %s", c.flag("text"))
	case own != 0:
		c.notation = own
	case c.twoWays.line == 0:
		c.notation = decimalPoint
	case separator == ',' && strings.Contains(c.twoWays.value, ".") && file != decimalComma:
		c.notation = decimalPoint // as every program writes a comma-separated file
	case file == decimalPoint, file == decimalComma && separator != ',':
		c.notation = file
		value, _ := appendNumber(nil, c.twoWays.value, file, true)
		n.add(s.invalid(c.twoWays.line, "%s in column %s is read as %s, going by the decimal mark of other columns", show(c.twoWays.value), show(c.name), value).
			Fix("if that is wrong, write its numbers as the others are; --decimal silences this"))
	default:
		asPoint, _ := appendNumber(nil, c.twoWays.value, decimalPoint, true)
		asComma, _ := appendNumber(nil, c.twoWays.value, decimalComma, true)
		return s.invalid(c.twoWays.line, "%s in column %s could be %s or %s", show(c.twoWays.value), show(c.name), asPoint, asComma).
			Fix("pass --decimal point for the first or --decimal comma for the second")
	}
	return nil
}
