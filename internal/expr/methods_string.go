package expr

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// These methods read their receiver with text(), since enum constants have them too.
var stringMethods = methodTable{
	"length":      ofText(func(text string) Value { return count(utf16Length(text)) }),
	"isEmpty":     ofText(func(text string) Value { return Bool(text == "") }),
	"isBlank":     ofText(func(text string) Value { return Bool(strings.TrimFunc(text, isJavaSpace) == "") }),
	"strip":       ofText(func(text string) Value { return String(strings.TrimFunc(text, isJavaSpace)) }),
	"trim":        ofText(func(text string) Value { return String(strings.TrimFunc(text, isSpaceOrBelow)) }),
	"toUpperCase": changeCase('a', cases.Upper),
	"toLowerCase": changeCase('A', cases.Lower),
	"startsWith":  {1, 2, startsWith},
	"endsWith": {1, 1, func(_ *Scope, v Value, args arguments) (Value, error) {
		suffix, err := stringArgument(args.first)
		return Bool(strings.HasSuffix(v.text(), suffix)), err
	}},
	"contains": {1, 1, func(_ *Scope, v Value, args arguments) (Value, error) {
		if args.first.Kind() != KindString { // Spring converts nothing for this one
			return Value{}, errArgument(args.first, "a string")
		}
		return Bool(strings.Contains(v.text(), args.first.text())), nil
	}},
	"equalsIgnoreCase": {1, 1, func(_ *Scope, v Value, args arguments) (Value, error) {
		return Bool(!args.first.IsNull() && strings.EqualFold(v.text(), args.first.text())), nil
	}},
	"indexOf":     {1, 2, indexOf},
	"lastIndexOf": {1, 2, lastIndexOf},
	"charAt":      {1, 1, charAt},
	"substring":   {1, 2, substring},
	"split":       {1, 2, split},
	"matches": {1, 1, func(s *Scope, v Value, args arguments) (Value, error) {
		return args.pattern.matches(s, v, args.first)
	}},
}

func ofText(answer func(string) Value) *method {
	return &method{0, 0, func(_ *Scope, v Value, _ arguments) (Value, error) { return answer(v.text()), nil }}
}

func isSpaceOrBelow(r rune) bool { return r <= ' ' }

// isJavaSpace is Character.isWhitespace, which leaves out the spaces that do not break.
func isJavaSpace(r rune) bool {
	switch r {
	case 0x85, 0xa0, 0x2007, 0x202f:
		return false
	default:
		return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f
	}
}

// changeCase flips the 26 ASCII letters from first on, and leaves other text to
// Unicode's full rules, under which ß becomes SS.
func changeCase(first byte, caser func(language.Tag, ...cases.Option) cases.Caser) *method {
	return &method{0, 0, func(s *Scope, v Value, _ arguments) (Value, error) {
		changed := v.AppendText(s.scratch)
		for i, c := range changed {
			if c >= utf8.RuneSelf {
				return bounded(String(caser(language.Und).String(v.text())))
			}
			if c-first < 26 {
				changed[i] ^= 'a' - 'A'
			}
		}
		return String(s.keepScratch(changed)), nil
	}}
}

// optionalPosition returns the second argument, or fallback if there is none.
func (args arguments) optionalPosition(fallback int) (int, error) {
	if args.count < 2 {
		return fallback, nil
	}
	return positionArgument(args.second)
}

func startsWith(_ *Scope, v Value, args arguments) (Value, error) {
	text := v.text()
	prefix, err := stringArgument(args.first)
	if err != nil || args.count == 1 {
		return Bool(strings.HasPrefix(text, prefix)), err
	}
	from, err := positionArgument(args.second)
	if length := utf16Length(text); from >= 0 && from <= length {
		return Bool(strings.HasPrefix(sliceUTF16(text, from, length), prefix)), err
	}
	return Bool(false), err
}

// searchArguments reads what to look for, a string or a character's number, and where to start.
func searchArguments(args arguments, start int) (needle string, from int, err error) {
	if code, ok := args.first.Int(); ok {
		needle = string(rune(code))
	} else if needle, err = stringArgument(args.first); err != nil {
		return "", 0, err
	}
	from, err = args.optionalPosition(start)
	return needle, from, err
}

func indexOf(_ *Scope, v Value, args arguments) (Value, error) {
	text := v.text()
	needle, from, err := searchArguments(args, 0)
	start, inside := byteOffset(text, from)
	if inside {
		start += utf8.UTFMax
	}
	if i := strings.Index(text[start:], needle); i >= 0 {
		return count(utf16Length(text[:start+i])), err
	}
	return Int(-1), err
}

func lastIndexOf(_ *Scope, v Value, args arguments) (Value, error) {
	text := v.text()
	needle, from, err := searchArguments(args, len(text))
	latest, _ := byteOffset(text, from)
	if i := strings.LastIndex(text[:min(len(text), latest+len(needle))], needle); i >= 0 && from >= 0 {
		return count(utf16Length(text[:i])), err
	}
	return Int(-1), err
}

func charAt(_ *Scope, v Value, args arguments) (Value, error) {
	text := v.text()
	i, err := positionArgument(args.first)
	if err != nil {
		return Value{}, err
	}
	if length := utf16Length(text); i < 0 || i >= length {
		return Value{}, fail("there is no character %d in a string of %d", i, length).fix("count from 0, and test length() first")
	}
	return String(sliceUTF16(text, i, i+1)), nil
}

func substring(_ *Scope, v Value, args arguments) (Value, error) {
	text := v.text()
	length := utf16Length(text)
	from, err := positionArgument(args.first)
	if err != nil {
		return Value{}, err
	}
	to, err := args.optionalPosition(length)
	if err != nil {
		return Value{}, err
	}
	if from < 0 || from > to || to > length {
		return Value{}, fail("cannot take characters %d to %d of a string of %d", from, to, length).
			fix("keep the start at or before the end, and both within length()")
	}
	return String(sliceUTF16(text, from, to)), nil
}

// split is Java's. A positive limit caps the parts; without a limit, empty parts at the end are dropped.
func split(s *Scope, v Value, args arguments) (Value, error) {
	const mostParts = 4 << 20
	text := v.text()
	separator, err := args.pattern.get(s, args.first)
	if err != nil {
		return Value{}, err
	}
	limit, err := args.optionalPosition(0)
	if err != nil {
		return Value{}, err
	}
	var parts []Value
	rest := 0
	err = separator.find(&s.meter, text, func(start, end int) bool {
		if len(parts)+1 == limit || len(parts) == mostParts {
			return false
		}
		if end > 0 { // an empty match at the very start cuts nothing off
			parts, rest = append(parts, String(text[rest:start])), end
		}
		return true
	})
	if err != nil {
		return Value{}, err
	}
	if len(parts) == mostParts {
		return Value{}, fail("the split gives more than %d parts", mostParts).fix("give it a limit, as in split(',', 10)")
	}
	parts = append(parts, String(text[rest:]))
	for limit == 0 && text != "" && len(parts) > 0 && parts[len(parts)-1].raw() == "" {
		parts = parts[:len(parts)-1]
	}
	return compose(formArray, nil, parts), nil
}
