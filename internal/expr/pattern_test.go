package expr

import "testing"

func TestPatternsAreJavas(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{`(?=.*\d)(?!.*x).{3}`, "a1b", true}, {`(?=.*\d)(?!.*x).{3}`, "a1x", false},
		{`(\w)\1`, "aa", true}, {`(?<c>\w)\k<c>`, "ab", false},
		{`(?<first>a)(b)\1\2`, "abab", true},
		{`a*+a`, "aa", false},
		{`[a-z&&[^aeiou]]+`, "xyz", true}, {`[a-z&&[^aeiou]]+`, "xyo", false},
		{`[^a[0-9]]`, "5", false}, {`[[:alpha:]]`, "z", false}, {`[]a]`, "]", true}, {`[\w-]+`, "a-b", true},
		{`\p{Alpha}+\p{Punct}`, "ab!", true}, {`\p{Alpha}`, "é", false}, {`\p{IsGreek}\P{L}`, "λ1", true},
		{`\s\h\R`, "\v\u00a0\r\n", true}, {`[\S ]+`, "a b", true},
		{`a.b`, "a\rb", false}, {`(?s)a.b`, "a\nb", true}, {`(?s:.).`, "\n\n", false}, {`a`, "a\n", false},
		{`\Q1+1\E=\u0032\x{21}\041`, "1+1=2!!", true}, {`\uD83D\uDE00`, "😀", true},
		{`k\b.`, "ké", true}, {`(?=k)k\b.`, "ké", true}, {`(?=k)k\B.`, "ké", false}, {`(?=.)\\b`, `\b`, true}, {`(?i)\p{Ll}`, "İ", true}, {`(?i)\p{IsGreek}`, "\u00b5", false},
		{`[\uD83C-\uDBFF\uDC00-\uDFFF]+`, "😀", true}, {`(?=.)[\uD83C-\uDBFF\uDC00-\uDFFF]+`, "😀", true}, {`[^\uD800-\uDFFF]+`, "a😀", true},
		{`[\uD800]`, "\ufffd", false}, {`[\uD800-\uD800]`, "\ufffd", false}, {`(?=.)[\uD800]`, "\ufffd", false},
		{`a{02}b{0,01}c{0,}`, "aab", true}, {`(a)\1[0]`, "aa0", true},
		{"(?x) a b # two letters", "ab", true}, {`(?i)abc`, "ABC", true},
	} {
		s := &Scope{}
		s.SetVariable("text", String(c.text))
		expectValues(t, s, map[string]string{"#text matches '" + c.pattern + "'": Bool(c.want).String()})
	}
}

func TestSplitIsJavas(t *testing.T) {
	expectValues(t, &Scope{}, map[string]string{
		`'a b'.split('\s*')`:             `["a","","b"]`,
		`'oneTwoÉx'.split('(?=\p{Lu})')`: `["one","Two","Éx"]`,
		`'é,ü;x'.split('[,;]', 2)`:       `["é","ü;x"]`,
		`'aé'.split('', -1)`:             `["a","é",""]`,
		`''.split(',')`:                  `[""]`,
	})
}

func TestMalformedPatternsAreRefused(t *testing.T) {
	expectErrors(t, &Scope{}, EvaluationError, map[string]string{
		`'' matches 'a)(b'`:         "closes nothing",
		`'' matches '[a'`:           "never closed",
		`'' matches 'a{b'`:          "does not start a count",
		`'' matches '*a'`:           "not a regular expression",
		`'' matches '\y'`:           `\y is not an escape`,
		`'' matches 'a\'`:           `lone \`,
		`'' matches '(?P<n>a)'`:     "no group that Java has",
		`'' matches '(a)(?(1)b|c)'`: "no group that Java has",
		`'' matches '(?#note)'`:     "no group that Java has",
		`'' matches 'a(?s)*'`:       "flags cannot be repeated",
		`'' matches '(a)\10'`:       `stops at \9`,
		`'' matches '[a&&]]'`:       "on both sides",
		`'' matches '\uD800'`:       "half of a character",
		`'' matches '[\x{110000}]'`: "not a character's number",
		`'' matches '(?U)a'`:        "flag U",
		`'' matches '\p{InArabic}'`: "not a supported property",
	})
}
