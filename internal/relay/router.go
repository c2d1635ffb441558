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

	everything route // it takes Ordo's own records too

	key     []byte
	matches []*route
}

// shape has a bit for each of source, group and id that a filter names.
type shape uint8

const sourceAndID shape = 0b101

// routes is the filters of one type.
type routes struct {
	whole  route // it names nothing but the type
	shapes []shapedRoutes
}

type shapedRoutes struct {
	shape shape
	byKey map[string][]route
}

// route is the subscriptions that have one filter in common.
type route struct {
	sizes uint16
	pile  pile
	// Those in sole have no other filter, so their records can be sorted out from the rest.
	sole, others []*Subscription
}

func (r *route) empty() bool { return len(r.sole) == 0 && len(r.others) == 0 }

// listChange adds a subscription to a list, or takes it out.
type listChange func([]*Subscription) []*Subscription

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

// keyOf returns the parts that a shape names, one after another. Mostly they
// lie so in the record, and reading them there is much quicker than a copy.
func (x *router) keyOf(r wire.Record, s shape) []byte {
	if s == sourceAndID {
		x.key = append(append(x.key[:0], r.Parts(0, 0)...), r.Parts(2, 2)...)
		return x.key
	}
	return r.Parts(bits.TrailingZeros8(uint8(s)), bits.Len8(uint8(s))-1)
}

// sizes tells apart keys that have the same bytes and are cut differently.
func (s shape) sizes(source, group int) (sizes uint16) {
	if s&1 != 0 {
		sizes = uint16(source) << 8
	}
	if s&2 != 0 {
		sizes |= uint16(group)
	}
	return sizes
}

// distinct leaves out repeats, each of which would cost every record that it selects a turn under the relay's lock.
func distinct(filters []message.Filter) []message.Filter {
	seen := map[message.Filter]bool{}
	return slices.DeleteFunc(slices.Clone(filters), func(f message.Filter) (repeated bool) {
		repeated, seen[f] = seen[f], true
		return repeated
	})
}

func (x *router) add(s *Subscription) {
	x.change(s, func(list []*Subscription) []*Subscription { return append(list, s) })
}

func (x *router) remove(s *Subscription) {
	x.change(s, func(list []*Subscription) []*Subscription {
		return slices.DeleteFunc(list, func(other *Subscription) bool { return other == s })
	})
}

func (x *router) change(s *Subscription, change listChange) {
	if s.everything {
		x.everything.others = change(x.everything.others)
	} else {
		x.edit(s.filters, change)
	}
}

// edit changes the list under each filter, and drops whatever that leaves empty.
func (x *router) edit(filters []message.Filter, change listChange) {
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
			r.whole.others = change(r.whole.others)
		} else {
			r.edit(shape, fixed.Source+fixed.Group+fixed.ID, shape.sizes(len(fixed.Source), len(fixed.Group)), len(filters) == 1, change)
		}
		if r.whole.empty() && len(r.shapes) == 0 {
			delete(x.byName, fixed.Type)
		}
	}
}

func (r *routes) edit(shape shape, key string, sizes uint16, sole bool, change listChange) {
	i := slices.IndexFunc(r.shapes, func(s shapedRoutes) bool { return s.shape == shape })
	if i < 0 {
		i, r.shapes = len(r.shapes), append(r.shapes, shapedRoutes{shape, map[string][]route{}})
	}
	byKey := r.shapes[i].byKey
	cuts := byKey[key]
	at := slices.IndexFunc(cuts, func(cut route) bool { return cut.sizes == sizes })
	if at < 0 {
		at, cuts = len(cuts), append(cuts, route{sizes: sizes})
	}
	list := &cuts[at].others
	if sole {
		list = &cuts[at].sole
	}
	if *list = change(*list); cuts[at].empty() {
		cuts = slices.Delete(cuts, at, at+1)
	}
	if byKey[key] = cuts; len(cuts) == 0 {
		delete(byKey, key)
	}
	if len(byKey) == 0 {
		r.shapes = slices.Delete(r.shapes, i, i+1)
	}
}

// match returns the routes that select a record, valid until the next call.
// A subscription with several filters may be on more than one.
func (x *router) match(record wire.Record) []*route {
	if id := record.Type(); id != x.lastID || !x.haveLast {
		x.lastID, x.last, x.haveLast = id, x.routesFor(id), true
	}
	if x.matches = x.matches[:0]; !x.everything.empty() {
		x.matches = append(x.matches, &x.everything)
	}
	for _, r := range x.last {
		if !r.whole.empty() {
			x.matches = append(x.matches, &r.whole)
		}
		for _, s := range r.shapes {
			cuts := s.byKey[string(x.keyOf(record, s.shape))]
			for i := range cuts {
				if cuts[i].sizes == s.shape.sizes(record.PartSizes()) {
					x.matches = append(x.matches, &cuts[i])
				}
			}
		}
	}
	return x.matches
}

// byTypeAlone reports whether the last match holds for any record of that type.
func (x *router) byTypeAlone() bool {
	for _, r := range x.last {
		if len(r.shapes) > 0 {
			return false
		}
	}
	return !x.lastID.System()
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
	s := &Subscription{filters: distinct(filters), own: newRouter(r.names)}
	s.own.add(s)
	return s.selects
}
