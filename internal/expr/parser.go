package expr

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

type nodeKind uint8

const (
	nodeLiteral  nodeKind = iota
	nodeThis              // #this, and the unwritten target of a bare name
	nodeVariable          // #name
	nodeList              // {args}
	nodeMap               // {args[0]: args[1], ...}
	nodeOperator          // name, applied to one, two or three args
	nodeProperty          // target.name
	nodeMethod            // target.name(args)
	nodeIndex             // target[args[0]]
	nodeEach              // target.?[args[0]], or one of its kin by name
)

type node struct {
	kind     nodeKind
	offset   int
	name     string
	value    Value
	target   *node
	args     []*node
	nullSafe bool // reached by ?.
}

// bareName reports whether the node is one word, which as a map's key stands for itself.
func (n *node) bareName() bool {
	return n.kind == nodeProperty && n.target.kind == nodeThis && n.target.name == ""
}

// wordOperators maps each operator that is spelled as a word to its symbol.
var wordOperators = map[string]string{
	"or": "||", "and": "&&", "not": "!", "div": "/", "mod": "%",
	"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
	"matches": "matches", "between": "between",
}

// precedence lists the binary operators, loosest first.
var precedence = []struct {
	operators []string
	chains    bool
}{
	{[]string{"||"}, true},
	{[]string{"&&"}, true},
	{[]string{"==", "!=", "<", "<=", ">", ">=", "matches", "between"}, false},
	{[]string{"+", "-"}, true},
	{[]string{"*", "/", "%"}, true},
	{[]string{"^"}, false},
}

// foreignTokens mends what people bring from other languages.
var foreignTokens = map[string]string{
	"=":          "compare with ==; an expression cannot assign",
	"++":         "an expression cannot assign; put a space between two signs",
	"--":         "an expression cannot assign; put a space between two signs",
	"&":          "write && or and",
	"|":          "write || or or",
	"@":          "beans are not available; read a key that holds @ with brackets: payload['@type']",
	"in":         "write {'a', 'b'}.contains(x)",
	"instanceof": "types are not available; test the value itself",
}

// parser descends recursively. After its first error it sees only the end of
// the source, so every rule returns without checks of its own.
type parser struct {
	source string
	tokens []token
	depth  int
	err    *Error
}

func parse(source string) (*node, *Error) {
	if length := utf8.RuneCountInString(source); length > maxSourceLength {
		return nil, site{source, 0}.place(newError(SyntaxError, "the expression has %d characters", length).
			fix("keep it to %d", maxSourceLength))
	}
	tokens, err := tokenize(source)
	if err != nil {
		return nil, err
	}
	p := parser{source: source, tokens: tokens}
	tree := p.expression()
	if p.peek().kind != tokenEnd {
		p.expected("an operator or the end", "join the parts with an operator; put a second comparison or power in parentheses")
	}
	return tree, p.err
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) take() token {
	t := p.tokens[0]
	if t.kind != tokenEnd {
		p.tokens = p.tokens[1:]
	}
	return t
}

// operator returns the next token as a symbol, or "" if it is not one.
func (p *parser) operator() string {
	switch t := p.peek(); t.kind {
	case tokenSymbol:
		return t.text
	case tokenName:
		return wordOperators[strings.ToLower(t.text)]
	default:
		return ""
	}
}

func (p *parser) accept(symbol string) bool {
	found := p.operator() == symbol
	if found {
		p.take()
	}
	return found
}

func (p *parser) require(symbol, mend string) {
	if !p.accept(symbol) {
		p.expected(strconv.Quote(symbol), mend)
	}
}

func (p *parser) refuse(offset int, err *Error) *node {
	if p.err == nil {
		p.err = site{p.source, offset}.place(err)
	}
	p.tokens = p.tokens[len(p.tokens)-1:]
	return &node{}
}

func (p *parser) expected(what, mend string) *node {
	t := p.peek()
	if t.kind == tokenEnd {
		return p.refuse(t.offset, newError(SyntaxError, "the expression ends where %s should be", what).fix("%s", mend))
	}
	if better, ok := foreignTokens[t.text]; ok {
		mend = better
	}
	return p.refuse(t.offset, newError(SyntaxError, "found %.40q where %s should be", t.text, what).fix("%s", mend))
}

// nested runs a rule one level deeper.
func (p *parser) nested(rule func() *node) *node {
	if p.depth > maxNesting {
		return p.refuse(p.peek().offset, newError(SyntaxError, "the expression nests more than %d deep", maxNesting).
			fix("flatten it, or spread it over several nodes"))
	}
	p.depth++
	defer func() { p.depth-- }()
	return rule()
}

func (p *parser) expression() *node { return p.nested(p.conditional) }

func (p *parser) conditional() *node {
	first := p.binary(0)
	offset := p.peek().offset
	switch {
	case p.accept("?:"):
		return operation("?:", offset, first, p.expression())
	case p.accept("?"):
		then := p.expression()
		p.require(":", "write condition ? value : otherValue")
		return operation("?", offset, first, then, p.expression())
	default:
		return first
	}
}

