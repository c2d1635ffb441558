package codec

import "github.com/ordo-bus/ordo/internal/codec/dto"

type dtoLayout struct{ *dto.Shape }

func parseDTO(definition []byte) (*Schema, error) {
	shape, err := dto.Parse(definition)
	if err != nil {
		return nil, err
	}
	only := &Type{layout: dtoLayout{shape}}
	return &Schema{Definition: definition, Types: []*Type{only}, find: func(string) *Type { return only }}, nil
}

func (l dtoLayout) allows(newer layout) error {
	return dto.CheckCompatible(l.Shape, newer.(dtoLayout).Shape)
}

func (l dtoLayout) Fields() (fields []Field) {
	shape := l.Shape
	for shape.Of != nil {
		shape = shape.Of
	}
	for _, f := range shape.Fields {
		fields = append(fields, Field{Name: f.Name, Type: f.String(), Text: f.IsText(), Fields: dtoLayout{&f.Shape}.Fields()})
	}
	return fields
}
