package edits

import "github.com/ordo-bus/ordo/internal/expr"

// merge applies a JSON merge patch (RFC 7396). It is written here because the
// libraries for it reorder keys, round numbers or drop nulls inside lists.
func merge(target, patch expr.Value) expr.Value {
	if patch.Kind() != expr.KindMap {
		return patch
	}
	changes := map[string]expr.Value{}
	for name, change := range patch.Members() {
		changes[name] = change
	}
	var members []expr.Member
	done := map[string]bool{}
	put := func(name string, old expr.Value) {
		change, changed := changes[name]
		switch {
		case !changed:
			members = append(members, expr.Member{Key: name, Value: old})
		case !done[name] && !change.IsNull():
			members = append(members, expr.Member{Key: name, Value: merge(old, change)})
		}
		done[name] = changed
	}
	if target.Kind() == expr.KindMap {
		for name, old := range target.Members() {
			put(name, old)
		}
	}
	for name := range patch.Members() {
		put(name, expr.Null())
	}
	return expr.Map(members...)
}
