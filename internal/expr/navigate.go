package expr

import (
	"strings"
	"sync"

	"github.com/ordo-bus/ordo/internal/expr/jsonwalk"
)

// Steps from a value to a part of it: properties, indexes, selections and projections.

// step evaluates a node's target and, unless ?. met null, applies the step to it.
func (c compiler) step(n *node, apply func(*Scope, Value) (Value, error)) evalFunc {
	target, nullSafe := c.compile(n.target), n.nullSafe
	return func(s *Scope) (Value, error) {
		v, err := target(s)
		if err != nil || nullSafe && v.IsNull() {
			return Value{}, err
		}
		return apply(s, v)
	}
}

// names reports whether n is the root's field of this name.
func (c compiler) names(n *node, field string) bool {
	return n.name == field && (n.kind == nodeProperty && c.isRoot(n.target) || n.kind == nodeVariable && field == "payload")
}

func (c compiler) property(n *node) evalFunc {
	if c.isRoot(n.target) {
		return c.rootProperty(n)
	}
	at, name, getter := c.site(n), n.name, findGetter(n.name)
	general := c.step(n, func(s *Scope, v Value) (Value, error) {
		if field, found := s.field(v, name); found {
			return field, nil
		}
		if m := getter.of(v); m != nil && !v.isMap() {
			return at.result(m.invoke(s, v, arguments{}))
		}
		return Value{}, at.place(errNoProperty(v, name))
	})
	switch {
	case c.names(n.target, "payload"):
		key := new(jsonwalk.NewKey(name))
		return func(s *Scope) (Value, error) {
			if s.indexed && s.index.Usable() {
				if text := s.index.Find(key); text != "" {
					return fromJSON(text), nil
				}
			}
			return general(s)
		}
	case c.names(n.target, "header"):
		return c.headerProperty(n, general)
	default:
		return general
	}
}

func (c compiler) rootProperty(n *node) evalFunc {
	if read := rootField(n.name); read != nil {
		return c.site(n).placing(read)
	}
	at, name := c.site(n), n.name
	fault := sync.OnceValue(func() error {
		return fail("a message has no field %q", name).fix("write payload.%s for a field of the payload, or '%[1]s' for text", name).
			suggest(name, fieldNames(envelopeFields, "payload", "metadata"))
	})
	c.warn(n, fault)
	return func(*Scope) (Value, error) { return Value{}, at.place(fault()) }
}

// headerProperty reads one field without building the whole header.
func (c compiler) headerProperty(n *node, general evalFunc) evalFunc {
	read := findField(headerFields, n.name)
	if read == nil {
		c.warn(n, func() error {
			return fail("the header has no field %q", n.name).
				fix("its fields are %s", strings.Join(fieldNames(headerFields), ", ")).suggest(n.name, fieldNames(headerFields))
		})
		return general
	}
	return func(s *Scope) (Value, error) {
		if h := s.currentHeader(); hasHeader(h) {
			return read(h), nil
		}
		return general(s)
	}
}

func errNoProperty(v Value, name string) *Error {
	const mostCandidates = 64
	switch {
	case v.IsNull():
		return fail("cannot read %q of null", name).fix("write ?.%s to get null instead", name)
	case v.isList():
		return fail("a list has no property %q", name).fix("count it with size(), pick an item with [0], or map it with .![%s]", name)
	case !v.isMap():
		return fail("%s has no property %q", describe(v), name).fix("check what the step before it gives")
	}
	var keys []string
	for c := v.open(); c.more() && len(keys) < mostCandidates; {
		if key, _ := c.next(); key.weight() <= 2*len(name)+4 {
			keys = append(keys, key.text())
		}
	}
	return fail("there is no key %q", name).fix("write ['%s'] to get null when it is missing", name).suggest(name, keys)
}

func (c compiler) index(n *node) evalFunc {
	at, arg := c.site(n), n.args[0]
	if c.isRoot(n.target) && arg.kind == nodeLiteral {
		if read := rootField(arg.value.text()); read != nil {
			return at.placing(read)
		}
	}
	// As in Spring, an index sees the root even inside a selection, and a bare word is a map's key.
	inner := c
	inner.thisIsElement = false
	bareName := arg.bareName()
	inner.silent = inner.silent || bareName
	evalIndex := inner.compile(arg)
	return c.step(n, func(s *Scope, v Value) (Value, error) {
		if bareName && v.isMap() {
			field, _ := s.field(v, arg.name)
			return field, nil
		}
		index, err := evalIndex(s)
		if err != nil {
			return Value{}, err
		}
		return at.result(s.subscript(v, index))
	})
}

