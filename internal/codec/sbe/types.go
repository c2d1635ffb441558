package sbe

import (
	"maps"
	"slices"
	"strings"
)

// plain returns the type of a bare primitive.
func plain(primitive Primitive) *Type {
	t := &Type{Primitive: primitive, Size: primitive.Size, Length: 1, Null: primitive.null(), weight: 1}
	t.Min, t.Max = primitive.Range()
	if primitive.Class == Char {
		t.Kind, t.Charset = Text, ASCII
	}
	return t
}

// standIn takes the place of a type that could not be read.
func standIn() *Type { return plain(primitives["uint8"]) }

// named returns the type that an element refers to, building it on first use.
func (p *parser) named(user *element, name string) *Type {
	if p.err != nil {
		return standIn()
	}
	t, begun := p.types[name]
	declaration := p.declared[name]
	primitive, isPrimitive := primitives[name]
	switch {
	case t != nil:
		return t
	case isPrimitive && (begun || declaration == nil):
		return plain(primitive)
	case begun:
		p.fail(user, "", "type %q is defined in terms of itself", name)
		return standIn()
	case declaration == nil:
		p.fail(user, suggest(name, p.typeNames(), "declare it in <types>"), "there is no type %s", show(name))
		return standIn()
	}
	p.types[name] = nil
	t = p.build(declaration)
	p.types[name] = t
	return t
}

func (p *parser) build(e *element) *Type {
	p.depth++
	defer func() { p.depth-- }()
	t := standIn()
	switch {
	case p.depth > maxDepth:
		t.depth = p.depth
	case e.tag == "type":
		t = p.simple(e)
	case e.tag == "composite":
		t = p.composite(e)
	default:
		t = p.enumOrSet(e)
	}
	if t.depth > maxDepth {
		p.fail(e, "", "types are nested more than %d deep", maxDepth)
	}
	t.Name, t.Description, t.since = p.name(e), e.attr("description"), p.since(e)
	return t
}

func (p *parser) simple(e *element) *Type {
	name := p.required(e, "primitiveType")
	primitive, ok := primitives[name]
	if !ok {
		names := slices.Sorted(maps.Keys(primitives))
		p.fail(e, suggest(name, names, "use one of "+strings.Join(names, ", ")), "%s is not a primitive type", show(name))
		return standIn()
	}
	t := plain(primitive)
	t.Length = int(p.count(e, "length", 1, uint64(maxBlockBytes/primitive.Size)))
	t.Size *= t.Length
	if t.Kind == Number && t.Length != 1 {
		t.Kind = Array
	}
	if name := e.attr("characterEncoding"); name != "" {
		if t.Charset = charsets[charsetKey(name)]; t.Charset == nil {
			p.fail(e, "use "+charsetNames, "the character encoding %s is not supported", show(name))
			return standIn()
		}
	}
	if primitive.Class != Char {
		t.Min, t.Max = p.bound(e, "minValue", primitive, t.Min), p.bound(e, "maxValue", primitive, t.Max)
		if primitive.less(t.Max, t.Min) || primitive.IsNaN(t.Min) || primitive.IsNaN(t.Max) {
			p.fail(e, "", "no value lies between minValue and maxValue")
		}
	}
	if t.Kind != Text || t.Length == 1 { // a char array is null when it is empty
		t.Null = p.nullValue(e, t)
	}
	switch p.presence(e) {
	case "optional":
		t.optional = true
	case "constant":
		t.constant = p.constant(e, t)
	}
	return t
}

func (p *parser) bound(e *element, name string, primitive Primitive, absent uint64) uint64 {
	if text := e.attr(name); text != "" {
		return p.literal(e, primitive, text)
	}
	return absent
}

func (p *parser) nullValue(e *element, t *Type) uint64 {
	if t.Primitive.Class == Char && e.attr("nullValue") == "0" {
		return 0 // XML cannot hold a NUL, so exchanges write this for it
	}
	return p.bound(e, "nullValue", t.Primitive, t.Null)
}

// literal reads a value that is written in the schema.
func (p *parser) literal(e *element, primitive Primitive, text string) uint64 {
	if primitive.Class == Char && len(text) == 1 {
		return uint64(text[0])
	}
	bits, ok := primitive.parse(text)
	if !ok {
		p.fail(e, "", "%s is not a value of %s", show(text), primitive.Name)
	}
	return bits
}

