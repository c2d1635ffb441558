package expr

import (
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/internal/problem"
)

// ErrorKind sorts errors for callers that treat them differently.
type ErrorKind uint8

// The kinds of error.
const (
	EvaluationError ErrorKind = iota // a missing key, a wrong type, overflow, a value too large
	SyntaxError                      // the source does not compile
	Timeout                          // evaluation ran for more than a second
	BlockedVariable                  // an env or sys name that may not be read
	MissingSecret                    // a secret that is not set
	BadValue                         // a placeholder's value does not fit its suffix or its topic part
)

// Error is a failure to compile or evaluate. It unwraps to its Problem.
type Error struct {
	Kind    ErrorKind
	Offset  int // characters of the source before the fault
	Problem *problem.Problem
}

func (e *Error) Error() string { return e.Problem.Error() }

// Unwrap returns the Problem.
func (e *Error) Unwrap() error { return e.Problem }

// KindOf returns the kind of the Error in err's chain, or EvaluationError if it has none.
func KindOf(err error) ErrorKind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return EvaluationError
}

func newError(kind ErrorKind, format string, args ...any) *Error {
	code := problem.Evaluation
	if kind == SyntaxError {
		code = problem.InvalidExpression
	}
	return &Error{Kind: kind, Problem: problem.New(code, format, args...)}
}

// fail returns an evaluation error that has no place yet.
func fail(format string, args ...any) *Error { return newError(EvaluationError, format, args...) }

func (e *Error) fix(format string, args ...any) *Error {
	return &Error{e.Kind, e.Offset, e.Problem.Fix(format, args...)}
}

// suggest replaces the mend if word looks like a typo of a candidate.
func (e *Error) suggest(word string, candidates []string) *Error {
	if nearest := problem.Nearest(word, candidates); nearest != "" {
		return e.fix("did you mean %q?", nearest)
	}
	return e
}

func errTooLarge() *Error {
	return fail("the result would be over %d MiB", MaxValueBytes>>20).fix("build a smaller value")
}

func errBuiltTooMuch() *Error {
	return fail("the values built on the way would be over %d MiB", maxBuiltBytes>>20).fix("build less, or split the message first")
}

func errTimeout() *Error {
	return newError(Timeout, "evaluation took more than %v", maxDuration).
		fix("simplify its selections and patterns, or split the message first")
}

// site is a place in a source text.
type site struct {
	source string
	offset int // in bytes
}

// place gives an error this site as its place.
func (at site) place(err error) *Error {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		e = fail("%w", err)
	}
	offset := utf8.RuneCountInString(at.source[:at.offset])
	return &Error{e.Kind, offset, e.Problem.In("character %d of %s", offset+1, at.excerpt())}
}

// excerpt quotes the source, or the part of a long one that is near the site.
func (at site) excerpt() string {
	const reach = 60
	start, end := max(0, at.offset-reach), min(len(at.source), at.offset+reach)
	for start > 0 && !utf8.RuneStart(at.source[start]) {
		start--
	}
	for end < len(at.source) && !utf8.RuneStart(at.source[end]) {
		end++
	}
	text := at.source[start:end]
	if start > 0 {
		text = "..." + text
	}
	if end < len(at.source) {
		text += "..."
	}
	return strconv.Quote(text)
}

// describe names a value in an error, briefly.
func describe(v Value) string {
	switch kind := v.Kind(); kind {
	case KindNull:
		return "null"
	case KindList, KindMap:
		return "a " + kind.String()
	case KindString:
		return fmt.Sprintf("the string %.60q", v.text())
	default:
		return fmt.Sprintf("the %v %.60s", kind, v.text())
	}
}
