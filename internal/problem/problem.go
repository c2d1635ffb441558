// Package problem is the error value that Ordo shows to people: a code for
// programs, and a place, a cause and a mend for whoever reads it.
package problem

import (
	"errors"
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Problem is one thing that went wrong.
type Problem struct {
	Code  Code   `json:"code"`
	At    string `json:"at,omitempty"` // "orders.yaml:14:12", a topic, an address
	Cause string `json:"cause"`
	Mend  string `json:"mend,omitempty"`
	Err   error  `json:"-"` // what lies underneath, for errors.Is
}

// New returns a Problem whose cause is formatted as by fmt.Errorf, %w included.
func New(code Code, format string, args ...any) *Problem {
	err := fmt.Errorf(format, args...)
	return &Problem{Code: code, Cause: err.Error(), Err: errors.Unwrap(err)}
}

// In returns a copy that names its place.
func (p *Problem) In(format string, args ...any) *Problem {
	q := *p
	q.At = fmt.Sprintf(format, args...)
	return &q
}

// Fix returns a copy that says how to mend it.
func (p *Problem) Fix(format string, args ...any) *Problem {
	q := *p
	q.Mend = fmt.Sprintf(format, args...)
	return &q
}

// Error reads "place: cause; mend".
func (p *Problem) Error() string {
	text := p.Cause
	if p.At != "" {
		text = p.At + ": " + text
	}
	if p.Mend != "" {
		text += "; " + p.Mend
	}
	return text
}

// Unwrap returns the underlying error, if any.
func (p *Problem) Unwrap() error { return p.Err }

// From returns the Problem in err's chain, or wraps err under fallback.
func From(err error, fallback Code) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	return &Problem{Code: fallback, Cause: err.Error(), Err: err}
}

// Has reports whether err is a Problem with this code.
func Has(err error, code Code) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && p.Code == code
}

// List is several problems found in one pass, one to a line.
type List []*Problem

func (l List) Error() string {
	lines := make([]string, len(l))
	for i, p := range l {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}

// Unwrap lets errors.As find the members.
func (l List) Unwrap() []error {
	errs := make([]error, len(l))
	for i, p := range l {
		errs[i] = p
	}
	return errs
}

// Nearest returns the candidate that word is most likely a typo of, or "".
func Nearest(word string, candidates []string) string {
	const longestWord = 256 // edit distance is quadratic
	if len(word) > longestWord {
		return ""
	}
	best, bestDistance := "", max(2, len(word)/3)+1
	for _, c := range candidates {
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(c)); d < bestDistance {
			best, bestDistance = c, d
		}
	}
	return best
}
