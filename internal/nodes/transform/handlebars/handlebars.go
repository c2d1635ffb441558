// Package handlebars fills Handlebars templates from expression values.
//
// A library parses them. They are filled here, because the library's own
// evaluator walks maps in no fixed order, and cannot be stopped.
package handlebars

import (
	"fmt"
	"strings"

	"github.com/mailgun/raymond/v2/ast"
	"github.com/mailgun/raymond/v2/parser"
)

const maxSourceBytes = 64 << 10

// Template is a checked template. Any number of goroutines may share it.
type Template struct{ program *ast.Program }

// Compile reads a template. Its helpers may be if, unless, each, with and lookup.
func Compile(source string) (t *Template, err error) {
	if len(source) > maxSourceBytes {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", len(source), maxSourceBytes)
	}
	defer func() {
		if cause := recover(); cause != nil {
			t, err = nil, fmt.Errorf("it is malformed: %v", cause)
		}
	}()
	program, err := parser.Parse(source)
	if err != nil {
		return nil, fmt.Errorf("%.200s", strings.Join(strings.Fields(err.Error()), " "))
	}
	return &Template{program}, checkProgram(program)
}

func checkProgram(program *ast.Program) error {
	if program == nil {
		return nil
	}
	for _, statement := range program.Body {
		var err error
		switch s := statement.(type) {
		case *ast.MustacheStatement:
			err = checkCall(s.Expression, false)
		case *ast.BlockStatement:
			if err = checkCall(s.Expression, true); err == nil {
				err = checkProgram(s.Program)
			}
			if err == nil {
				err = checkProgram(s.Inverse)
			}
		case *ast.PartialStatement:
			err = fmt.Errorf("line %d: partials are not supported", s.Line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func checkCall(e *ast.Expression, block bool) error {
	wanted := 0
	switch name := e.HelperName(); {
	case block && (name == "if" || name == "unless" || name == "each" || name == "with"):
		wanted = 1
	case len(e.Params) == 0:
	case name == "lookup":
		wanted = 2
	default:
		return fmt.Errorf("line %d: %q is not a helper; there are #if, #unless, #each, #with and lookup", e.Line, e.Canonical())
	}
	if len(e.Params) != wanted || e.Hash != nil {
		return fmt.Errorf("line %d: %s takes %d argument(s), none of them named", e.Line, e.Canonical(), wanted)
	}
	for _, param := range e.Params {
		if sub, nested := param.(*ast.SubExpression); nested {
			if err := checkCall(sub.Expression, false); err != nil {
				return err
			}
		}
	}
	return nil
}
