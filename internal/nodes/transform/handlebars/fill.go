package handlebars

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mailgun/raymond/v2/ast"

	"github.com/ordo-bus/ordo/internal/expr"
)

// Limits on filling one template, the same as on an expression.
const (
	maxTextBytes = 128 << 20
	maxDuration  = time.Second
)

var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&#x27;", "`", "&#x60;", "=", "&#x3D;")

// frame is a value that names are looked up in.
type frame struct {
	value  expr.Value
	parent *frame
	names  []string // block parameters: for the value, then its key
	key    expr.Value
	index  int
	items  int // 0 outside each
}

type filler struct {
	text     []byte
	root     expr.Value
	steps    int
	deadline time.Time
	err      error
}

// Fill returns the text for a root value. {{x}} escapes HTML, and {{{x}}} does not.
func (t *Template) Fill(root expr.Value) (string, error) {
	f := filler{root: root}
	f.program(t.program, &frame{value: root})
	return string(f.text), f.err
}

// step reports whether filling may go on.
func (f *filler) step() bool {
	const stepsBetweenChecks = 64
	switch f.steps++; {
	case len(f.text) > maxTextBytes:
		f.err = fmt.Errorf("the text would be over %d MiB", maxTextBytes>>20)
	case f.steps == stepsBetweenChecks:
		f.deadline = time.Now().Add(maxDuration)
	case f.steps%stepsBetweenChecks == 0 && time.Now().After(f.deadline):
		f.err = fmt.Errorf("filling the template took more than %v", maxDuration)
	}
	return f.err == nil
}

func (f *filler) program(p *ast.Program, in *frame) {
	for i := 0; p != nil && i < len(p.Body) && f.step(); i++ {
		switch s := p.Body[i].(type) {
		case *ast.ContentStatement:
			f.text = append(f.text, s.Value...)
		case *ast.BlockStatement:
			f.block(s, in)
		case *ast.MustacheStatement:
			switch v := f.value(s.Expression, in); {
			case v.IsNull():
			case s.Unescaped:
				f.text = v.AppendText(f.text)
			default:
				f.text = append(f.text, escaper.Replace(v.Text())...)
			}
		}
	}
}

func (f *filler) block(s *ast.BlockStatement, in *frame) {
	var v expr.Value
	helper := s.Expression.HelperName()
	if len(s.Expression.Params) == 1 {
		v = f.value(s.Expression.Params[0], in)
	} else {
		// A bare section acts by the kind of its value.
		switch v, helper = f.value(s.Expression, in), "with"; v.Kind() {
		case expr.KindList:
			helper = "each"
		case expr.KindBool:
			helper = "if"
		}
	}
	switch {
	case helper == "each" && v.Len() == 0, truthy(v) == (helper == "unless"):
		f.program(s.Inverse, in)
	case s.Program == nil:
	case helper == "each":
		f.each(s.Program, v, in)
	case helper == "with":
		f.program(s.Program, &frame{value: v, parent: in, names: s.Program.BlockParams})
	default:
		f.program(s.Program, in)
	}
}

func (f *filler) each(body *ast.Program, v expr.Value, in *frame) {
	at := &frame{parent: in, names: body.BlockParams, items: v.Len()}
	visit := func(key, item expr.Value) bool {
		at.key, at.value = key, item
		f.program(body, at)
		at.index++
		return f.step()
	}
	if v.Kind() == expr.KindMap {
		v.Members()(func(key string, item expr.Value) bool { return visit(expr.String(key), item) })
	} else {
		v.Items()(func(item expr.Value) bool { return visit(expr.Int(int64(at.index)), item) })
	}
}

func truthy(v expr.Value) bool {
	switch v.Kind() {
	case expr.KindBool:
		b, _ := v.Bool()
		return b
	case expr.KindInt, expr.KindFloat:
		n, _ := v.Float()
		return n != 0
	case expr.KindString:
		return v.Text() != ""
	case expr.KindList:
		_, some := v.Index(0)
		return some
	default:
		return !v.IsNull()
	}
}

func (f *filler) value(n ast.Node, in *frame) expr.Value {
	switch n := n.(type) {
	case *ast.SubExpression:
		return f.value(n.Expression, in)
	case *ast.Expression:
		if len(n.Params) != 2 {
			return f.value(n.Path, in)
		}
		v, _ := member(f.value(n.Params[0], in), f.value(n.Params[1], in).Text()) // lookup
		return v
	case *ast.PathExpression:
		v, rest := f.start(n, in)
		for _, name := range rest {
			v, _ = member(v, unbracketed(name))
		}
		return v
	case *ast.StringLiteral:
		return expr.String(n.Value)
	case *ast.BooleanLiteral:
		return expr.Bool(n.Value)
	case *ast.NumberLiteral:
		if n.IsInt {
			return expr.Int(int64(n.Value))
		}
		return expr.Float(n.Value)
	}
	return expr.Null()
}

// start returns what the beginning of a path names, and the steps left.
func (f *filler) start(path *ast.PathExpression, in *frame) (expr.Value, []string) {
	for range path.Depth {
		if in = in.parent; in == nil {
			return expr.Null(), nil
		}
	}
	switch {
	case path.Data && len(path.Parts) > 0:
		return f.data(path.Parts[0], in), path.Parts[1:]
	case path.Scoped || len(path.Parts) == 0:
		return in.value, path.Parts
	}
	name := unbracketed(path.Parts[0])
	for at := in; at != nil; at = at.parent {
		if i := slices.Index(at.names, name); i == 0 {
			return at.value, path.Parts[1:]
		} else if i > 0 {
			return at.key, path.Parts[1:]
		}
	}
	// As in Java's Handlebars, a name that this value lacks is looked for further out.
	for ; in != nil; in = in.parent {
		if v, found := member(in.value, name); found {
			return v, path.Parts[1:]
		}
	}
	return expr.Null(), nil
}

func (f *filler) data(name string, in *frame) expr.Value {
	for in != nil && in.items == 0 {
		in = in.parent
	}
	switch {
	case name == "root":
		return f.root
	case in == nil:
	case name == "index":
		return expr.Int(int64(in.index))
	case name == "key":
		return in.key
	case name == "first":
		return expr.Bool(in.index == 0)
	case name == "last":
		return expr.Bool(in.index == in.items-1)
	}
	return expr.Null()
}

func member(v expr.Value, name string) (expr.Value, bool) {
	if v.Kind() != expr.KindList {
		return v.Field(name)
	}
	if i, err := strconv.Atoi(name); err == nil {
		return v.Index(i)
	}
	if name == "length" || name == "size" {
		return expr.Int(int64(v.Len())), true
	}
	return expr.Null(), false
}

func unbracketed(name string) string {
	if len(name) >= 2 && name[0] == '[' && name[len(name)-1] == ']' {
		return name[1 : len(name)-1]
	}
	return name
}
