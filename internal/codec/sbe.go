package codec

import (
	"strings"

	"github.com/ordo-bus/ordo/internal/codec/sbe"
)

type sbeLayout struct{ *sbe.Message }

func parseSBE(definition []byte) (*Schema, error) {
	parsed, err := sbe.Parse("schema", string(definition))
	if err != nil {
		return nil, err
	}
	s, byName := &Schema{Definition: definition}, map[string]*Type{}
	for _, m := range parsed.Messages {
		t := &Type{Name: m.Name, Message: m.Name, Description: m.Description, SchemaID: parsed.ID, TemplateID: m.TemplateID, layout: sbeLayout{m}}
		s.Types, byName[m.Name] = append(s.Types, t), t
	}
	s.find = func(name string) *Type { return byName[name] }
	return s, nil
}

func (l sbeLayout) allows(newer layout) error {
	return sbe.CheckCompatible(l.Message, newer.(sbeLayout).Message)
}

func (l sbeLayout) Fields() []Field { return sbeFields(l.Describe()) }

func sbeFields(infos []sbe.FieldInfo) (fields []Field) {
	for _, f := range infos {
		fields = append(fields, Field{
			Name: f.Name, Type: f.Type, Description: f.Description, Optional: f.Optional, Values: f.Values, Fields: sbeFields(f.Fields),
			Text: f.Type == "text" || f.Type == "bytes" || strings.HasPrefix(f.Type, "char"),
		})
	}
	return fields
}
