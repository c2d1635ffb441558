package registry

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

func (g *Registry) entry(id wire.TypeID) *entry {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.types[id]
}

// latest returns the type that had a name last, or nil.
func (g *Registry) latest(name string) *entry {
	g.mu.RLock()
	defer g.mu.RUnlock()
	id, _ := g.names.LatestTypeID(name)
	return g.types[id]
}

func checkTypeName(name string) error {
	asTopic := message.Topic{Type: name, Source: "-", Group: "-", ID: "-"}
	if asTopic.Reserved() {
		return problem.New(problem.Forbidden, "types that start with ordo. are Ordo's own").In("%.300s", name).Fix("choose another name")
	}
	if err := asTopic.Validate(); err != nil {
		return problem.From(err, problem.InvalidTopic)
	}
	return nil
}

// Type returns the id to publish under for a name, registering it under schema
// if the name is free. For a void, which a retired type takes too, the schema is SchemaVoid.
func (g *Registry) Type(name string, schema uint32, journal Committer) (wire.TypeID, error) {
	usable := func(e *entry) bool { return e != nil && (!e.Retired || schema == wire.SchemaVoid) }
	if e := g.latest(name); usable(e) {
		return e.ID(), nil
	}
	if err := checkTypeName(name); err != nil {
		return 0, err
	}
	if schema == wire.SchemaNone {
		return 0, g.unknown(name)
	}
	if schema != wire.SchemaJSON && schema != wire.SchemaBytes && schema != wire.SchemaVoid {
		return 0, problem.New(problem.InvalidMessage, "a type cannot register itself under schema %d", schema).
			In("%s", name).Fix("use %d for JSON or %d for bytes", wire.SchemaJSON, wire.SchemaBytes)
	}
	g.registering.Lock()
	defer g.registering.Unlock()
	if e := g.latest(name); usable(e) {
		return e.ID(), nil
	}
	e := &entry{name: name, typeState: typeState{TypeIDs: g.nextID(schema, nil).IDs(), Retired: schema == wire.SchemaVoid}}
	if err := g.roomFor(1); err != nil {
		return 0, err
	}
	return e.ID(), g.store([]*entry{e}, nil, journal)
}

// nextID returns an id that neither a stored type nor a planned one has.
func (g *Registry) nextID(schema uint32, planned []*entry) wire.TypeID {
	g.mu.RLock()
	last := g.lastTemplate[schema]
	g.mu.RUnlock()
	for _, e := range planned {
		if e.SchemaID == schema {
			last = max(last, e.TemplateID)
		}
	}
	return wire.NewTypeID(schema, last+1)
}

func (g *Registry) roomFor(more int) error {
	if types, _ := g.Counts(); types+more > MaxNames {
		return problem.New(problem.LimitReached, "the bus has room for %d types, retired ones included", MaxNames).
			Fix("put what varies in the topic's source, group or id")
	}
	return nil
}

// store commits new versions of types at once, with their definition if it is new.
func (g *Registry) store(entries []*entry, fresh *definitionState, journal Committer) error {
	var records []byte
	if fresh != nil {
		records = wire.AppendRecord(records, wire.SystemDraft(wire.TypeSchema, wire.SystemApplicationName, digestOf(fresh.Definition), fresh))
	}
	for _, e := range entries {
		if last := g.latest(e.name); last != nil && last.ID() != e.ID() {
			if err := g.voidValues(last, journal); err != nil {
				return err
			}
		}
		if before := g.entry(e.ID()); before != nil && before.Retired != e.Retired {
			records = wire.AppendRecord(records, before.voidDraft())
		}
		records = wire.AppendRecord(records, e.draft())
	}
	for _, digest := range g.unusedAfter(entries) {
		records = wire.AppendRecord(records, wire.SystemDraft(wire.TypeSchema, wire.SystemApplicationName, digest, nil))
	}
	_, err := journal.Commit(wire.Atomic(records))
	return err
}

// unusedAfter returns the definitions that only these types' present versions use.
func (g *Registry) unusedAfter(entries []*entry) []string {
	g.mu.RLock()
	defer g.mu.RUnlock()
	unused, changed := map[string]bool{}, map[wire.TypeID]*entry{}
	for _, e := range entries {
		if before := g.types[e.ID()]; before != nil && before.Digest != "" {
			unused[before.Digest], changed[e.ID()] = true, e
		}
	}
	if len(unused) == 0 {
		return nil
	}
	for _, e := range entries {
		delete(unused, e.Digest)
	}
	for id, e := range g.types {
		if changed[id] == nil {
			delete(unused, e.Digest)
		}
	}
	return slices.Sorted(maps.Keys(unused))
}

