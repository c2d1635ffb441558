package relay

import (
	"math/bits"
	"slices"

	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// router finds the subscriptions that select a record. Filters are hashed by
// the parts that they name, so the cost does not grow with their number.
type router struct {
	names  *registry.Registry
	byName map[string]*routes // "" holds the filters for any type

	// The routes that apply to each type met since the filters last changed.
	byID     map[wire.TypeID][]*routes
	lastID   wire.TypeID
	last     []*routes
	haveLast bool

	everything []*Subscription // they take Ordo's own records too

	key     []byte
	matches [][]*Subscription
}

// shape has a bit for each of source, group and id that a filter names.
type shape uint8

// routes is the filters of one type.
type routes struct {
	whole  []*Subscription // they name nothing but the type
	shapes []shapedRoutes
}

type shapedRoutes struct {
	shape shape
	byKey map[string][]*Subscription
}

func newRouter(names *registry.Registry) router {
	return router{names: names, byName: map[string]*routes{}, byID: map[wire.TypeID][]*routes{}}
}

func shapeOf(t *message.Topic) (s shape) {
	for bit, part := range [3]string{t.Source, t.Group, t.ID} {
		if part != "" {
			s |= 1 << bit
		}
	}
	return s
}

func (s shape) appendKey(dst []byte, t *message.Topic) []byte {
	for bit, part := range [3]string{t.Source, t.Group, t.ID} {
		if s&(1<<bit) == 0 {
			continue
		}
		if len(dst) > 0 {
			dst = append(dst, 0)
		}
		dst = append(dst, part...)
	}
	return dst
}

// keyOf is appendKey for a record. A shape of one part needs no copy.
func (x *router) keyOf(r wire.Record, s shape) []byte {
	if s&(s-1) == 0 {
		return r.Part(bits.TrailingZeros8(uint8(s)))
	}
	topic := r.Topic("")
	x.key = s.appendKey(x.key[:0], &topic)
	return x.key
}

func (x *router) add(s *Subscription) {
	x.change(s, func(list []*Subscription) []*Subscription { return append(list, s) })
}

func (x *router) remove(s *Subscription) {
	x.change(s, func(list []*Subscription) []*Subscription {
		return slices.DeleteFunc(list, func(other *Subscription) bool { return other == s })
	})
}

func (x *router) change(s *Subscription, change func([]*Subscription) []*Subscription) {
	if s.everything {
		x.everything = change(x.everything)
	} else {
		x.edit(s.filters, change)
	}
}

// edit changes the list under each filter, and drops whatever that leaves empty.
func (x *router) edit(filters []message.Filter, change func([]*Subscription) []*Subscription) {
	clear(x.byID)
	x.haveLast = false
	for _, filter := range filters {
		fixed := filter.Fixed()
		r := x.byName[fixed.Type]
		if r == nil {
			r = &routes{}
			x.byName[fixed.Type] = r
		}
		if shape := shapeOf(&fixed); shape == 0 {
			r.whole = change(r.whole)
		} else {
			r.edit(shape, string(shape.appendKey(nil, &fixed)), change)
		}
		if len(r.whole) == 0 && len(r.shapes) == 0 {
			delete(x.byName, fixed.Type)
		}
	}
}

func (r *routes) edit(shape shape, key string, change func([]*Subscription) []*Subscription) {
	i := slices.IndexFunc(r.shapes, func(s shapedRoutes) bool { return s.shape == shape })
	if i < 0 {
		i, r.shapes = len(r.shapes), append(r.shapes, shapedRoutes{shape, map[string][]*Subscription{}})
	}
	byKey := r.shapes[i].byKey
	if byKey[key] = change(byKey[key]); len(byKey[key]) == 0 {
		delete(byKey, key)
	}
	if len(byKey) == 0 {
		r.shapes = slices.Delete(r.shapes, i, i+1)
	}
}

// match returns lists of the subscriptions that select a record, valid until
// the next call. One with several filters may be in more than one.
func (x *router) match(record wire.Record) [][]*Subscription {
	if id := record.Type(); id != x.lastID || !x.haveLast {
		x.lastID, x.last, x.haveLast = id, x.routesFor(id), true
	}
	if x.matches = x.matches[:0]; len(x.everything) > 0 {
		x.matches = append(x.matches, x.everything)
	}
	for _, r := range x.last {
		if len(r.whole) > 0 {
			x.matches = append(x.matches, r.whole)
		}
		for _, s := range r.shapes {
			if list := s.byKey[string(x.keyOf(record, s.shape))]; list != nil {
				x.matches = append(x.matches, list)
			}
		}
	}
	return x.matches
}

func (x *router) routesFor(id wire.TypeID) []*routes {
	found, known := x.byID[id]
	if known {
		return found
	}
	if name := x.names.TypeName(id); name != "" && x.byName[name] != nil {
		found = append(found, x.byName[name])
	}
	if r := x.byName[""]; r != nil && !id.System() {
		found = append(found, r)
	}
	x.byID[id] = found
	return found
}

// Selector returns a test of whether any of the filters selects a record. It is for one goroutine.
func (r *Relay) Selector(filters []message.Filter) func(wire.Record) bool {
	s := &Subscription{filters: filters, own: newRouter(r.names)}
	s.own.add(s)
	return s.selects
}
