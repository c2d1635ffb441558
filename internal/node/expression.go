package node

import (
	"errors"
	"fmt"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/problem"
)

// Expression declares a SpEL expression.
func (f *Fields) Expression(into **expr.Program, name, help string) *Option {
	return f.Custom(name, help, "string", func(v *document.Value, what string, s *Setup) { *into = s.Expression(v, what) })
}

// Template declares text with ${...} placeholders.
func (f *Fields) Template(into **expr.Template, name, help string) *Option {
	return f.Custom(name, help, "string", func(v *document.Value, what string, s *Setup) { *into = s.Template(v, what) })
}

// Topic declares a topic with placeholders.
func (f *Fields) Topic(into **expr.TopicTemplate, name, help string) *Option {
	return f.Custom(name, help, "string", func(v *document.Value, what string, s *Setup) { *into = compile(expr.CompileTopic, v, what, s) })
}

// TopicFilter declares a topic filter with placeholders.
func (f *Fields) TopicFilter(into **expr.FilterTemplate, name, help string) *Option {
	return f.Custom(name, help, "string", func(v *document.Value, what string, s *Setup) { *into = compile(expr.CompileFilter, v, what, s) })
}

// maxExpressionBytes bounds a file's expressions, which take a hundred times their length once compiled.
const maxExpressionBytes = 512 << 10

// Expression compiles SpEL, or reports why not and returns nil. what names the
// value in that report.
func (s *Setup) Expression(v *document.Value, what string) *expr.Program {
	if total := s.ExpressionBytes; total != nil {
		if *total += len(v.Text); *total > maxExpressionBytes {
			s.Report.Refuse(v.At, "split the file", "the file's expressions come to more than %d KiB", maxExpressionBytes>>10)
			return nil
		}
	}
	return compile(expr.Compile, v, what, s)
}

// Template is Expression for text with placeholders.
func (s *Setup) Template(v *document.Value, what string) *expr.Template {
	return compile(expr.CompileTemplate, v, what, s)
}

type compiled interface{ Warnings() []*expr.Error }

func compile[T compiled](from func(string) (T, error), v *document.Value, what string, s *Setup) (none T) {
	// YAML does not leave 5 or true as text, but they read the same either way.
	if v.Kind != document.Number && v.Kind != document.Bool && !s.Report.Expect(v, document.String, what) {
		return none
	}
	result, err := from(v.Text)
	if err != nil {
		p := problem.From(err, problem.InvalidExpression)
		s.Report.Add(v.At, &problem.Problem{Code: p.Code, Cause: causeIn(what, p), Mend: p.Mend, Err: err})
		return none
	}
	for _, warning := range result.Warnings() {
		s.Report.Warn(v.At, warning.Problem.Mend, "%s", causeIn(what, warning.Problem))
	}
	return result
}

func causeIn(what string, p *problem.Problem) string {
	if p.At == "" {
		return fmt.Sprintf("%s: %s", what, p.Cause)
	}
	return fmt.Sprintf("%s, at %s: %s", what, p.At, p.Cause)
}

// expressionClass returns the class of an error from package expr, or nil.
func expressionClass(err error) *Class {
	e, ok := errors.AsType[*expr.Error](err)
	if !ok {
		return nil
	}
	switch e.Kind {
	case expr.Timeout:
		return WorkflowExecution
	case expr.BlockedVariable:
		return Security
	case expr.MissingSecret, expr.BadValue:
		return IllegalArgument
	default:
		return SpelEvaluation
	}
}

// Evaluating wraps an expression's error in the node's own class. One that ran
// out of time keeps its class, as it does in every node.
func (c *Class) Evaluating(what string, err error) error {
	if expr.KindOf(err) == expr.Timeout {
		c = WorkflowExecution
	}
	return c.Errorf("%s: %w", what, err)
}