func operation(operator string, offset int, operands ...*node) *node {
	return &node{kind: nodeOperator, name: operator, offset: offset, args: operands}
}

func (p *parser) binary(level int) *node {
	if level == len(precedence) {
		return p.unary()
	}
	left := p.binary(level + 1)
	for slices.Contains(precedence[level].operators, p.operator()) {
		operator := p.operator()
		offset := p.take().offset
		left = operation(operator, offset, left, p.binary(level+1))
		if !precedence[level].chains {
			break
		}
	}
	return left
}

func (p *parser) unary() *node {
	if operator := p.operator(); operator == "-" || operator == "+" || operator == "!" {
		offset := p.take().offset
		return operation(operator, offset, p.nested(p.unary))
	}
	n := p.start()
	for {
		switch p.operator() {
		case "[":
			n = p.step(n)
		case ".", "?.":
			nullSafe := p.take().text == "?."
			n = p.step(n)
			n.nullSafe = nullSafe
		default:
			return n
		}
	}
}

// start reads what a chain of steps begins with.
func (p *parser) start() *node {
	t := p.peek()
	switch {
	case t.kind == tokenLiteral:
		return &node{offset: p.take().offset, value: t.value}
	case t.kind == tokenName:
		return p.word()
	case p.accept("("):
		inner := p.expression()
		p.require(")", "close the parenthesis")
		return inner
	case p.accept("{"):
		return p.collection(t.offset)
	case p.accept("#"):
		return p.variable(t.offset)
	case strings.HasSuffix(t.text, "["):
		return p.step(&node{kind: nodeThis, offset: t.offset})
	default:
		return p.expected("a value", "write one such as payload.price, 42 or 'text'")
	}
}

func (p *parser) word() *node {
	t, following := p.tokens[0], p.tokens[1]
	switch word := strings.ToLower(t.text); {
	case word == "true" || word == "false":
		return &node{offset: p.take().offset, value: Bool(word == "true")}
	case word == "null":
		return &node{offset: p.take().offset}
	case t.text == "T" && following.text == "(", word == "new" && following.kind == tokenName:
		return p.refuse(t.offset, newError(SyntaxError, "Java types are not available").
			fix("use operators and methods, such as x.abs() or x.max(y)"))
	default:
		return p.step(&node{kind: nodeThis, offset: t.offset})
	}
}

func (p *parser) variable(offset int) *node {
	if p.peek().kind != tokenName {
		return p.expected("a variable's name", "write one such as #this")
	}
	name := p.take().text
	if p.operator() == "(" {
		return p.refuse(offset, newError(SyntaxError, "#%.40s is not a function: there are none", name).
			fix("call a method on a value, as in payload.name.trim()"))
	}
	if name == "this" {
		return &node{kind: nodeThis, offset: offset, name: name}
	}
	return &node{kind: nodeVariable, offset: offset, name: name}
}

// step reads a property, method call, index, selection or projection of target.
func (p *parser) step(target *node) *node {
	t := p.peek()
	n := &node{offset: t.offset, name: t.text, target: target}
	switch {
	case t.kind == tokenName:
		p.take()
		n.kind = nodeProperty
		if p.accept("(") {
			n.kind = nodeMethod
			if !p.accept(")") {
				n.args = p.rest(p.expression(), ")")
			}
		}
	case t.kind == tokenSymbol && strings.HasSuffix(t.text, "["):
		n.kind = nodeEach
		if p.take().text == "[" {
			n.kind = nodeIndex
		}
		n.args = []*node{p.expression()}
		p.require("]", "close the bracket")
	default:
		return p.expected("a name", "read an unusual key or an item with brackets: payload['a-b'], payload.items[0]")
	}
	return n
}

// rest reads the expressions that follow first, and the closing bracket.
func (p *parser) rest(first *node, closing string) []*node {
	all := []*node{first}
	for p.accept(",") {
		all = append(all, p.expression())
	}
	p.require(closing, "put commas between the items, and close the bracket")
	return all
}

// collection reads an inline list or map, after its opening brace.
func (p *parser) collection(offset int) *node {
	const mend = "write a map as {key: value, other: value}, or {:} if it is empty"
	if p.accept("}") {
		return &node{kind: nodeList, offset: offset}
	}
	n := &node{kind: nodeMap, offset: offset}
	if !p.accept(":") {
		key := p.expression()
		if p.operator() != ":" {
			return &node{kind: nodeList, offset: offset, args: p.rest(key, "}")}
		}
		for {
			if key.bareName() {
				key = &node{offset: key.offset, value: String(key.name)}
			}
			p.require(":", mend)
			n.args = append(n.args, key, p.expression())
			if !p.accept(",") {
				break
			}
			key = p.expression()
		}
	}
	p.require("}", mend)
	return n
}
