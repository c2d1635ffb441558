package sbe

import (
	"encoding/json"
	"fmt"
	"slices"
)

// FieldInfo describes a field, a group or variable data to a person.
type FieldInfo struct {
	Name        string          `json:"name"`
	Type        string          `json:"type"` // such as "uint32", "char[8]", "enum", "set", "composite", "group", "text" or "bytes"
	Description string          `json:"description,omitempty"`
	Optional    bool            `json:"optional,omitempty"`
	Constant    json.RawMessage `json:"constant,omitempty"`
	Since       uint32          `json:"sinceVersion,omitempty"`
	Values      []string        `json:"values,omitempty"` // of an enum or a set
	Fields      []FieldInfo     `json:"fields,omitempty"` // of a composite or a group
}

// Describe lists what the body holds, in the order of its JSON.
func (b *Body) Describe() []FieldInfo {
	infos := describeFields(b.Fields)
	for _, g := range b.Groups {
		info := g.info("group")
		info.Fields = g.Describe()
		infos = append(infos, info)
	}
	for _, d := range b.Data {
		if d.Charset == nil {
			infos = append(infos, d.info("bytes"))
		} else {
			infos = append(infos, d.info("text"))
		}
	}
	return infos
}

func (m *Member) info(typeName string) FieldInfo {
	return FieldInfo{Name: m.Name, Type: typeName, Description: m.Description, Since: m.Since}
}

func describeFields(fields []*Field) []FieldInfo {
	var infos []FieldInfo
	for _, f := range fields {
		info := f.info(f.Type.shape())
		info.Optional, info.Fields = f.Optional, describeFields(f.Type.Members)
		if f.Constant != nil {
			info.Constant = json.RawMessage(f.Constant.json)
		} else if f.Type.Kind != Composite {
			info.Values = slices.Clone(f.Type.names.list)
		}
		infos = append(infos, info)
	}
	return infos
}

func (t *Type) shape() string {
	switch {
	case t.Kind == Enum:
		return "enum"
	case t.Kind == Set:
		return "set"
	case t.Kind == Composite:
		return "composite"
	case t.Length != 1:
		return fmt.Sprintf("%s[%d]", t.Primitive.Name, t.Length)
	}
	return t.Primitive.Name
}
