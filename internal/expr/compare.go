package expr

import (
	"cmp"
	"math"
)

// order is the outcome of a comparison.
type order int

const (
	less      order = -1
	same      order = 0
	greater   order = 1
	unordered order = 2 // one side is NaN
)

// ordering returns an operator that holds for either of two outcomes.
func ordering(one, other order) binaryFunc {
	return func(_ *Scope, a, b Value) (Value, error) {
		if bothInts(a, b) { // without the call
			o := same
			if a.int() < b.int() {
				o = less
			} else if a.int() > b.int() {
				o = greater
			}
			return Bool(o == one || o == other), nil
		}
		o, err := compare(a, b)
		return Bool(o == one || o == other), err
	}
}

// compare orders two decoded values. Null comes before everything.
func compare(a, b Value) (order, error) {
	switch {
	case a.form == b.form && (a.form == formInt || a.form == formBool || a.form == formTime):
		return order(cmp.Compare(a.int(), b.int())), nil
	case a.isNumber() && b.isNumber():
		return compareNumbers(a, b), nil
	case a.form == formString && b.form == formString:
		return order(cmp.Compare(compareUTF16(a.raw(), b.raw()), 0)), nil
	case a.IsNull() && b.IsNull():
		return same, nil
	case a.IsNull():
		return less, nil
	case b.IsNull():
		return greater, nil
	case a.form == formTime:
		unixNano, err := timeArgument(b)
		return order(cmp.Compare(a.int(), unixNano)), err
	case b.form == formTime:
		unixNano, err := timeArgument(a)
		return order(cmp.Compare(unixNano, b.int())), err
	default:
		return unordered, fail("cannot order %s and %s", describe(a), describe(b)).fix("compare two numbers or two strings")
	}
}

func compareNumbers(a, b Value) order {
	if bothInts(a, b) {
		return order(cmp.Compare(a.int(), b.int()))
	}
	x, y, ok := floats(a, b)
	switch {
	case !ok:
		return compareDigits(a.text(), b.text())
	case math.IsNaN(x) || math.IsNaN(y):
		return unordered
	default:
		return order(cmp.Compare(x, y))
	}
}

// compareDigits orders integers of any length, written without leading zeros.
func compareDigits(a, b string) order {
	bySize := order(cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)))
	switch aNegative, bNegative := a[0] == '-', b[0] == '-'; {
	case aNegative && bNegative:
		return -bySize
	case aNegative:
		return less
	case bNegative:
		return greater
	default:
		return bySize
	}
}

func between(_ *Scope, v, limits Value) (Value, error) {
	if !limits.isList() || limits.Len() != 2 {
		return Value{}, fail("between needs a list of two limits").fix("write x between {1, 10}")
	}
	low, _ := limits.Index(0)
	high, _ := limits.Index(1)
	o, err := compare(v, low.decoded())
	if err != nil || o == less || o == unordered {
		return Bool(false), err
	}
	o, err = compare(v, high.decoded())
	return Bool(o == less || o == same), err
}

// sameValue is == on decoded values: numbers match across types, and all else as by equal.
func sameValue(a, b Value, m *meter) bool {
	if a.isNumber() && b.isNumber() {
		return compareNumbers(a, b) == same
	}
	if a.form == formString && b.form == formString {
		return a.raw() == b.raw()
	}
	return equal(a, b, m)
}

// Equal is Java's equals: an integer never equals a floating-point number, and
// the order of a map's keys does not count.
func (v Value) Equal(other Value) bool { return equal(v, other, nil) }

func equal(a, b Value, m *meter) bool {
	if !m.spend(a.weight() + b.weight()) {
		return false
	}
	switch a, b = a.decoded(), b.decoded(); {
	case a.form >= formString && a.form == b.form && a.raw() == b.raw():
		return true
	case a.isList() && b.isList():
		return equalLists(a, b, m)
	case a.isMap() && b.isMap():
		return equalMaps(a, b, m)
	case a.form == formTime && b.form == formString, a.form == formString && b.form == formTime:
		return a.text() == b.text()
	case a.IsNull():
		return b.IsNull()
	default:
		return a.form == b.form && a.form <= formTime && a.word == b.word
	}
}

func equalLists(a, b Value, m *meter) bool {
	left, right := a.open(), b.open()
	for left.more() && right.more() {
		_, x := left.next()
		if _, y := right.next(); !equal(x, y, m) {
			return false
		}
	}
	return !left.more() && !right.more()
}

func equalMaps(a, b Value, m *meter) bool {
	left, right := byKey(a, m), byKey(b, m)
	if len(left) != len(right) {
		return false
	}
	for key, x := range left {
		if y, found := right[key]; !found || !equal(x, y, m) {
			return false
		}
	}
	return true
}

type mapKey struct {
	kind Kind
	text string
}

func byKey(v Value, m *meter) map[mapKey]Value {
	members := map[mapKey]Value{}
	for c := v.open(); c.more() && m.spend(stepCost); {
		key, item := c.next()
		members[mapKey{key.Kind(), key.text()}] = item
	}
	return members
}
