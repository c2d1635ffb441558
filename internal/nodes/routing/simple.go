package routing

import (
	"regexp"
	"strings"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
)

// Inside the quotes a doubled quote stands for one, as in SpEL.
var simpleTest = regexp.MustCompile(`^\s*(payload|metadata)\.([^\s=']+)(?:\s+(exists)|(?:\s*(==)|\s+matches)\s*'((?:[^']|'')*)')\s*$`)

// compileSimple reads a SIMPLE condition. It returns nil after reporting a bad one.
func compileSimple(source *document.Value, s *node.Setup) condition {
	match := simpleTest.FindStringSubmatch(source.Text)
	if match == nil {
		s.RefuseAt(source.At, `write payload.a == 'text', payload.a exists or payload.a matches 'regex'; for more, use SpEL`,
			"%.80q is not a SIMPLE condition", source.Text)
		return nil
	}
	root, path, exists, equals, quoted := match[1], match[2], match[3] != "", match[4] != "", match[5]

	var holds func(*expr.Scope, expr.Value) (bool, error)
	switch text := strings.ReplaceAll(quoted, "''", "'"); {
	case exists:
		holds = func(*expr.Scope, expr.Value) (bool, error) { return true, nil }
	case equals:
		holds = func(_ *expr.Scope, v expr.Value) (bool, error) { return v.Text() == text, nil }
	default:
		// SpEL's operator brings Java's patterns and the time limit.
		const subject = "simpleSubject"
		program, err := expr.Compile("#" + subject + " matches '" + quoted + "'")
		if err == nil && len(program.Warnings()) > 0 {
			err = program.Warnings()[0]
		}
		if err != nil {
			p := problem.From(err, problem.InvalidExpression)
			s.RefuseAt(source.At, p.Mend, "%s", p.Cause)
			return nil
		}
		holds = func(scope *expr.Scope, v expr.Value) (bool, error) {
			scope.SetVariable(subject, expr.String(v.Text()))
			defer scope.SetVariable(subject, expr.Null())
			return program.Test(scope)
		}
	}
	return func(scope *expr.Scope) (bool, error) {
		v, err := simpleValue(scope, root, path)
		if err != nil || v.IsNull() {
			return false, err
		}
		return holds(scope, v)
	}
}

// simpleValue returns null for what is absent. A label's name may hold dots.
func simpleValue(scope *expr.Scope, root, path string) (expr.Value, error) {
	if root == "metadata" {
		v, _ := scope.Metadata().Field(path)
		return v, nil
	}
	payload, err := scope.Payload()
	v, _ := payload.At(path)
	return v, err
}