// voidValues empties the cache of a retired type. The cache goes by ids, so a
// topic would otherwise have one value of it and one of the name's next type.
func (g *Registry) voidValues(retired *entry, journal Committer) error {
	const batchBytes = 1 << 20
	if g.snapshot == nil || retired.SchemaID == wire.SchemaVoid {
		return nil
	}
	values := g.snapshot()
	defer values.Close()
	var voids []byte
	for {
		r, _ := values.Next()
		if r != nil && r.Type() == retired.ID() {
			voids = wire.AppendRecord(voids, &wire.Draft{Type: r.Type(), Header: message.Header{
				Topic: r.Topic(retired.name), Voided: true, PublicationNanoTime: time.Now().UnixNano(),
			}})
		}
		if len(voids) >= batchBytes || r == nil && len(voids) > 0 {
			if _, err := journal.Commit(wire.Atomic(voids)); err != nil {
				return err
			}
			voids = nil
		}
		if r == nil {
			return nil
		}
	}
}

// Retire frees a type's name. The type keeps its id and its definition, so its messages stay readable.
func (g *Registry) Retire(request wire.RetireType, journal Committer) (wire.TypeInfo, error) {
	if err := checkTypeName(request.Name); err != nil {
		return wire.TypeInfo{}, err
	}
	g.registering.Lock()
	defer g.registering.Unlock()
	e := g.entry(request.ID())
	if request.ID() == 0 {
		e = g.latest(request.Name)
	}
	if e == nil || e.name != request.Name {
		return wire.TypeInfo{}, g.unknown(request.Name)
	}
	if e.Retired {
		return e.info(), nil
	}
	retired := *e
	retired.Format, retired.Retired = storedFormat, true
	return retired.info(), g.store([]*entry{&retired}, nil, journal)
}

func (g *Registry) unknown(name string) error {
	const mostCompared = 1024 // among more, a near name is likely another type, and costly to find
	g.mu.RLock()
	var names []string
	for _, e := range g.types {
		if len(g.types) > mostCompared {
			break
		} else if !e.Retired {
			names = append(names, e.name)
		}
	}
	g.mu.RUnlock()
	slices.Sort(names)
	unknown := problem.New(problem.NotFound, "no type has the name %.300q", name)
	if nearest := problem.Nearest(name, names); nearest != "" {
		return unknown.Fix("did you mean %q?", nearest)
	}
	return unknown.Fix("see `ordo schema list`")
}

// Find returns one type, with its definition unless the caller has that.
func (g *Registry) Find(request wire.FindType) (wire.TypeInfo, error) {
	e := g.entry(request.ID())
	if request.Name != "" {
		if e = g.latest(request.Name); e == nil || e.SchemaID == wire.SchemaVoid {
			return wire.TypeInfo{}, g.unknown(request.Name)
		}
	}
	if e == nil {
		return wire.TypeInfo{}, problem.New(problem.NotFound, "no type has the ids %s", request.ID()).Fix("see `ordo schema list --all`")
	}
	info := e.info()
	if e.definition != nil && e.Digest != request.Have {
		info.Definition = e.definition.text
	}
	return info, nil
}

func compareIDs(a, b wire.TypeIDs) int {
	return cmp.Or(cmp.Compare(a.SchemaID, b.SchemaID), cmp.Compare(a.TemplateID, b.TemplateID))
}

// List returns one page of the types, retired ones included, in the order of their ids.
func (g *Registry) List(request wire.ListTypes) wire.TypeList {
	const pageSize = 500
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.listed == nil {
		for id := range g.types {
			if id.Schema() != wire.SchemaVoid {
				g.listed = append(g.listed, id.IDs())
			}
		}
		slices.SortFunc(g.listed, compareIDs)
	}
	left := g.listed[sort.Search(len(g.listed), func(i int) bool { return compareIDs(g.listed[i], request.After) > 0 }):]
	list := wire.TypeList{Types: []wire.TypeInfo{}, More: len(left) > pageSize}
	for _, ids := range left[:min(len(left), pageSize)] {
		list.Types = append(list.Types, g.types[ids.ID()].info())
	}
	return list
}
