package expr

import (
	"iter"
	"unicode/utf16"
	"unicode/utf8"
)

// Java counts and orders strings by UTF-16 code unit. Strings here stay UTF-8,
// and this file converts positions.

func utf16Length(text string) (units int) {
	for _, r := range text {
		units += utf16.RuneLen(r)
	}
	return units
}

func utf16Units(text string) iter.Seq[rune] {
	return func(yield func(rune) bool) {
		for _, r := range text {
			first, second := unitsOf(r)
			if !yield(first) || second != 0 && !yield(second) {
				return
			}
		}
	}
}

// unitsOf returns r's code units; the second is 0 unless r needs a surrogate pair.
func unitsOf(r rune) (first, second rune) {
	if utf16.RuneLen(r) == 2 {
		return utf16.EncodeRune(r)
	}
	return r, 0
}

// byteOffset returns where a position falls in text, or its nearer end. In the
// middle of a surrogate pair, it returns the pair's start and sets inside.
func byteOffset(text string, position int) (offset int, inside bool) {
	for i, r := range text {
		if position <= 0 {
			return i, false
		}
		if position -= utf16.RuneLen(r); position < 0 {
			return i, true
		}
	}
	return len(text), false
}

// sliceUTF16 is Java's substring, within bounds. Half a pair becomes U+FFFD, as UTF-8 cannot hold it.
func sliceUTF16(text string, from, to int) string {
	const half = string(utf8.RuneError)
	if from == to {
		return ""
	}
	end, endsInside := byteOffset(text, to)
	start, startsInside := byteOffset(text, from)
	slice := text[start:end]
	if startsInside {
		slice = half + slice[utf8.UTFMax:]
	}
	if endsInside {
		slice += half
	}
	return slice
}

// compareUTF16 is Java's compareTo: the difference of the first units that differ, or of the lengths.
func compareUTF16(a, b string) int {
	for a != "" && b != "" {
		x, xSize := utf8.DecodeRuneInString(a)
		y, ySize := utf8.DecodeRuneInString(b)
		if x != y {
			x1, x2 := unitsOf(x)
			y1, y2 := unitsOf(y)
			if x1 != y1 {
				return int(x1 - y1)
			}
			return int(x2 - y2)
		}
		a, b = a[xSize:], b[ySize:]
	}
	return utf16Length(a) - utf16Length(b)
}
