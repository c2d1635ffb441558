package expr

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// arguments are a call's values; no method takes more than two.
type arguments struct {
	first, second Value
	count         int
	pattern       *patternCache // this call's own, if the method takes a regular expression
}

// methodFunc is one method. A receiver that is a JSON string has been decoded.
type methodFunc func(s *Scope, v Value, args arguments) (Value, error)

type method struct {
	fewest, most int // arguments
	call         methodFunc
}

// class groups the values that have the same methods.
type class uint8

const (
	classNull class = iota
	classBool
	classNumber
	classString
	classEnum
	classTime
	classList
	classArray
	classMap
	classCount
)

var classOfForm = [...]class{
	formBool: classBool, formTime: classTime, formEnum: classEnum, formArray: classArray,
	formInt: classNumber, formFloat: classNumber, formJSONNumber: classNumber,
	formString: classString, formJSONString: classString,
	formList: classList, formJSONList: classList,
	formMap: classMap, formJSONMap: classMap,
}

type methodTable map[string]*method

var methodsOfClass = [classCount]methodTable{
	classNull:   optionalMethods,
	classBool:   combine(boolMethods),
	classNumber: combine(numberMethods),
	classString: combine(stringMethods),
	classEnum:   combine(stringMethods, enumMethods),
	classTime:   combine(timeMethods),
	classList:   combine(listMethods, methodTable{"size": {0, 0, size}}),
	classArray:  combine(listMethods, methodTable{"length": {0, 0, size}}),
	classMap:    combine(mapMethods),
}

var everyMethod = combine(methodsOfClass[:]...)

// combine returns the methods of every value that is not null, and those given.
func combine(tables ...methodTable) methodTable {
	all := methodTable{}
	for _, table := range append([]methodTable{optionalMethods, objectMethods}, tables...) {
		maps.Copy(all, table)
	}
	return all
}

// overloads holds what one name means to each class, looked up when compiling.
type overloads [classCount]*method

func (o *overloads) of(v Value) *method { return o[classOfForm[v.form]] }

func findMethod(name string, argumentCount int) *overloads {
	var found overloads
	for class, table := range methodsOfClass {
		if m := table[name]; m != nil && m.fewest <= argumentCount && argumentCount <= m.most {
			found[class] = m
		}
	}
	return &found
}

// findGetter finds what a property means on a value that is not a map: x(), getX() or isX().
func findGetter(name string) *overloads {
	var found overloads
	if name == "present" { // isPresent() is on every value, and would hide a wrong path
		return &found
	}
	capitalised := strings.ToUpper(name[:1]) + name[1:]
	for _, spelling := range []string{name, "get" + capitalised, "is" + capitalised} {
		for class, m := range findMethod(spelling, 0) {
			if m != nil {
				found[class] = m
			}
		}
	}
	return &found
}

func (m *method) invoke(s *Scope, v Value, args arguments) (Value, error) {
	if !s.meter.spend(v.weight() + args.first.weight() + args.second.weight()) {
		return Value{}, errTimeout()
	}
	receiver := v
	if v.form == formJSONString {
		v = v.decoded()
	}
	result, err := m.call(s, v, args)
	if err == nil && result.form >= formList {
		err = s.meter.build(result.memoryBeside(receiver))
	}
	return result, err
}

func (c compiler) method(n *node) evalFunc {
	at, name, candidates := c.site(n), n.name, findMethod(n.name, len(n.args))
	if *candidates == (overloads{}) {
		c.warn(n, func() error { return errNoMethod("no value has a", name, len(n.args), everyMethod) })
	}
	inner := c
	inner.thisIsElement = c.inEach
	evals := inner.compileAll(n.args)
	var pattern *patternCache
	if (name == "matches" || name == "split") && len(n.args) > 0 {
		pattern = c.patternCache(n.args[0])
	}
	return c.step(n, func(s *Scope, v Value) (_ Value, err error) {
		m := candidates.of(v)
		if m == nil {
			if v.IsNull() {
				return Value{}, at.place(fail("cannot call %s() on null", name).fix("write ?.%s() to get null instead", name))
			}
			return Value{}, at.place(errNoMethod(describe(v)+" has no", name, len(evals), methodsOfClass[classOfForm[v.form]]))
		}
		args := arguments{count: len(evals), pattern: pattern}
		if args.count > 0 {
			args.first, err = evals[0](s)
		}
		if args.count > 1 && err == nil {
			args.second, err = evals[1](s)
		}
		if err != nil {
			return Value{}, err
		}
		return at.result(m.invoke(s, v, args))
	})
}

func errNoMethod(subject, name string, argumentCount int, known methodTable) *Error {
	if m := known[name]; m != nil {
		wanted := strconv.Itoa(m.fewest)
		if m.most > m.fewest {
			wanted += " or " + strconv.Itoa(m.most)
		}
		return fail("%s method %s() that takes %d arguments", subject, name, argumentCount).fix("give it %s", wanted)
	}
	err := fail("%s method %s()", subject, name)
	switch {
	case name == "size" && known["length"] != nil:
		return err.fix("strings and the results of split have length instead")
	case name == "length" && known["size"] != nil:
		return err.fix("use size()")
	}
	names := slices.Sorted(maps.Keys(known))
	return err.fix("there are %s", strings.Join(names, ", ")).suggest(name, names)
}

func errArgument(v Value, wanted string) *Error {
	return fail("found %s where %s is needed", describe(v), wanted).fix("give it %s", wanted)
}

