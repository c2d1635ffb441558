package sbe

import (
	"slices"

	"github.com/ordo-bus/ordo/internal/problem"
)

// CheckCompatible returns nil if newer can take the place of older: each reads
// what the other writes, and every field of older keeps its name and meaning.
// Otherwise the problem's place is the path of the first field that breaks.
func CheckCompatible(older, newer *Message) error {
	was, is := older.Schema, newer.Schema
	var p *problem.Problem
	switch {
	case was.ID != is.ID:
		p = changed("the schema id", was.ID, is.ID)
	case older.TemplateID != newer.TemplateID:
		p = changed("the template id", older.TemplateID, newer.TemplateID)
	case was.Order != is.Order:
		p = breaks("the byte order changed")
	case was.Header.layout() != is.Header.layout():
		p = breaks("the layout of the message header changed")
	default:
		p = evolution{was.Version}.body(&older.Body, &newer.Body, true)
		if p == nil && is.Version < was.Version {
			p = breaks("the schema's version fell from %d to %d", was.Version, is.Version)
		}
	}
	if p != nil {
		return within(older.Name, p)
	}
	return nil
}

func breaks(format string, args ...any) *problem.Problem {
	return problem.New(problem.Conflict, format+", which would break existing readers or stored messages", args...).
		Fix("keep it as it was and add a new field, or use a new message name and id")
}

func changed(what string, from, to any) *problem.Problem {
	return breaks("%s changed from %v to %v", what, from, to)
}

// layout leaves out the bound, which only writers heed.
func (s Slot) layout() Slot { return Slot{Offset: s.Offset, Size: s.Size} }

func (f Framing) layout() Framing {
	return Framing{f.Size, f.BlockLength.layout(), f.NumGroups.layout(), f.NumData.layout()}
}

func (h Header) layout() Header {
	return Header{h.Framing.layout(), h.TemplateID.layout(), h.SchemaID.layout(), h.Version.layout()}
}

// evolution compares a message with what it was at a version.
type evolution struct {
	version uint32
}

func (ev evolution) body(was, is *Body, isRoot bool) *problem.Problem {
	for _, f := range was.Fields {
		i, ok := is.names.index[f.Name]
		if !ok || i >= len(is.Fields) {
			return within(f.Name, breaks("the field was removed or renamed"))
		}
		if p := sameField(f, is.Fields[i]); p != nil {
			return within(f.Name, p)
		}
	}
	for _, f := range is.Fields {
		if _, known := was.names.index[f.Name]; !known && f.Constant == nil {
			if p := ev.added(&f.Member); p != nil {
				return p
			}
		}
	}
	for i, g := range was.Groups {
		if i >= len(is.Groups) || is.Groups[i].Name != g.Name {
			return within(g.Name, breaks("the group was removed, renamed or moved"))
		}
		if p := ev.sameGroup(g, is.Groups[i]); p != nil {
			return within(g.Name, p)
		}
	}
	for i, d := range was.Data {
		if i >= len(is.Data) || is.Data[i].Name != d.Name {
			return within(d.Name, breaks("the data was removed, renamed or moved"))
		}
		if p := sameData(d, is.Data[i]); p != nil {
			return within(d.Name, p)
		}
	}
	// An older reader cannot measure a group or data that it does not know, so
	// they can be added only where it has nothing more to read.
	for _, g := range is.Groups[len(was.Groups):] {
		if p := ev.appended(&g.Member, isRoot && len(was.Data) == 0); p != nil {
			return p
		}
	}
	for _, d := range is.Data[len(was.Data):] {
		if p := ev.appended(&d.Member, isRoot); p != nil {
			return p
		}
	}
	return nil
}

func (ev evolution) added(m *Member) *problem.Problem {
	if m.Since > ev.version {
		return nil
	}
	next := uint64(ev.version) + 1
	return within(m.Name, problem.New(problem.Conflict, "it is new, but its sinceVersion says that stored messages of version %d have it", ev.version).
		Fix(`give it sinceVersion="%d", and the schema version="%d"`, next, next))
}

func (ev evolution) appended(m *Member, atEnd bool) *problem.Problem {
	if atEnd {
		return ev.added(m)
	}
	return within(m.Name, problem.New(problem.Conflict, "existing readers would take its bytes for what follows it").
		Fix("add a group or data only at the very end of the message"))
}

func (ev evolution) sameGroup(was, is *Group) *problem.Problem {
	switch a, b := was.Dimension, is.Dimension; {
	case was.Since != is.Since:
		return changed("sinceVersion", was.Since, is.Since)
	case a.layout() != b.layout() || a.Count.layout() != b.Count.layout():
		return breaks("the layout of the group's header changed")
	}
	return ev.body(&was.Body, &is.Body, false)
}

func sameData(was, is *Data) *problem.Problem {
	switch {
	case was.Since != is.Since:
		return changed("sinceVersion", was.Since, is.Since)
	case was.Prefix != is.Prefix || was.Length.layout() != is.Length.layout():
		return breaks("the layout of the length changed")
	}
	return sameCharset(was.Charset, is.Charset)
}

func sameCharset(was, is *Charset) *problem.Problem {
	if was == is || was == ASCII && is == UTF8 { // ASCII is read as UTF-8
		return nil
	}
	return breaks("the character encoding changed")
}

func (f *Field) presence() string {
	switch {
	case f.Constant != nil:
		return "constant"
	case f.Optional:
		return "optional"
	}
	return "required"
}

func sameField(was, is *Field) *problem.Problem {
	a, b := was.Type, is.Type
	switch {
	case was.presence() != is.presence():
		return changed("the presence", was.presence(), is.presence())
	case was.Since != is.Since:
		return changed("sinceVersion", was.Since, is.Since)
	case was.Constant != nil && was.Constant.json != is.Constant.json:
		return changed("the constant", was.Constant.json, is.Constant.json)
	case was.Constant != nil:
		return nil
	case a.shape() != b.shape():
		return changed("the type", a.shape(), b.shape())
	case a.Primitive != b.Primitive:
		return changed("the encoding type", a.Primitive.Name, b.Primitive.Name)
	case was.Offset != is.Offset:
		return changed("the offset", was.Offset, is.Offset).Fix("add new fields after the existing ones")
	case a.Kind == Composite:
		return sameComposite(a, b, was.Optional)
	case was.Optional && a.Null != b.Null:
		return changed("the null value", a.Primitive.Format(a.Null), a.Primitive.Format(b.Null))
	case a.Kind == Text:
		return sameCharset(a.Charset, b.Charset)
	}
	for _, v := range a.Values {
		i, ok := b.names.index[v.Name]
		if !ok {
			return breaks("the value %q was removed or renamed", v.Name)
		}
		if b.Values[i].Bits != v.Bits {
			return breaks("the value %q is encoded differently", v.Name)
		}
	}
	return nil
}

func sameComposite(was, is *Type, optional bool) *problem.Problem {
	for _, m := range was.Members {
		i, ok := is.names.index[m.Name]
		if !ok {
			return within(m.Name, breaks("the member was removed or renamed"))
		}
		if p := sameField(m, is.Members[i]); p != nil {
			return within(m.Name, p)
		}
	}
	isNew := func(m *Field) bool {
		_, known := was.names.index[m.Name]
		return !known
	}
	if i := slices.IndexFunc(is.Members, isNew); i >= 0 {
		return within(is.Members[i].Name, breaks("the member was added to a composite"))
	}
	a, _ := was.Leading()
	b, _ := is.Leading()
	if optional && a.Null != b.Null {
		return changed("the null value", a.Primitive.Format(a.Null), b.Primitive.Format(b.Null))
	}
	return nil
}
