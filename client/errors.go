package client

import "github.com/ordo-bus/ordo/internal/problem"

// Code is a kind of failure. Test for one with errors.Is. More may come.
type Code string

// Error returns the code's name, which is the same over HTTP and in the other clients.
func (c Code) Error() string { return string(c) }

// The kinds of failure.
const (
	// ErrUsage: an argument or an option is wrong, or two contradict each other.
	ErrUsage Code = "usage"
	// ErrConflict: a version was not the one expected, or a change would break a type's readers.
	ErrConflict Code = "conflict"
	// ErrInvalidTopic: a topic or a filter is not well formed.
	ErrInvalidTopic Code = "invalid-topic"
	// ErrInvalidMessage: the payload or the cause is not acceptable.
	ErrInvalidMessage Code = "invalid-message"
	// ErrTooLarge: a message, a batch or a request is over the server's limit.
	ErrTooLarge Code = "too-large"
	// ErrNotFound: what was asked for does not exist.
	ErrNotFound Code = "not-found"
	// ErrForbidden: this client may not do that.
	ErrForbidden Code = "forbidden"
	// ErrLimitReached: the server has as many of something as it allows.
	ErrLimitReached Code = "limit-reached"
	// ErrCacheFull: values that cannot be evicted fill the cache.
	ErrCacheFull Code = "cache-full"
	// ErrDiskFull: the message was not stored; it can be published again once there is room.
	ErrDiskFull Code = "disk-full"
	// ErrOutcomeUnknown: the message may or may not have been stored.
	ErrOutcomeUnknown Code = "outcome-unknown"
	// ErrPositionLost: the messages after a position are gone, or it is not of this bus.
	ErrPositionLost Code = "position-lost"
	// ErrTypeRetired: the message's type was retired, and it was not stored.
	// Publishing it again uses whatever type has the name now.
	ErrTypeRetired Code = "type-retired"
	// ErrInvalidExpression: a Where is not well formed.
	ErrInvalidExpression Code = "invalid-expression"
	// ErrInvalidWorkflow: the file given to [Client.Backtest] does not load.
	ErrInvalidWorkflow Code = "invalid-workflow"
	// ErrNotLeader: another instance leads the application, or this one's term is over.
	ErrNotLeader Code = "not-leader"
	// ErrRejected: the value's publisher would not make the edit.
	ErrRejected Code = "rejected"
	// ErrTimedOut: the edit was not answered in time, and can no longer be accepted.
	ErrTimedOut Code = "timed-out"
	// ErrUnavailable: no server answered in time. A publish that fails so was not stored.
	ErrUnavailable Code = "unavailable"
	// ErrProtocol: the other end is not an Ordo server, or one side could not read the other.
	ErrProtocol Code = "protocol"
	// ErrClosed: the client or the subscription was closed.
	ErrClosed Code = "closed"
)

// Error is a failure that the client or the server has explained.
type Error struct {
	_ [0]func()

	// Code is the kind of failure. It may be one that this version has no constant for.
	Code Code
	// Place is where it went wrong, such as a topic or an address. It may be empty.
	Place string
	// Cause says what went wrong, for a person.
	Cause string
	// Mend says what to do about it. It may be empty.
	Mend string

	problem *problem.Problem
	late    bool // it refuses the answer to an edit that is already over
}

// Error reads "place: cause; mend".
func (e *Error) Error() string {
	return (&problem.Problem{At: e.Place, Cause: e.Cause, Mend: e.Mend}).Error()
}

// Is reports whether target is the error's [Code].
func (e *Error) Is(target error) bool { return target == e.Code }

// Unwrap returns what lies underneath, such as a network error.
func (e *Error) Unwrap() error {
	if e.problem == nil {
		return nil
	}
	return e.problem
}

// public gives one of Ordo's own errors its exported form, and leaves any other alone.
func public(err error) error {
	if p, ok := err.(*problem.Problem); ok { //nolint:errorlint // a wrapped one is the caller's own
		return &Error{Code: Code(p.Code), Place: p.At, Cause: p.Cause, Mend: p.Mend, problem: p}
	}
	if own, ok := err.(handlerError); ok { //nolint:errorlint // it is never wrapped
		return own.error
	}
	return err
}

// handlerError carries a handler's error past the code that retries Ordo's own.
type handlerError struct{ error }

var (
	errClosed     = problem.New(problem.Closed, "the client or subscription is closed")
	errUnanswered = problem.New(problem.OutcomeUnknown, "the server did not say whether the message was stored").
			Fix("compare LastApplicationSequenceNumber with the message's")
)