func (p *parser) constant(e *element, t *Type) *Constant {
	text := e.content()
	var enum *Type
	var value Value
	if ref := e.attr("valueRef"); ref != "" {
		if enum, value = p.valueRef(e, ref); p.err != nil {
			return &Constant{}
		}
		text = enum.Primitive.Format(value.Bits)
		if enum.Primitive.Class == Char {
			text = string(rune(value.Bits))
		}
	}
	switch {
	case t.Kind == Enum && t == enum:
		return &Constant{Bits: value.Bits, json: value.key}
	case t.Kind == Enum:
		p.fail(e, `add valueRef="`+t.Name+`.NAME"`, "the constant names no value of %q", t.Name)
	case t.Kind != Text && t.Kind != Number:
		p.fail(e, "", "only a number, text or an enum can be constant")
	case text == "":
		p.fail(e, "write it between the tags, or add a valueRef", "the constant has no value")
	case t.Kind == Text:
		return &Constant{Text: text, json: jsonString(text)}
	default:
		bits := p.literal(e, t.Primitive, text)
		return &Constant{Bits: bits, json: t.Primitive.Format(bits)}
	}
	return &Constant{}
}

// valueRef finds the value that "Enum.name" refers to.
func (p *parser) valueRef(e *element, ref string) (*Type, Value) {
	enumName, name, _ := strings.Cut(ref, ".")
	enum := p.named(e, enumName)
	if i, ok := enum.names.index[name]; ok && enum.Kind == Enum {
		return enum, enum.Values[i]
	}
	p.fail(e, "write it as Enum.name", "valueRef %s is not a value of an enum", show(ref))
	return nil, Value{}
}

func (p *parser) enumOrSet(parent *element) *Type {
	base := p.named(parent, p.required(parent, "encodingType"))
	single := (base.Kind == Number || base.Kind == Text) && base.Length == 1
	if class := base.Primitive.Class; !single || class == Float || parent.tag == "set" && class != Unsigned {
		p.fail(parent, "use one such as uint8", "%s cannot be the encodingType of this %s", show(parent.attr("encodingType")), parent.tag)
		return standIn()
	}
	t := plain(base.Primitive)
	t.Charset, t.byBits = nil, map[uint64]int{}
	childTag := "choice"
	if parent.tag == "set" {
		t.Kind, t.Null = Set, 0
	} else {
		childTag = "validValue"
		t.Kind, t.Null = Enum, p.nullValue(parent, base)
		t.optional = base.optional || p.presence(parent) == "optional"
	}
	for i, e := range parent.children {
		if e.tag != childTag {
			p.misplaced(e, parent, "<"+childTag+">")
		}
		v := Value{Member: p.member(e), Bits: p.literal(e, t.Primitive, e.content())}
		p.unique(e, &t.names)
		if other, taken := t.byBits[v.Bits]; taken {
			p.fail(e, "give each its own", "%q and %q have the same value", t.Values[other].Name, v.Name)
		}
		if t.Kind == Set && v.Bits >= uint64(8*t.Size) {
			p.fail(e, "give the set a wider encodingType", "%s has no bit %d", t.Primitive.Name, v.Bits)
		}
		t.byBits[v.Bits] = i
		t.Values = append(t.Values, v)
	}
	t.weight += len(t.Values)
	return t
}

func (p *parser) composite(parent *element) *Type {
	t := &Type{Kind: Composite, weight: 1}
	for _, e := range parent.children {
		var f *Field
		switch e.tag {
		case "ref":
			f = p.field(e, p.named(e, p.required(e, "type")))
		case "type", "enum", "set", "composite":
			f = p.field(e, p.build(e))
		default:
			p.misplaced(e, parent, "<type>, <enum>, <set>, <composite> or <ref>")
			return standIn()
		}
		f.Since = 0 // a composite is read whole or not at all
		p.unique(e, &t.names)
		t.Size = p.place(e, f, t.Size)
		t.Members = append(t.Members, f)
		if t.first == nil && f.Size() > 0 {
			t.first = f
		}
		t.depth = max(t.depth, f.Type.depth+1)
		t.weight = min(t.weight+f.weight(), maxWeight+1)
	}
	return t
}
