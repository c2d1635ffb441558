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
	fold(tree)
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
	silent        bool // gives no warnings
}

func (c compiler) site(n *node) site { return site{c.program.source, n.offset} }

// warn records a fault that is certain. Wording one is slow, so only the first few are.
func (c compiler) warn(n *node, fault func() error) {
	if !c.silent && len(c.program.warnings) < maxWarnings {
		c.program.warnings = append(c.program.warnings, c.site(n).place(fault()))
	}
}

func (c compiler) compile(n *node) evalFunc {
	switch n.kind {
	case nodeLiteral:
		v := n.value
		return func(*Scope) (Value, error) { return v, nil }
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

// fold makes literals of negative numbers, and of lists and maps that hold only literals.
func fold(n *node) {
	if n.target != nil {
		fold(n.target)
	}
	var parts []Value
	for _, arg := range n.args {
		if fold(arg); arg.kind == nodeLiteral {
			parts = append(parts, arg.value)
		}
	}
	switch {
	case len(parts) < len(n.args):
	case n.kind == nodeList || n.kind == nodeMap:
		*n = node{offset: n.offset, value: assemble(n.kind, parts, nil)}
	case n.kind == nodeOperator && n.name == "-" && len(parts) == 1:
		if negative, err := negate(parts[0]); err == nil {
			*n = node{offset: n.offset, value: negative}
		}
	}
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
		if err := s.meter.build(valueBytes * (len(evals) + 2)); err != nil {
			return Value{}, at.place(err)
		}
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
	const fewKeys = 16
	// Hashes spare a large map from comparing each key with every other. They cannot serve for a time, which equals its text.
	var seen map[int32]bool
	if len(parts) > 2*fewKeys && !slices.ContainsFunc(parts, func(v Value) bool { return v.form == formTime }) {
		seen = make(map[int32]bool, len(parts)/2)
	}
	for pair := range slices.Chunk(parts, 2) {
		earlier := keys
		if seen != nil {
			hash := hashCode(pair[0], m)
			if !seen[hash] {
				earlier = nil
			}
			seen[hash] = true
		}
		if i := slices.IndexFunc(earlier, func(key Value) bool { return equal(key, pair[0], m) }); i >= 0 {
			items[i] = pair[1]
		} else {
			keys, items = append(keys, pair[0]), append(items, pair[1])
		}
	}
	return compose(formMap, keys, items)
}

func bounded(v Value) (Value, error) {
	if v.weight() > MaxValueBytes {
		return Value{}, errTooLarge()
	}
	return v, nil
}
