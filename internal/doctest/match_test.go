//go:build unix && !race

package doctest

import (
	"maps"
	"regexp"
	"strings"
	"testing"
)

const timeOfDay = `(?:\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d(?:\.\d+)?`

var (
	// varying is what differs between runs. The end of the journal does, since a workflow's commits fall as they may.
	varying = regexp.MustCompile(timeOfDay + `|took \S+|[0-9a-f]{8}-[0-9a-f-]{27}|(?:as of|from) sequence number \d+`)
	// numbered finds messages' sequence numbers, in its groups, by the text around them.
	numbered = regexp.MustCompile(`(?m)^[ │├└─]*(\d+) +(?:` + timeOfDay + ` +(\d+)?|\S+/)|\b(?:cause|lookup|looked up|messages?|numbers?) (\d+)(?: to (\d+))?|/\S+ \((\d+)\)$`)
	spacing  = regexp.MustCompile(` +`)
	// takesNumber is the word before an argument that is a sequence number.
	takesNumber = regexp.MustCompile(`^(why|effects|--(from|to|as-of|cause|if-sequence))$`)
)

// numbering has this run's sequence numbers, by those that the page shows.
type numbering map[string]string

// matches reports whether a command printed what is shown, and if so learns the numbers in it.
func (n numbering) matches(shown, printed string) bool {
	pattern, numbers := patternOf(shown)
	found := pattern.FindStringSubmatch(printed)
	if found == nil {
		return false
	}
	learnt := maps.Clone(n)
	for i, number := range numbers {
		if known, ok := learnt[number]; ok && known != found[i+1] {
			return false
		}
		learnt[number] = found[i+1]
	}
	maps.Copy(n, learnt)
	return true
}

// patternOf makes a pattern of shown output, with a group for each of the sequence numbers that it returns.
func patternOf(shown string) (_ *regexp.Regexp, numbers []string) {
	const number, varies = "\x00", "\x01"
	var marked strings.Builder
	end, vague := 0, varying.FindAllStringIndex(shown, -1)
	for _, groups := range numbered.FindAllStringSubmatchIndex(shown, -1) {
		for i := 2; i < len(groups); i += 2 {
			if from, to := groups[i], groups[i+1]; from >= 0 && !within(vague, from) {
				marked.WriteString(shown[end:from] + number)
				numbers, end = append(numbers, shown[from:to]), to
			}
		}
	}
	marked.WriteString(shown[end:])

	pattern := `\A`
	for line := range strings.Lines(varying.ReplaceAllString(marked.String(), varies)) {
		if line == "…\n" {
			pattern += `(?:.*\n)*`
			continue
		}
		line = spacing.ReplaceAllString(regexp.QuoteMeta(line), " +")
		pattern += strings.NewReplacer("…", ".*", number, `(\d+)`, varies, "(?:"+varying.String()+")").Replace(line)
	}
	return regexp.MustCompile(pattern + `\z`), numbers
}

func within(ranges [][]int, offset int) bool {
	for _, r := range ranges {
		if r[0] <= offset && offset < r[1] {
			return true
		}
	}
	return false
}

func TestOutputMayDifferOnlyInWhatVaries(t *testing.T) {
	const shown = "27  09:30:00.012  21  A/b/c/d  {\"n\":40,…}\n…\n└─ cause 21  B/c/d/e\n12 cached values as of sequence number 21\n"
	const printed = "31  2030-01-02 10:00:00.5  9   A/b/c/d  {\"n\":40,\"m\":1}\nmore\nand more\n└─ cause 9  B/c/d/e\n12 cached values as of sequence number 33\n"
	if n := (numbering{}); !n.matches(shown, printed) || !maps.Equal(n, numbering{"27": "31", "21": "9"}) {
		t.Errorf("learnt %v", n)
	}
	for _, change := range [][2]string{{"40", "41"}, {"cause 9", "cause 8"}, {"12 cached", "13 cached"}, {"A/b", "A/x"}, {"33\n", "33\nmore\n"}} {
		if n := (numbering{}); n.matches(shown, strings.Replace(printed, change[0], change[1], 1)) || len(n) > 0 {
			t.Errorf("%q passes for %q", change[1], change[0])
		}
	}
	if (numbering{"27": "30"}).matches(shown, printed) {
		t.Error("a number that is known changed unnoticed")
	}
}
