package expr

import "strings"

func (c compiler) operator(n *node) evalFunc {
	at, operands := c.site(n), c.compileAll(n.args)
	switch {
	case len(operands) == 1:
		return at.unary(n.name, operands[0])
	case n.name == "?":
		return at.ternary(operands[0], operands[1], operands[2])
	case n.name == "?:":
		return elvis(operands[0], operands[1])
	case n.name == "&&" || n.name == "||":
		return at.logical(n.name == "||", operands[0], operands[1])
	case n.name == "matches":
		return at.binary(c.matchesOperator(n.args[1]), operands[0], operands[1])
	}
	if right := n.args[1]; right.kind == nodeLiteral {
		return at.withConstant(binaryOperators[n.name], operands[0], right.value)
	}
	return at.binary(binaryOperators[n.name], operands[0], operands[1])
}

// binaryFunc is an operator whose operands are both evaluated, and decoded.
type binaryFunc func(s *Scope, a, b Value) (Value, error)

var binaryOperators = map[string]binaryFunc{
	"+": add, "-": subtract, "*": multiply, "/": divide, "%": remainder, "^": power,
	"==":      func(s *Scope, a, b Value) (Value, error) { return Bool(sameValue(a, b, &s.meter)), nil },
	"!=":      func(s *Scope, a, b Value) (Value, error) { return Bool(!sameValue(a, b, &s.meter)), nil },
	"<":       ordering(less, less),
	"<=":      ordering(less, same),
	">":       ordering(greater, greater),
	">=":      ordering(greater, same),
	"between": between,
}

func (at site) binary(apply binaryFunc, left, right evalFunc) evalFunc {
	return func(s *Scope) (Value, error) {
		a, err := left(s)
		if err != nil {
			return Value{}, err
		}
		b, err := right(s)
		if err != nil {
			return Value{}, err
		}
		if !s.meter.spend(a.weight() + b.weight()) {
			return Value{}, errTimeout()
		}
		return at.result(apply(s, a.decoded(), b.decoded()))
	}
}

// withConstant is binary for a right operand that is known, as in most conditions.
func (at site) withConstant(apply binaryFunc, left evalFunc, b Value) evalFunc {
	weight, b := b.weight(), b.decoded()
	return func(s *Scope) (Value, error) {
		a, err := left(s)
		if err != nil {
			return Value{}, err
		}
		if !s.meter.spend(a.weight() + weight) {
			return Value{}, errTimeout()
		}
		return at.result(apply(s, a.decoded(), b))
	}
}

func (at site) unary(operator string, operand evalFunc) evalFunc {
	if operator == "!" {
		return func(s *Scope) (Value, error) {
			holds, err := at.test(s, operand)
			return Bool(!holds), err
		}
	}
	apply := negate
	if operator == "+" {
		apply = affirm
	}
	return func(s *Scope) (Value, error) {
		v, err := operand(s)
		if err != nil {
			return Value{}, err
		}
		s.meter.spend(v.weight())
		return at.result(apply(v))
	}
}

// logical is || when decisive is true, and && when it is false.
func (at site) logical(decisive bool, left, right evalFunc) evalFunc {
	return func(s *Scope) (Value, error) {
		holds, err := at.test(s, left)
		if err == nil && holds != decisive {
			holds, err = at.test(s, right)
		}
		return Bool(holds), err
	}
}

func (at site) ternary(condition, then, otherwise evalFunc) evalFunc {
	return func(s *Scope) (Value, error) {
		switch holds, err := at.test(s, condition); {
		case err != nil:
			return Value{}, err
		case holds:
			return then(s)
		default:
			return otherwise(s)
		}
	}
}

// elvis falls back on null and, as Spring does, on the empty string.
func elvis(first, fallback evalFunc) evalFunc {
	return func(s *Scope) (Value, error) {
		v, err := first(s)
		empty := v.IsNull() || v.form == formString && v.raw() == "" || v.form == formJSONString && v.raw() == `""`
		if err == nil && empty {
			return fallback(s)
		}
		return v, err
	}
}

func (at site) test(s *Scope, condition evalFunc) (bool, error) {
	v, err := condition(s)
	if err != nil || v.form == formBool {
		return v.word == 1, err
	}
	s.meter.spend(v.weight())
	return at.truth(v)
}

func (at site) truth(v Value) (bool, error) {
	if holds, ok := toBool(v); ok {
		return holds, nil
	}
	return false, at.place(fail("found %s where true or false is needed", describe(v)).
		fix("compare it with something, as in x != null or x > 0"))
}

// toBool converts as Spring does.
func toBool(v Value) (b, ok bool) {
	if v = v.decoded(); v.form != formString {
		return v.Bool()
	}
	switch strings.ToLower(strings.TrimSpace(v.raw())) {
	case "true", "on", "yes", "1":
		return true, true
	case "false", "off", "no", "0":
		return false, true
	default:
		return false, false
	}
}
