package expr

import "slices"

// Program is a compiled expression.
type Program struct {
	source   string
	eval     evalFunc
	warnings []*Error
}

type evalFunc func(*Scope) (Value, error)

// Compile reads a SpEL expression. Its error is of the kind SyntaxError.
func Compile(source string) (*Program, error) {
	tree, err := parse(source)
	if err != nil {
		return nil, err
	}
	program := &Program{source: source}
	program.eval = compiler{program: program}.compile(tree)
	return program, nil
}

// String returns the source.
func (p *Program) String() string { return p.source }

// Warnings lists the parts that fail whenever they are reached: an unknown name
// or method, or a malformed pattern. Spring accepts such an expression, and a
// lenient node may count on its failing, so Compile accepts it too.
func (p *Program) Warnings() []*Error { return slices.Clone(p.warnings) }

// Eval returns the expression's value.
func (p *Program) Eval(s *Scope) (Value, error) {
	s.meter.reset()
	v, err := p.eval(s)
	if s.meter.expired {
		return Value{}, site{p.source, 0}.place(errTimeout())
	}
	return v, err
}

// Test evaluates a condition. Null is false, text such as "true" or "no"
// converts, and any other value that is not a boolean is an error.
func (p *Program) Test(s *Scope) (bool, error) {
	v, err := p.Eval(s)
	if err != nil || v.form <= formBool {
		return err == nil && v.word == 1, err
	}
	return site{p.source, 0}.truth(v)
}

// compiler turns a tree into closures. It is passed by value, so each subtree has its own context.
type compiler struct {
	program *Program
	// inEach is set inside a selection or projection, where a method's arguments see the element.
	inEach bool
	// thisIsElement is set where #this and bare names mean that element rather than the root.
	thisIsElement bool
}

func (c compiler) site(n *node) site { return site{c.program.source, n.offset} }

// warn records a fault that is certain.
func (c compiler) warn(n *node, err error) {
	c.program.warnings = append(c.program.warnings, c.site(n).place(err))
}

func (c compiler) compile(n *node) evalFunc {
	if v, ok := constantValue(n); ok {
		return func(*Scope) (Value, error) { return v, nil }
	}
	switch n.kind {
	case nodeThis, nodeVariable:
		return c.variable(n)
	case nodeList, nodeMap:
		return c.collection(n)
	case nodeOperator:
		return c.operator(n)
	case nodeProperty:
		return c.property(n)
	case nodeMethod:
		return c.method(n)
	case nodeIndex:
		return c.index(n)
	default:
		return c.each(n)
	}
}

func (c compiler) compileAll(nodes []*node) []evalFunc {
	all := make([]evalFunc, len(nodes))
	for i, n := range nodes {
		all[i] = c.compile(n)
	}
	return all
}

// constantValue works out literals, negative numbers and collections of them ahead of time.
func constantValue(n *node) (Value, bool) {
	switch {
	case n.kind == nodeLiteral:
		return n.value, true
	case n.kind == nodeOperator && n.name == "-" && len(n.args) == 1:
		if v, ok := constantValue(n.args[0]); ok {
			negative, err := negate(v)
			return negative, err == nil
		}
	case n.kind == nodeList || n.kind == nodeMap:
		parts := make([]Value, len(n.args))
		for i, arg := range n.args {
			var ok bool
			if parts[i], ok = constantValue(arg); !ok {
				return Value{}, false
			}
		}
		return assemble(n.kind, parts, nil), true
	}
	return Value{}, false
}

func (c compiler) isRoot(n *node) bool {
	return n.kind == nodeThis && !c.thisIsElement || n.kind == nodeVariable && n.name == "root"
}

func (c compiler) variable(n *node) evalFunc {
	switch name := n.name; {
	case c.isRoot(n):
		return c.site(n).placing((*Scope).Root)
	case n.kind == nodeThis:
		return func(s *Scope) (Value, error) { return s.element, nil }
	case name == "payload" || name == "metadata":
		return c.site(n).placing(rootField(name))
	default:
		return func(s *Scope) (Value, error) { return s.variable(name), nil }
	}
}

// placing gives this place to the errors of code that knows none.
func (at site) placing(eval evalFunc) evalFunc {
	return func(s *Scope) (Value, error) { return at.result(eval(s)) }
}

func (at site) result(v Value, err error) (Value, error) {
	if err != nil {
		return Value{}, at.place(err)
	}
	return v, nil
}

func (c compiler) collection(n *node) evalFunc {
	at, kind, evals := c.site(n), n.kind, c.compileAll(n.args)
	return func(s *Scope) (Value, error) {
		parts := make([]Value, len(evals))
		for i, eval := range evals {
			var err error
			if parts[i], err = eval(s); err != nil {
				return Value{}, err
			}
		}
		return at.result(bounded(assemble(kind, parts, &s.meter)))
	}
}

// assemble makes a list, or a map from alternating keys and values, where a repeated key keeps its last value.
func assemble(kind nodeKind, parts []Value, m *meter) Value {
	if kind == nodeList {
		return List(parts...)
	}
	keys, items := make([]Value, 0, len(parts)/2), make([]Value, 0, len(parts)/2)
	for pair := range slices.Chunk(parts, 2) {
		if i := slices.IndexFunc(keys, func(key Value) bool { return equal(key, pair[0], m) }); i >= 0 {
			items[i] = pair[1]
		} else {
			keys, items = append(keys, pair[0]), append(items, pair[1])
		}
	}
	return compose(formMap, keys, items)
}

func bounded(v Value) (Value, error) {
	if v.weight() > maxValueBytes {
		return Value{}, errTooLarge()
	}
	return v, nil
}
