package rows

import "strings"

// notations is a set of ways to write numbers.
type notations uint8

const (
	decimalPoint notations = 1 << iota // 1,234.5
	decimalComma                       // 1.234,5

	eitherDecimal = decimalPoint | decimalComma
)

// Marks between thousands that mean nothing else between digits.
var groupMarks = []string{"\u00a0", "\u202f", "\u2009", "'", "’"}

// isNumber reports whether cell is plainly a number, with either decimal mark.
func isNumber(cell string) bool { return readingsOf(cell, false) != 0 }

// readingsOf returns the notations in which appendNumber takes cell.
func readingsOf(cell string, declared bool) notations {
	if cell != "" && cell[0] != '0' && len(leadingDigits(cell)) == len(cell) {
		return eitherDecimal
	}
	var found notations
	var scratch [64]byte
	for _, n := range [...]notations{decimalPoint, decimalComma} {
		if _, ok := appendNumber(scratch[:0], cell, n, declared); ok {
			found |= n
		}
	}
	return found
}

// appendNumber appends cell as a JSON number with the same digits. Only in a
// column declared to be numbers does it take what might be a code or a phone
// number: leading zeros, a plus sign, plain spaces between thousands.
func appendNumber(dst []byte, cell string, notation notations, declared bool) ([]byte, bool) {
	decimal, group := ".", ","
	if notation == decimalComma {
		decimal, group = ",", "."
	}
	rest, negative := cutSign(cell, declared)
	if negative {
		dst = append(dst, '-')
	}
	whole := leadingDigits(rest)
	rest = rest[len(whole):]
	zeroFirst := whole != "" && whole[0] == '0'
	if zeroFirst && !declared && (len(whole) > 1 || isBareExponent(rest)) {
		return dst, false
	}
	if significant := strings.TrimLeft(whole, "0"); significant != "" {
		dst = append(dst, significant...)
	} else {
		dst = append(dst, '0')
	}
	if rest != "" && whole != "" && len(whole) <= 3 && !zeroFirst {
		dst, rest = appendGroups(dst, rest, group, declared)
	}
	if after, ok := strings.CutPrefix(rest, decimal); ok {
		fraction := leadingDigits(after)
		if fraction == "" {
			return dst, false
		}
		dst, rest = append(append(dst, '.'), fraction...), after[len(fraction):]
	} else if whole == "" {
		return dst, false
	}
	return append(dst, rest...), rest == "" || isExponent(rest)
}

func cutSign(cell string, declared bool) (rest string, negative bool) {
	for _, minus := range [...]string{"-", "−"} {
		if rest, ok := strings.CutPrefix(cell, minus); ok {
			return rest, true
		}
	}
	if !declared {
		return cell, false
	}
	// Accountants write -5 as (5) or 5-.
	if len(cell) > 2 && cell[0] == '(' && cell[len(cell)-1] == ')' {
		return cell[1 : len(cell)-1], true
	}
	if rest, ok := strings.CutSuffix(cell, "-"); ok {
		return rest, true
	}
	return strings.TrimPrefix(cell, "+"), false
}

// appendGroups takes groups of three digits that follow one same mark.
func appendGroups(dst []byte, text, mark string, declared bool) (_ []byte, rest string) {
	for _, other := range groupMarks {
		if strings.HasPrefix(text, other) {
			mark = other
		}
	}
	if declared && text[0] == ' ' {
		mark = " "
	}
	for {
		after, ok := strings.CutPrefix(text, mark)
		if !ok || len(leadingDigits(after)) != 3 {
			return dst, text
		}
		dst, text = append(dst, after[:3]...), after[3:]
	}
}

func isExponent(text string) bool {
	if len(text) < 2 || (text[0] != 'e' && text[0] != 'E') {
		return false
	}
	digits := text[1:]
	if digits[0] == '+' || digits[0] == '-' {
		digits = digits[1:]
	}
	return digits != "" && leadingDigits(digits) == digits
}

// isBareExponent tells the code 0E8 from the zero that a program prints as 0E+00.
func isBareExponent(text string) bool {
	return isExponent(text) && leadingDigits(text[1:]) != ""
}

func leadingDigits(text string) string {
	n := 0
	for n < len(text) && text[n] >= '0' && text[n] <= '9' {
		n++
	}
	return text[:n]
}

// meansMissing matches what spreadsheets and statistics packages write for no value.
func meansMissing(cell string) bool {
	for _, word := range [...]string{"NA", "N/A", "#N/A", "NaN", "null", "None", `\N`, "-", "–", "—"} {
		if strings.EqualFold(cell, word) {
			return true
		}
	}
	return false
}

func isBoolean(cell string) bool {
	return strings.EqualFold(cell, "true") || strings.EqualFold(cell, "false")
}
