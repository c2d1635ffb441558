package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"
)

// Class is a kind of failure. Workflow files name Java classes in retryOn and
// read them in failure.exception, so each has a Java name and ancestry.
type Class struct {
	Name  string // fully qualified
	Super *Class
}

const yuktaExceptions = "com.infenia.yukta.plugin.exception."

// The classes that workflow files know.
var (
	AnyThrowable = &Class{"java.lang.Throwable", nil}
	AnyException = &Class{"java.lang.Exception", AnyThrowable}

	Runtime         = &Class{"java.lang.RuntimeException", AnyException}
	IllegalArgument = &Class{"java.lang.IllegalArgumentException", Runtime} // not retried by default
	IllegalState    = &Class{"java.lang.IllegalStateException", Runtime}
	Security        = &Class{"java.lang.SecurityException", Runtime}
	Timeout         = &Class{"java.util.concurrent.TimeoutException", AnyException}
	IO              = &Class{"java.io.IOException", AnyException}
	SQL             = &Class{"java.sql.SQLException", AnyException}

	SpelEvaluation    = &Class{"org.springframework.expression.spel.SpelEvaluationException", Runtime}
	PayloadTooLarge   = &Class{"com.infenia.yukta.message.channel.PayloadTooLargeException", IllegalState}
	WorkflowExecution = &Class{yuktaExceptions + "WorkflowExecutionException", Runtime}
	NoMatchingBranch  = &Class{yuktaExceptions + "NoMatchingBranchException", Runtime}
	FilterEvaluation  = &Class{yuktaExceptions + "FilterEvaluationException", Runtime}
	RunAborted        = &Class{yuktaExceptions + "RunAbortedException", Runtime} // ends the run, whatever the policy
)

// SimpleName is the name without its package.
func (c *Class) SimpleName() string { return c.Name[strings.LastIndexByte(c.Name, '.')+1:] }

// IsA reports whether name, simple or qualified, is that of the class or an ancestor.
func (c *Class) IsA(name string) bool {
	for ; c != nil; c = c.Super {
		if name == c.Name || name == c.SimpleName() {
			return true
		}
	}
	return false
}

// Errorf returns a failure of this class. A %w operand becomes its cause.
func (c *Class) Errorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &Exception{Class: c, Text: err.Error(), Cause: errors.Unwrap(err)}
}

// Exception is an error with a class.
type Exception struct {
	Class *Class
	Text  string
	Cause error
}

func (e *Exception) Error() string { return e.Text }

// Unwrap returns the cause.
func (e *Exception) Unwrap() error { return e.Cause }

// ClassOf returns the class of any error: that of the outermost Exception in
// it, or else the nearest match for a Go error.
func ClassOf(err error) *Class {
	if e, ok := errors.AsType[*Exception](err); ok {
		return e.Class
	}
	if class := expressionClass(err); class != nil {
		return class
	}
	_, file := errors.AsType[*fs.PathError](err)
	_, network := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return Timeout
	case file || network:
		return IO
	}
	return Runtime
}

// Detail words an error as failure.message and exceptionDetail have it.
func Detail(err error) string { return ClassOf(err).Name + ": " + err.Error() }

// Matches reports whether any of the names fits err or one of its first ten causes.
func Matches(err error, names []string) bool {
	const deepestCause = 10
	for depth := 0; err != nil && depth <= deepestCause; depth, err = depth+1, errors.Unwrap(err) {
		class := ClassOf(err)
		if depth > 0 && class == Runtime {
			// A plain Go error under a classed one is only its text.
			if _, classed := errors.AsType[*Exception](err); !classed {
				continue
			}
		}
		for _, name := range names {
			if class.IsA(name) {
				return true
			}
		}
	}
	return false
}
