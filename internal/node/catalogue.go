package node

import (
	"maps"
	"slices"

	"github.com/ordo-bus/ordo/internal/document"
)

// Catalogue is the set of types that workflows may use. It never changes: its
// methods return new catalogues.
type Catalogue struct {
	types     []*Type
	withheld  map[string]refusal // by type name
	journaled bool
}

type refusal struct{ cause, mend string }

// NewCatalogue returns a catalogue of these types.
func NewCatalogue(types ...*Type) *Catalogue { return new(Catalogue).With(types...) }

// With adds types. One that has the name of an earlier type replaces it.
func (c *Catalogue) With(types ...*Type) *Catalogue {
	next := &Catalogue{slices.Clone(c.types), maps.Clone(c.withheld), c.journaled}
	for _, t := range types {
		next.types = append(slices.DeleteFunc(next.types, func(old *Type) bool { return old.Name == t.Name }), t)
		delete(next.withheld, t.Name)
	}
	return next
}

// Withhold refuses a type by name, whether or not the catalogue has it. The
// cause completes the sentence "the node type X ...".
func (c *Catalogue) Withhold(name, cause, mend string) *Catalogue {
	next := &Catalogue{c.types, map[string]refusal{}, c.journaled}
	maps.Copy(next.withheld, c.withheld)
	next.withheld[name] = refusal{cause, mend}
	return next
}

// Journaled is for a host that stores messages. Its workflows are refused if
// an option that becomes part of a message holds a secret.
func (c *Catalogue) Journaled() *Catalogue { return &Catalogue{c.types, c.withheld, true} }

// Types lists the types in the order added, withheld ones included.
func (c *Catalogue) Types() []*Type { return slices.Clone(c.types) }

// Lookup finds a type by its name or an alias. It returns nil if there is none.
func (c *Catalogue) Lookup(name string) *Type {
	for _, t := range c.types {
		if t.Name == name || slices.Contains(t.Aliases, name) {
			return t
		}
	}
	return nil
}

// Resolve finds the type that a file names, or reports why it cannot be used.
func (c *Catalogue) Resolve(name *document.Value, report *document.Report) *Type {
	t, canonical := c.Lookup(name.Text), name.Text
	if t != nil {
		canonical = t.Name
	}
	if why, withheld := c.withheld[canonical]; withheld {
		report.Refuse(name.At, why.mend, "the node type %s %s", canonical, why.cause)
		return nil
	}
	if t == nil {
		var names []string
		for _, t := range c.types {
			names = append(names, t.Name)
		}
		report.Refuse(name.At, document.Suggest(name.Text, names), "%.80q is not a node type", name.Text)
	}
	return t
}
