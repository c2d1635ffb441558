package expr

import (
	"errors"
	"io"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"

	"github.com/ordo-bus/ordo/internal/expr/javaregex"
)

// pattern is a compiled Java regular expression. It runs on Go's linear-time
// engine where that gives Java's answers, and otherwise backtracks against the clock.
type pattern struct {
	source string

	isLiteral bool
	literal   string

	// linear is for whole matches. It is compiled on first use, since a short pattern can take megabytes.
	linear func() linearPattern

	// A backtracker holds its own time limit, so each is lent to one caller at a time.
	whole, anywhere sync.Pool
}

type linearPattern struct {
	*regexp.Regexp     // nil if the pattern needs backtracking
	cost           int // work per byte of text, at worst
}

func compilePattern(source string) (*pattern, error) {
	if utf8.RuneCountInString(source) > maxPatternLength {
		return nil, fail("the pattern has more than %d characters", maxPatternLength).fix("shorten it")
	}
	p := &pattern{source: strings.Clone(source)}
	translated, err := javaregex.Translate(p.source)
	anchored := `\A(?:` + translated + `)\z`
	if err == nil {
		_, err = regexp2.Compile(javaregex.ForBacktracker(anchored), backtrackerOptions...)
	}
	if err != nil {
		return nil, fail("%.100q is not a regular expression: %.200s", source, err.Error()).
			fix(`put \ before a character such as ( [ * + ? that should stand for itself`)
	}
	p.whole.New, p.anywhere.New = backtrackers(anchored), backtrackers("(?:"+translated+")")
	tree, err := syntax.Parse(translated, syntax.Perl)
	if err == nil && (tree.Op == syntax.OpEmptyMatch || tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase == 0) {
		p.isLiteral, p.literal = true, string(tree.Rune)
	}
	p.linear = sync.OnceValue(func() linearPattern { return compileLinear(anchored) })
	return p, nil
}

var backtrackerOptions = []regexp2.CompileOption{regexp2.RE2, regexp2.OptionMaintainCaptureOrder()}

// backtrackers fills a pool. Translate balances the groups, so a pattern that compiles between anchors compiles without them.
func backtrackers(text string) func() any {
	return func() any { return regexp2.MustCompile(javaregex.ForBacktracker(text), backtrackerOptions...) }
}

func compileLinear(anchored string) linearPattern {
	tree, err := syntax.Parse(anchored, syntax.Perl)
	if err != nil {
		return linearPattern{}
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return linearPattern{}
	}
	compiled, _ := regexp.Compile(anchored) // nil leaves it to the backtracker
	return linearPattern{compiled, len(program.Inst)}
}

// matchWhole reports whether the pattern matches all of text.
func (p *pattern) matchWhole(m *meter, text string) (bool, error) {
	const mostUnwatchedWork = 1 << 20
	if p.isLiteral {
		return text == p.literal, nil
	}
	linear := p.linear()
	switch work := int64(len(text)+1) * int64(linear.cost); {
	case linear.Regexp == nil:
		return p.backtrackWhole(m, text)
	case work <= mostUnwatchedWork:
		return m.spend(int(work)) && linear.MatchString(text), nil
	default:
		return linear.MatchReader(&meteredReader{strings.NewReader(text), m, linear.cost}), nil
	}
}

func (p *pattern) backtrackWhole(m *meter, text string) (matched bool, err error) {
	err = backtrack(m, &p.whole, func(re *regexp2.Regexp) (err error) {
		matched, err = re.MatchString(text)
		return err
	})
	return matched, err
}

// meteredReader ends early when time is up, which is the only way to stop the linear engine.
type meteredReader struct {
	text  *strings.Reader
	meter *meter
	cost  int
}

func (r *meteredReader) ReadRune() (rune, int, error) {
	if !r.meter.spend(r.cost) {
		return 0, 0, io.EOF
	}
	return r.text.ReadRune()
}

// find reports the byte range of each match in turn, until told to stop.
func (p *pattern) find(m *meter, text string, found func(start, end int) bool) error {
	if p.isLiteral {
		for from := 0; from <= len(text) && m.spend(stepCost); {
			i := strings.Index(text[from:], p.literal)
			if i < 0 || !found(from+i, from+i+len(p.literal)) {
				break
			}
			if from += i + len(p.literal); p.literal == "" {
				_, size := utf8.DecodeRuneInString(text[from:])
				from += max(size, 1)
			}
		}
		return nil
	}
	// Go's engine skips an empty match that touches the one before it, where Java's does not.
	return backtrack(m, &p.anywhere, func(re *regexp2.Regexp) error {
		match, err := re.FindStringMatch(text)
		for err == nil && match != nil {
			if start, length := match.ByteRange(); !found(start, start+length) {
				return nil
			}
			if re.MatchTimeout = m.remaining(); re.MatchTimeout <= 0 {
				return regexp2.ErrMatchTimeout
			}
			match, err = re.FindNextMatch(match)
		}
		return err
	})
}

func backtrack(m *meter, pool *sync.Pool, run func(*regexp2.Regexp) error) error {
	re := pool.Get().(*regexp2.Regexp)
	defer pool.Put(re)
	err := regexp2.ErrMatchTimeout
	if re.MatchTimeout = m.remaining(); re.MatchTimeout > 0 {
		err = run(re)
	}
	switch {
	case errors.Is(err, regexp2.ErrMatchTimeout):
		m.expire()
		return errTimeout()
	case err != nil:
		return fail("the pattern backtracks too far on this text").fix("repeat a class such as [ab]* rather than a group")
	default:
		return nil
	}
}

// patternCache holds the pattern last used at one place in an expression, which
// is nearly always the only one.
type patternCache struct{ last atomic.Pointer[pattern] }

// patternCache compiles a literal pattern now, so that a fault in it is a warning.
func (c compiler) patternCache(source *node) *patternCache {
	cache := &patternCache{}
	if source.kind == nodeLiteral && source.value.form == formString {
		p, err := compilePattern(source.value.raw())
		if err != nil {
			c.warn(source, func() error { return err })
		}
		cache.last.Store(p)
	}
	return cache
}

func (c compiler) matchesOperator(source *node) binaryFunc { return c.patternCache(source).matches }

func (cache *patternCache) get(s *Scope, source Value) (*pattern, error) {
	text, err := stringArgument(source)
	if err != nil {
		return nil, err
	}
	if p := cache.last.Load(); p != nil && p.source == text {
		return p, nil
	}
	s.meter.spend(workBetweenChecks)
	p, err := compilePattern(text)
	if err == nil {
		cache.last.Store(p)
	}
	return p, err
}

func (cache *patternCache) matches(s *Scope, subject, source Value) (Value, error) {
	text, err := stringArgument(subject)
	if err != nil {
		return Value{}, err
	}
	p, err := cache.get(s, source)
	if err != nil {
		return Value{}, err
	}
	matched, err := p.matchWhole(&s.meter, text)
	return Bool(matched), err
}