// subscript is v[index].
func (s *Scope) subscript(v, index Value) (Value, error) {
	if v.isMap() {
		field, _ := s.lookup(v, index)
		return field, nil
	}
	if !s.meter.spend(v.weight() + index.weight()) {
		return Value{}, errTimeout()
	}
	switch v = v.decoded(); {
	case v.isList():
		return listItem(s, v, arguments{first: index})
	case v.form == formString:
		return charAt(s, v, arguments{first: index})
	default:
		return Value{}, fail("cannot index %s", describe(v)).fix("index a list, map or string; ?.[...] passes null through")
	}
}

// lookup finds a key of any type in a map. JSON has only strings, but an inline map may have others.
func (s *Scope) lookup(v, key Value) (Value, bool) {
	s.meter.spend(key.weight())
	if key = key.decoded(); key.form == formString {
		return s.field(v, key.raw())
	}
	for c := v.open(); v.form == formMap && c.more(); {
		if candidate, item := c.next(); equal(candidate, key, &s.meter) {
			return item, true
		}
	}
	return Value{}, false
}

// The four ways to visit each element.
const (
	selectAll   = "?["
	selectFirst = "^["
	selectLast  = "$["
	project     = "!["
)

type visit struct {
	at   site
	mode string
	body evalFunc
}

func (c compiler) each(n *node) evalFunc {
	inner := c
	inner.inEach, inner.thisIsElement = true, true
	each := visit{c.site(n), n.name, inner.compile(n.args[0])}
	// A long body is slow even on small elements.
	elementCost := stepCost + 8*n.args[0].size()
	return c.step(n, func(s *Scope, v Value) (Value, error) {
		if !v.isList() && !v.isMap() {
			return Value{}, each.at.place(fail("cannot go through %s", describe(v)).
				fix("use .%s...] on a list or map; ?.%[1]s...] passes null through", each.mode))
		}
		outer := s.element
		result, err := each.run(s, v, elementCost)
		s.element = outer
		return result, err
	})
}

func (n *node) size() int {
	size := 1
	if n.target != nil {
		size += n.target.size()
	}
	for _, arg := range n.args {
		size += arg.size()
	}
	return size
}

var entryKeys = []Value{String("key"), String("value")}

func (each visit) run(s *Scope, v Value, elementCost int) (Value, error) {
	var keys, items []Value
	weight := 0
	for c := v.open(); c.more(); {
		key, item := c.next()
		if !s.meter.spend(elementCost + key.weight() + item.weight()) {
			return Value{}, errTimeout()
		}
		s.element = item
		if v.isMap() {
			s.element = compose(formMap, entryKeys, []Value{key, item})
		}
		outcome, err := each.body(s)
		if err != nil {
			return Value{}, err
		}
		if each.mode == project || outcome.form == formBool && outcome.word == 1 && each.mode == selectAll {
			if err := s.meter.build(valueBytes); err != nil {
				return Value{}, each.at.place(err)
			}
		}
		if each.mode == project {
			if weight += outcome.weight(); weight > MaxValueBytes {
				return Value{}, each.at.place(errTooLarge())
			}
			items = append(items, outcome)
			continue
		}
		if outcome.form != formBool {
			return Value{}, each.at.place(fail("the selection gave %s", describe(outcome)).fix("make it a comparison, such as #this > 0"))
		}
		if outcome.word == 0 {
			continue
		}
		if each.mode == selectLast {
			keys, items = keys[:0], items[:0]
		}
		if items = append(items, item); v.isMap() {
			keys = append(keys, key)
		}
		if each.mode == selectFirst {
			break
		}
	}
	return each.gather(v, keys, items), nil
}

func (each visit) gather(v Value, keys, items []Value) Value {
	switch single := each.mode == selectFirst || each.mode == selectLast; {
	case single && len(items) == 0:
		return Value{}
	case v.isMap() && each.mode != project:
		return compose(formMap, keys, items)
	case single:
		return items[0]
	case v.form == formArray:
		return compose(formArray, nil, items)
	default:
		return List(items...)
	}
}
