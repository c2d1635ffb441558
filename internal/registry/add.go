package registry

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/codec"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

const (
	maxDescriptionBytes = 1024
	maxTypesAtOnce      = 4096
	maxEarlier          = 128
)

// schemaFor is the schema id of each encoding's types, unless their owner chooses one.
var schemaFor = map[string]uint32{
	wire.EncodingFlexible: wire.SchemaJSON, wire.EncodingBytes: wire.SchemaBytes, wire.EncodingDTO: wire.SchemaDTO,
	wire.EncodingProtobuf: wire.SchemaCustom, wire.EncodingCustom: wire.SchemaCustom, wire.EncodingSBE: wire.SchemaNone,
}

// offer is a type as a request would have it.
type offer struct {
	entry
	layout *codec.Type // nil if its encoding has no definition
	// ownDescription is the definition's, which gives way to one that a person has written.
	ownDescription string
}

// Add registers types, or new versions of them: all of them or none. Adding the same again changes nothing.
func (g *Registry) Add(request wire.AddSchema, journal Committer) (list wire.TypeList, _ error) {
	offers, text, err := readOffers(request)
	if err != nil {
		return list, err
	}
	g.registering.Lock()
	defer g.registering.Unlock()
	var changed []*entry
	var fresh *definitionState
	newIDs := 0
	for _, o := range offers {
		held, err := g.heldFor(o, changed)
		if err != nil {
			return wire.TypeList{}, err
		}
		next, change := &o.entry, wire.ChangeAdded
		if held != nil {
			if next, change, err = o.succeed(held); err != nil {
				return wire.TypeList{}, err
			}
		} else if newIDs++; next.ID() == 0 {
			next.TypeIDs = g.nextID(schemaFor[next.Encoding], changed).IDs()
		}
		if next != held {
			next.Description = cmp.Or(next.Description, o.ownDescription)
			changed = append(changed, next)
		}
		if next != held && next.Digest != "" && next.Digest == o.Digest && !g.hasDefinition(o.Digest) {
			fresh = &definitionState{storedFormat, request.Encoding, text}
		}
		info := next.info()
		info.Change = change
		list.Types = append(list.Types, info)
	}
	if err = g.roomFor(newIDs); err == nil && len(changed) > 0 && !request.DryRun {
		err = g.store(changed, fresh, journal)
	}
	return list, err
}

func (g *Registry) hasDefinition(digest string) bool {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.definitions[digest] != nil
}

// readOffers checks all that does not depend on what is registered, and returns the definition to store.
func readOffers(request wire.AddSchema) (offers []*offer, text []byte, err error) {
	var schema *codec.Schema
	var digest string
	switch _, known := schemaFor[request.Encoding]; {
	case !known:
		return nil, nil, problem.New(problem.Usage, "%.40q is not an encoding", request.Encoding).Fix("use flexible, bytes, dto, sbe, protobuf or custom")
	case len(request.Definition) > wire.MaxDefinitionBytes:
		return nil, nil, problem.New(problem.TooLarge, "the definition is over %d bytes", wire.MaxDefinitionBytes).Fix("split it")
	case codec.Described(request.Encoding):
		if schema, err = codec.Parse(request.Encoding, request.Definition); err != nil {
			return nil, nil, err
		}
		text, digest = schema.Definition, digestOf(schema.Definition)
	case len(request.Definition) > 0:
		return nil, nil, problem.New(problem.Usage, "a %s type has no definition", request.Encoding).Fix("leave it out")
	}
	wanted := request.Types
	if len(wanted) == 0 && schema != nil {
		for _, t := range schema.Types {
			wanted = append(wanted, wire.NewType{Message: t.Message})
		}
	}
	if len(wanted) == 0 || len(wanted) > maxTypesAtOnce {
		return nil, nil, problem.New(problem.Usage, "there are %d types to add", len(wanted)).Fix("name 1 to %d", maxTypesAtOnce)
	}
	named := map[string]bool{}
	for _, w := range wanted {
		o, err := readOffer(w, request.Encoding, schema)
		if err != nil {
			return nil, nil, err
		}
		if named[o.name] {
			return nil, nil, problem.New(problem.Usage, "two types would have this name").In("%s", o.name).Fix("add them one at a time, each with its own")
		}
		o.Digest, named[o.name], offers = digest, true, append(offers, o)
	}
	return offers, text, nil
}

