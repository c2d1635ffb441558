// Package javaregex rewrites Java's regular expressions for Go's engines.
//
// Invariants:
//   - After [ForBacktracker], the result is in the syntax of regexp2's RE2 mode.
//     If Go's regexp accepts it as it is, it means the same there.
//   - Groups keep their numbers.
//   - What the engines would read differently from Java is rewritten or refused.
package javaregex

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	lineBreaks = `\n\r\x{85}\x{2028}\x{2029}`
	anyChar    = `[\s\S]`
	surrogates = `\x{D800}-\x{DFFF}`
)

// shorthands holds the members of \d and its kin as Java defines them.
var shorthands = map[rune]string{
	'd': `0-9`,
	'w': `0-9A-Za-z_`,
	's': `\t-\r\x20`,
	'h': `\t\x20\x{A0}\x{1680}\x{180E}\x{2000}-\x{200A}\x{202F}\x{205F}\x{3000}`,
	'v': `\n-\r\x{85}\x{2028}\x{2029}`,
}

// properties holds the members of the \p names that are Java's own.
var properties = map[string]string{
	"Lower": `a-z`, "Upper": `A-Z`, "Alpha": `A-Za-z`, "Digit": `0-9`, "Alnum": `0-9A-Za-z`,
	"XDigit": `0-9A-Fa-f`, "ASCII": `\x00-\x7F`, "Cntrl": `\x00-\x1F\x7F`, "Blank": `\t\x20`, "Space": `\t-\r\x20`,
	"Punct": `\x21-\x2F\x3A-\x40\x5B-\x60\x7B-\x7E`, "Graph": `\x21-\x7E`, "Print": `\x20-\x7E`,
	"IsAlphabetic": `\p{L}\p{Nl}`, "IsLetter": `\p{L}`, "IsDigit": `\p{Nd}`, "IsPunctuation": `\p{P}`,
	"IsLowercase": `\p{Ll}`, "IsUppercase": `\p{Lu}`, "javaLowerCase": `\p{Ll}`, "javaUpperCase": `\p{Lu}`,
	"javaLetter": `\p{L}`, "javaDigit": `\p{Nd}`, "javaLetterOrDigit": `\p{L}\p{Nd}`,
}

var (
	flagGroup    = regexp.MustCompile(`^\?([a-zA-Z]*)(?:-([a-zA-Z]*))?([:)])`)
	codeUnit     = regexp.MustCompile(`^(?:x\{([[:xdigit:]]{1,6})\}|x([[:xdigit:]]{2})|u([[:xdigit:]]{4})|0([0-3]?[0-7]{1,2}))`)
	lowSurrogate = regexp.MustCompile(`^\\u([dD][c-fC-F][[:xdigit:]]{2})`)
	property     = regexp.MustCompile(`^[pP](?:\{([\w=]+)\}|([A-Z]))`)
	repeat       = regexp.MustCompile(`^0*([0-9]+)(?:(,)(?:0*([0-9]+))?)?\}`) // Go would take a{02} for text
	// The engines know more kinds of group than Java does.
	javaGroup     = regexp.MustCompile(`^\?(?:[=!>]|<[=!]|<[A-Za-z][A-Za-z0-9]*>)`)
	backreference = regexp.MustCompile(`^k<[A-Za-z][A-Za-z0-9]*>`)
)

// flags are those that change how the pattern is read; the engines handle the others.
type flags struct{ dotAll, comments, anyCase bool }

// translator keeps its first error and then sees no more input.
type translator struct {
	rest  string
	flags []flags // one for each open group, and one for the top level
	err   error
}

// Translate rewrites a pattern. It leaves some faults for the engines to find.
func Translate(java string) (string, error) {
	t := translator{rest: unquote(java), flags: []flags{{}}}
	var out strings.Builder
	for t.skipComments(); t.rest != ""; t.skipComments() {
		out.WriteString(t.element())
	}
	if len(t.flags) > 1 {
		t.refuse("a ( is never closed")
	}
	return out.String(), t.err
}

// ForBacktracker spells out the word boundaries of a translated pattern, since regexp2's know all of Unicode.
func ForBacktracker(translated string) string { return boundaries.Replace(translated) }

// A translated pattern has no \\, so each \b in it is a boundary.
var boundaries = func() *strings.Replacer {
	word := "[" + shorthands['w'] + "]"
	after, before, notAfter, notBefore := "(?<="+word+")", "(?="+word+")", "(?<!"+word+")", "(?!"+word+")"
	return strings.NewReplacer(`\b`, "(?-i:"+after+notBefore+"|"+notAfter+before+")", `\B`, "(?-i:"+after+before+"|"+notAfter+notBefore+")")
}()

