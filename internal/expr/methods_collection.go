package expr

var listMethods = methodTable{
	"isEmpty":  {0, 0, isEmpty},
	"get":      {1, 1, listItem},
	"contains": {1, 1, containsItem},
	"indexOf": {1, 1, func(s *Scope, v Value, args arguments) (Value, error) {
		return count(findItem(s, v, args.first, false)), nil
	}},
	"lastIndexOf": {1, 1, func(s *Scope, v Value, args arguments) (Value, error) {
		return count(findItem(s, v, args.first, true)), nil
	}},
	"sum": {0, 0, sum},
	"min": {0, 0, extremeItem(less)},
	"max": {0, 0, extremeItem(greater)},
}

var mapMethods = methodTable{
	"size":          {0, 0, size},
	"isEmpty":       {0, 0, isEmpty},
	"get":           {1, 1, memberOrDefault},
	"getOrDefault":  {2, 2, memberOrDefault},
	"containsValue": {1, 1, containsItem},
	"containsKey": {1, 1, func(s *Scope, v Value, args arguments) (Value, error) {
		_, found := s.lookup(v, args.first)
		return Bool(found), nil
	}},
	"keySet": {0, 0, column(func(key, _ Value) Value { return key })},
	"values": {0, 0, column(func(_, item Value) Value { return item })},
}

func size(_ *Scope, v Value, _ arguments) (Value, error) { return count(v.Len()), nil }

func isEmpty(_ *Scope, v Value, _ arguments) (Value, error) {
	c := v.open()
	return Bool(!c.more()), nil
}

func listItem(_ *Scope, v Value, args arguments) (Value, error) {
	i, err := positionArgument(args.first)
	if err != nil {
		return Value{}, err
	}
	if item, found := v.Index(i); found {
		return item, nil
	}
	return Value{}, fail("there is no item %s in a list of %d", args.first.text(), v.Len()).
		fix("count from 0, and test the size first")
}

func containsItem(s *Scope, v Value, args arguments) (Value, error) {
	return Bool(findItem(s, v, args.first, false) >= 0), nil
}

// findItem returns the first or last position of wanted among v's items, or -1.
func findItem(s *Scope, v, wanted Value, last bool) int {
	wanted = wanted.decoded()
	position := -1
	for i, c := 0, v.open(); c.more() && !s.meter.expired; i++ {
		if _, item := c.next(); equal(item, wanted, &s.meter) {
			if position = i; !last {
				break
			}
		}
	}
	return position
}

func sum(s *Scope, v Value, _ arguments) (total Value, err error) {
	total = Int(0)
	for c := v.open(); c.more() && err == nil && s.meter.spend(stepCost); {
		_, item := c.next()
		if item = item.decoded(); !item.isNumber() {
			return Value{}, fail("cannot add up %s", describe(item)).fix("select the numbers first, as in .?[#this != null].sum()")
		}
		total, err = add(s, total, item)
	}
	return total, err
}

// extremeItem returns the first item that no other goes beyond, passing over nulls.
func extremeItem(wanted order) methodFunc {
	return func(s *Scope, v Value, _ arguments) (Value, error) {
		var best, bestDecoded Value
		for c := v.open(); c.more() && s.meter.spend(stepCost+best.weight()); {
			_, item := c.next()
			if item.IsNull() {
				continue
			}
			decoded := item.decoded()
			o, err := compare(decoded, bestDecoded)
			if err != nil {
				return Value{}, err
			}
			if o == wanted || best.IsNull() {
				best, bestDecoded = item, decoded
			}
		}
		return best, nil
	}
}

func memberOrDefault(s *Scope, v Value, args arguments) (Value, error) {
	if item, found := s.lookup(v, args.first); found {
		return item, nil
	}
	return args.second, nil
}

func column(pick func(key, item Value) Value) methodFunc {
	return func(s *Scope, v Value, _ arguments) (Value, error) {
		var picked []Value
		for c := v.open(); c.more() && s.meter.spend(stepCost); {
			if len(picked) == MaxValueBytes/valueBytes {
				return Value{}, errTooLarge()
			}
			picked = append(picked, pick(c.next()))
		}
		return List(picked...), nil
	}
}