func readOffer(w wire.NewType, encoding string, schema *codec.Schema) (_ *offer, err error) {
	o := &offer{entry: entry{name: w.Name, typeState: typeState{
		TypeIDs: w.TypeIDs, Format: storedFormat, Encoding: encoding, Version: 1, Description: w.Description,
	}}}
	if schema != nil {
		if o.layout, err = schema.Type(cmp.Or(w.Message, w.Name)); err != nil {
			return nil, err
		}
		o.name, o.Message = cmp.Or(w.Name, o.layout.Name), o.layout.Message
		o.ownDescription = strings.ToValidUTF8(o.layout.Description[:min(len(o.layout.Description), maxDescriptionBytes)], "")
	}
	if err := checkTypeName(o.name); err != nil {
		return nil, err
	}
	wrong := func(format string, args ...any) *problem.Problem {
		return problem.New(problem.Usage, format, args...).In("%s", o.name)
	}
	switch ownIDs := schemaFor[encoding] == wire.SchemaCustom; {
	case len(w.Description) > maxDescriptionBytes:
		return nil, wrong("the description is over %d bytes", maxDescriptionBytes).Fix("shorten it")
	case encoding == wire.EncodingSBE && fixedID(o.layout) == 0:
		return nil, wrong("its schema id and its template id are both 0").Fix("change one")
	case encoding == wire.EncodingSBE && (w.ID() == 0 || w.ID() == fixedID(o.layout)):
		o.TypeIDs = fixedID(o.layout).IDs()
	case w.ID() != 0 && !ownIDs:
		return nil, wrong("the ids of a type in the encoding %s cannot be chosen", encoding).Fix("leave them out")
	case w.SchemaID > wire.MaxOwnSchema:
		return nil, wrong("the schema id %d is in Ordo's own range", w.SchemaID).Fix("use one up to %d", wire.MaxOwnSchema)
	}
	return o, nil
}

// heldFor returns the type that an offer would be the next version of, or nil if it is a new one.
func (g *Registry) heldFor(o *offer, planned []*entry) (*entry, error) {
	taken := func(format string, args ...any) *problem.Problem {
		return problem.New(problem.Conflict, format, args...).In("%s", o.name)
	}
	const retireIt = "choose another name, or free this one with `ordo schema retire`"
	held := g.latest(o.name)
	if held == nil || held.Retired {
		held = g.entry(o.ID())
	}
	if i := slices.IndexFunc(planned, func(e *entry) bool { return e.ID() == o.ID() }); i >= 0 {
		held = planned[i]
	}
	switch {
	case held == nil:
		return nil, nil
	case held.name != o.name || held.Retired && schemaFor[held.Encoding] != schemaFor[o.Encoding]:
		return nil, taken("the ids %s belong to the %s type %s, and to its stored messages", o.ID(), held.Encoding, held.name).
			Fix("give this one another schema id or template id")
	case schemaFor[held.Encoding] != schemaFor[o.Encoding]:
		return nil, taken("the type's encoding is %s, not %s", held.Encoding, o.Encoding).Fix(retireIt)
	case o.ID() != 0 && o.ID() != held.ID():
		return nil, taken("the type's ids are %s, not %s", held.ID(), o.ID()).Fix(retireIt)
	}
	return held, nil
}

// mark is short for a definition and a message in it.
func (s *typeState) mark() string { return digestOf([]byte(s.Digest + s.Message))[:16] }

func (s *typeState) remember(mark string) {
	s.Earlier = append(slices.Clone(s.Earlier[max(0, len(s.Earlier)-maxEarlier+1):]), mark)
}

// succeed returns what a type becomes by an offer, which is held itself if nothing need be stored.
func (o *offer) succeed(held *entry) (_ *entry, change string, _ error) {
	next, change := *held, wire.ChangeNone
	next.Format, next.Retired = storedFormat, false
	known := o.layout == nil || o.mark() == held.mark() || slices.Contains(held.Earlier, o.mark())
	if !known {
		newer, err := o.isNewerThan(held)
		if err != nil {
			return nil, "", err
		}
		if newer {
			next.remember(held.mark())
			next.Version, next.Encoding, next.Digest, next.Message, change = held.Version+1, o.Encoding, o.Digest, o.Message, wire.ChangeUpdated
		} else {
			next.remember(o.mark())
		}
	}
	if o.Description != "" && o.Description != held.Description {
		next.Description, change = o.Description, wire.ChangeUpdated
	}
	if held.Retired {
		change = wire.ChangeAdded
	}
	if known && change == wire.ChangeNone {
		return held, change, nil
	}
	return &next, change, nil
}

// isNewerThan is false for a definition that says the same as the one held, or is plainly an older one.
func (o *offer) isNewerThan(held *entry) (bool, error) {
	if held.codec == nil {
		return true, nil // a custom type gains descriptors
	}
	current, err := held.codec()
	if err != nil {
		return false, err
	}
	forward, backward := codec.CheckCompatible(current, o.layout), codec.CheckCompatible(o.layout, current)
	// Only SBE numbers its versions. Elsewhere an older definition looks like a newer one that has lost a field.
	if forward == nil || backward == nil && o.Encoding == wire.EncodingSBE {
		return backward != nil, nil
	}
	why := problem.From(forward, problem.Conflict)
	cause := why.Cause
	if why.At != "" {
		cause = why.At + ": " + cause
	}
	refusal := problem.New(problem.Conflict, "this cannot follow version %d: %s", held.Version, cause).In("%s", o.name)
	if refusal.Mend = why.Mend; held.Retired {
		return false, refusal.Fix("a retired type keeps its ids, %s, so give this one another schema id or template id", held.ID())
	}
	return false, refusal
}

// fixedID returns the ids that a type's schema gives it, or 0.
func fixedID(t *codec.Type) wire.TypeID { return wire.NewTypeID(t.SchemaID, t.TemplateID) }