// intArgument converts as Spring does: it drops a fraction, and reads digits from a string.
func intArgument(v Value) (int64, error) {
	number := v.decoded()
	if number.form == formString {
		if n, err := strconv.ParseInt(strings.TrimSpace(number.raw()), 10, 64); err == nil {
			return n, nil
		}
	}
	if n, ok := truncate(number); ok {
		return n, nil
	}
	return 0, errArgument(v, "an integer")
}

// positionArgument is intArgument held to a range that no string or list reaches.
func positionArgument(v Value) (int, error) {
	n, err := intArgument(v)
	return int(min(max(n, math.MinInt32), math.MaxInt32)), err
}

// stringArgument converts as Spring does: a number or boolean gives its text.
func stringArgument(v Value) (string, error) {
	if v.IsNull() || v.isList() || v.isMap() {
		return "", errArgument(v, "a string")
	}
	return v.text(), nil
}

// optionalMethods treat any value as a Java Optional, which null leaves empty.
var optionalMethods = methodTable{
	"isPresent": {0, 0, func(_ *Scope, v Value, _ arguments) (Value, error) { return Bool(!v.IsNull()), nil }},
	"orElse": {1, 1, func(_ *Scope, v Value, args arguments) (Value, error) {
		if v.IsNull() {
			return args.first, nil
		}
		return v, nil
	}},
}

var objectMethods = methodTable{
	"equals": {1, 1, func(s *Scope, v Value, args arguments) (Value, error) {
		return Bool(equal(v, args.first, &s.meter)), nil
	}},
	"hashCode": {0, 0, func(s *Scope, v Value, _ arguments) (Value, error) {
		return Int(int64(hashCode(v, &s.meter))), nil
	}},
	"toString": {0, 0, func(s *Scope, v Value, _ arguments) (Value, error) {
		return String(s.keepScratch(v.AppendText(s.scratch))), nil
	}},
	"compareTo": {1, 1, compareTo},
}

var boolMethods = methodTable{
	"booleanValue": {0, 0, func(_ *Scope, v Value, _ arguments) (Value, error) { return v, nil }},
}

var enumMethods = methodTable{
	"name":    {0, 0, func(_ *Scope, v Value, _ arguments) (Value, error) { return v.decoded(), nil }},
	"ordinal": {0, 0, func(_ *Scope, v Value, _ arguments) (Value, error) { return count(v.enum().ordinal), nil }},
}

var numberMethods = methodTable{
	"intValue":    {0, 0, wholePart},
	"longValue":   {0, 0, wholePart},
	"doubleValue": {0, 0, func(_ *Scope, v Value, _ arguments) (Value, error) { return Float(v.decoded().widened()), nil }},
	"abs":         {0, 0, absolute},
	"min":         {1, 1, extremeOfTwo(less)},
	"max":         {1, 1, extremeOfTwo(greater)},
}

func compareTo(_ *Scope, v Value, args arguments) (Value, error) {
	a, b := v.decoded(), args.first.decoded()
	if b.IsNull() {
		return Value{}, errArgument(b, "a value to compare with")
	}
	if a.form == formString && b.form == formString {
		return count(compareUTF16(a.raw(), b.raw())), nil
	}
	o, err := compare(a, b)
	if o == unordered && err == nil { // Java puts NaN above every number
		return count(compareNaN(a.widened(), b.widened())), nil
	}
	return count(int(o)), err
}

func compareNaN(x, y float64) int {
	switch {
	case !math.IsNaN(x):
		return -1
	case !math.IsNaN(y):
		return 1
	default:
		return 0
	}
}

func wholePart(_ *Scope, v Value, _ arguments) (Value, error) {
	if n, ok := truncate(v.decoded()); ok {
		return Int(n), nil
	}
	return Value{}, errOverflow("%.40s", v.text())
}

func absolute(_ *Scope, v Value, _ arguments) (Value, error) {
	if v = v.decoded(); v.form == formFloat {
		return Float(math.Abs(v.float())), nil
	}
	if compareNumbers(v, Int(0)) == less {
		return negate(v)
	}
	return v, nil
}

func extremeOfTwo(wanted order) methodFunc {
	return func(_ *Scope, v Value, args arguments) (Value, error) {
		other := args.first.decoded()
		if !other.isNumber() {
			return Value{}, errArgument(other, "a number")
		}
		if compareNumbers(other, v.decoded()) == wanted {
			return args.first, nil
		}
		return v, nil
	}
}

// hashCode gives Java's answer, so that work shared out by hash lands where it did there.
func hashCode(v Value, m *meter) (hash int32) {
	fold := func(bits uint64) int32 { return int32(bits ^ bits>>32) }
	if !m.spend(stepCost + v.weight()) {
		return 0
	}
	switch v = v.decoded(); {
	case v.IsNull():
		return 0
	case v.form == formBool:
		return int32(1237 - 6*v.word)
	case v.form == formInt && v.int() == int64(int32(v.word)):
		return int32(v.word)
	case v.form == formInt || v.form == formFloat:
		return fold(v.word)
	case v.form == formTime:
		t := time.Unix(0, v.int())
		return fold(uint64(t.Unix())) + 51*int32(t.Nanosecond())
	case v.isList():
		hash = 1
		for item := range v.Items() {
			hash = 31*hash + hashCode(item, m)
		}
	case v.isMap():
		for c := v.open(); c.more(); {
			key, item := c.next()
			hash += hashCode(key, m) ^ hashCode(item, m)
		}
	default:
		for unit := range utf16Units(v.raw()) {
			hash = 31*hash + unit
		}
	}
	return hash
}