// unquote spells out each \Q...\E.
func unquote(java string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(java, `\`)
		out.WriteString(before)
		switch {
		case !found:
			return out.String()
		case strings.HasPrefix(after, "Q"):
			var quoted string
			quoted, java, _ = strings.Cut(after[1:], `\E`)
			for _, r := range quoted {
				out.WriteString(literal(r))
			}
		default:
			n := min(1, len(after))
			out.WriteString(`\` + after[:n])
			java = after[n:]
		}
	}
}

func literal(r rune) string {
	if unicode.IsLetter(r) && r >= utf8.RuneSelf {
		return string(r)
	}
	return fmt.Sprintf(`\x{%X}`, r)
}

func (t *translator) refuse(format string, args ...any) string {
	t.err, t.rest = errors.Join(t.err, fmt.Errorf(format, args...)), ""
	t.flags = t.flags[:1]
	return ""
}

func (t *translator) current() *flags { return &t.flags[len(t.flags)-1] }

func (t *translator) next() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r
}

func (t *translator) accept(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) match(re *regexp.Regexp) []string {
	groups := re.FindStringSubmatch(t.rest)
	if groups != nil {
		t.rest = t.rest[len(groups[0]):]
	}
	return groups
}

func (t *translator) skipComments() {
	for t.current().comments {
		if t.rest = strings.TrimLeft(t.rest, " \t\n\v\f\r"); !t.accept("#") {
			return
		}
		_, t.rest, _ = strings.Cut(t.rest, "\n")
	}
}

func (t *translator) element() string {
	switch r := t.next(); r {
	case '\\':
		return t.escape()
	case '[':
		return t.class().String()
	case '(':
		return t.group()
	case ')':
		if len(t.flags) == 1 {
			return t.refuse("a ) closes nothing")
		}
		t.flags = t.flags[:len(t.flags)-1]
		return ")"
	case '{':
		if counts := t.match(repeat); counts != nil {
			return "{" + strings.Join(counts[1:], "") + "}"
		}
		return t.refuse("a { does not start a count such as {2,5}")
	case '.':
		if t.current().dotAll {
			return anyChar
		}
		return "[^" + lineBreaks + "]"
	default:
		return string(r)
	}
}

func (t *translator) group() string {
	setting := t.match(flagGroup)
	if setting == nil || setting[3] == ":" {
		t.flags = append(t.flags, *t.current())
	}
	if setting == nil {
		if kind := t.match(javaGroup); kind != nil {
			return "(" + kind[0]
		}
		if t.skipComments(); strings.IndexAny(t.rest, "?*") == 0 {
			return t.refuse("(%.2s starts no group that Java has", t.rest)
		}
		return "("
	}
	if setting[3] == ")" && strings.IndexAny(t.rest, "?*+{") == 0 {
		return t.refuse("flags cannot be repeated")
	}
	var kept [2]string // switched on, switched off
	for i, letters := range setting[1:3] {
		for _, letter := range letters {
			switch letter {
			case 's':
				t.current().dotAll = i == 0
			case 'x':
				t.current().comments = i == 0
			case 'i':
				t.current().anyCase = i == 0
				fallthrough
			case 'm':
				kept[i] += string(letter)
			case 'u': // case always folds by Unicode's rules
			default:
				return t.refuse("the flag %c is not supported", letter)
			}
		}
	}
	if kept == [2]string{} && setting[3] == ")" {
		return ""
	}
	return "(?" + strings.TrimSuffix(kept[0]+"-"+kept[1], "-") + setting[3]
}

// escape translates what follows a backslash outside a class.
func (t *translator) escape() string {
	switch {
	case t.accept("R"):
		return `(?:\r\n|[` + shorthands['v'] + `])`
	case t.accept("Z"):
		return `(?=(?:\r\n|[` + lineBreaks + `])?\z)`
	case t.rest != "" && strings.IndexByte("123456789", t.rest[0]) >= 0:
		group := t.next()
		if t.rest != "" && unicode.IsDigit(rune(t.rest[0])) { // its meaning in Java depends on the number of groups
			return t.refuse(`a numbered backreference stops at \9: name the group, or write the digit as [%c]`, t.rest[0])
		}
		return `\k<` + string(group) + `>`
	case t.rest != "" && strings.IndexByte("AzbBG", t.rest[0]) >= 0:
		return `\` + string(t.next())
	}
	if named := t.match(backreference); named != nil {
		return `\` + named[0]
	}
	if members, ok := t.namedSet(); ok {
		return members.String()
	}
	r := t.character()
	if utf16.IsSurrogate(r) {
		return t.refuse("%X is only half of a character", r)
	}
	return literal(r)
}

// character reads an escape that stands for one character.
func (t *translator) character() rune {
	if code := t.match(codeUnit); code != nil {
		base := 16
		if code[4] != "" {
			base = 8
		}
		n, _ := strconv.ParseInt(strings.Join(code[1:], ""), base, 32) // the pattern has checked it
		if n >= 0xD800 && n < 0xDC00 {
			if low := t.match(lowSurrogate); low != nil {
				second, _ := strconv.ParseInt(low[1], 16, 32)
				return utf16.DecodeRune(rune(n), rune(second))
			}
		}
		if n > unicode.MaxRune {
			t.refuse("%X is not a character's number", n)
		}
		return rune(n)
	}
	if t.rest == "" {
		t.refuse(`it ends with a lone \`)
		return 0
	}
	r := t.next()
	if i := strings.IndexRune("tnrfae", r); i >= 0 {
		return rune("\t\n\r\f\a\x1b"[i])
	}
	if r == 'c' && t.rest != "" {
		return t.next() ^ 64
	}
	if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
		t.refuse(`\%c is not an escape that is supported here`, r)
	}
	return r
}

// set is a class of characters. Nesting and intersection, which the engines
// lack, become alternatives and lookahead.
type set struct {
	members string   // as written between brackets
	others  []string // further alternatives, each matching one character
	negated bool
}

func (s set) String() string {
	switch {
	case len(s.others) == 0 && s.negated:
		return "[^" + s.members + "]"
	case len(s.others) == 0:
		return "[" + s.members + "]"
	}
	alternatives := s.others
	if s.members != "" {
		alternatives = append(slices.Clone(s.others), "["+s.members+"]")
	}
	if s.negated {
		return "(?:(?!" + strings.Join(alternatives, "|") + ")" + anyChar + ")"
	}
	return "(?:" + strings.Join(alternatives, "|") + ")"
}

func (s set) isEmpty() bool { return s.members == "" && len(s.others) == 0 }

func (s *set) add(other set) {
	if other.negated {
		s.others = append(s.others, other.String())
		return
	}
	s.members += other.members
	s.others = append(s.others, other.others...)
}

// namedSet reads an escape such as \s or \p{Alpha}, if one is next.
func (t *translator) namedSet() (set, bool) {
	if name := t.match(property); name != nil {
		found := set{members: t.propertyMembers(name[1] + name[2]), negated: name[0][0] == 'P'}
		// Ignoring case, Java takes every letter that has one for each of these, and adds nothing to a script.
		switch bare := strings.TrimSuffix(strings.TrimPrefix(found.members, `\p{`), "}"); {
		case !t.current().anyCase:
		case bare == "Lu" || bare == "Ll" || bare == "Lt":
			found.members = `\p{Lu}\p{Ll}\p{Lt}`
		case unicode.FoldScript[bare] != nil:
			found.members, found.others = "", []string{"(?-i:" + found.members + ")"}
		}
		return found, true
	}
	if t.rest != "" {
		if members, ok := shorthands[rune(t.rest[0]|0x20)]; ok {
			return set{members: members, negated: unicode.IsUpper(t.next())}, true
		}
	}
	return set{}, false
}

func (t *translator) propertyMembers(name string) string {
	if members, ok := properties[name]; ok {
		return members
	}
	bare := name
	for _, prefix := range []string{"Is", "script=", "sc=", "general_category=", "gc="} {
		bare = strings.TrimPrefix(bare, prefix)
	}
	if unicode.Categories[bare] == nil && unicode.Scripts[bare] == nil {
		return t.refuse(`\p{%s} is not a supported property`, name)
	}
	return `\p{` + bare + `}`
}

// class reads from after [ to its ].
func (t *translator) class() set {
	negated := t.accept("^")
	var union set
	lookaheads := ""
	for first := true; ; first = false {
		t.skipComments()
		switch {
		case t.rest == "":
			if t.err == nil {
				t.refuse("a [ is never closed")
			}
			return union
		case !first && t.accept("]"):
			if union.isEmpty() {
				t.refuse("&& needs characters on both sides")
			}
			if lookaheads != "" {
				union = set{others: []string{lookaheads + union.String()}}
			}
			union.negated = negated
			return union
		case t.accept("["):
			union.add(t.class())
		case !first && t.accept("&&"):
			if union.isEmpty() {
				t.refuse("&& needs characters on both sides")
			}
			lookaheads += "(?=" + union.String() + ")"
			union = set{}
		default:
			union.add(t.classMember())
		}
	}
}

// classMember reads one character, range or named set.
func (t *translator) classMember() set {
	low := t.next()
	if low == '\\' {
		if named, ok := t.namedSet(); ok {
			return named
		}
		low = t.character()
	}
	if len(t.rest) < 2 || t.rest[1] == ']' || t.rest[1] == '[' || !t.accept("-") {
		if utf16.IsSurrogate(low) { // no text has one, but an engine would read a class of just one as U+FFFD
			return set{members: surrogates}
		}
		return set{members: literal(low)}
	}
	high := t.next()
	if high == '\\' {
		high = t.character()
	}
	if utf16.IsSurrogate(low) && low == high {
		return set{members: surrogates}
	}
	return set{members: literal(low) + "-" + literal(high)}
}
