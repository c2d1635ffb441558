package typed

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/codec"
	"github.com/ordo-bus/ordo/internal/expr/jsonwalk"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

// Encoder makes payloads fit their topics' types, as those were when it first met them. It is for one goroutine.
type Encoder struct {
	Client *client.Client

	targets map[string]*target
}

type target struct {
	encoding client.Encoding // empty while the name is free
	codec    *codec.Type
	// paths is the fields inside others, as a CSV column names them: bid.mantissa.
	paths map[string]bool
	text  []string
}

func (e *Encoder) target(ctx context.Context, name string) (*target, error) {
	if t := e.targets[name]; t != nil {
		return t, nil
	}
	info, err := e.Client.TypeNamed(ctx, name)
	if err != nil && !errors.Is(err, client.ErrNotFound) {
		return nil, err
	}
	t := &target{paths: map[string]bool{}}
	if err == nil && !info.Retired {
		if t.codec, err = Codec(info); err != nil {
			return nil, err
		}
		if t.encoding = info.Encoding; t.codec != nil {
			t.survey(t.codec.Fields(), "")
		}
	}
	if e.targets == nil || len(e.targets) == mostKept {
		e.targets = map[string]*target{}
	}
	e.targets[strings.Clone(name)] = t
	return t, nil
}

func (t *target) survey(fields []codec.Field, prefix string) {
	for _, f := range fields {
		if f.Text {
			t.text = append(t.text, prefix+f.Name)
		}
		if prefix != "" {
			t.paths[prefix+f.Name] = true
		}
		t.survey(f.Fields, prefix+f.Name+".")
	}
}

// TextColumns returns the CSV columns that a type takes as text, even where they look like numbers.
func (e *Encoder) TextColumns(ctx context.Context, name string) ([]string, error) {
	t, err := e.target(ctx, name)
	if err != nil {
		return nil, err
	}
	return t.text, nil
}

// Encode returns the payload to publish under a type's name.
func (e *Encoder) Encode(ctx context.Context, name string, payload message.Payload) (message.Payload, error) {
	t, err := e.target(ctx, name)
	switch {
	case err != nil:
		return payload, err
	case t.encoding == client.EncodingCustom && payload.IsJSON():
		return payload, problem.New(problem.InvalidMessage, "the type %s has a codec that Ordo does not know, so JSON cannot be made into it", name).
			Fix("publish its bytes with --raw")
	case t.codec == nil:
		return payload, nil
	}
	if text, err := payload.JSON(); err == nil && len(t.paths) > 0 && text[0] == '{' {
		payload = message.JSON(t.nest(nil, members(string(text)), ""))
	}
	data, err := t.codec.Encode(payload)
	if err != nil {
		return payload, misfit(err)
	}
	return message.Bytes(data), nil
}

// misfit blames the input, as for any other row that cannot be read.
func misfit(err error) error {
	p := *problem.From(err, problem.InvalidFile)
	p.Code = problem.InvalidFile
	return &p
}

type member struct{ name, value string }

func members(object string) (all []member) {
	for c := jsonwalk.Open(object); c.More(); {
		key, value := c.Member()
		all = append(all, member{jsonwalk.Unquote(key), value})
	}
	return all
}

// nest appends an object in which members such as bid.mantissa have moved inside their fields.
// A field whose members are all null, as empty cells are, is null.
func (t *target) nest(dst []byte, all []member, prefix string) []byte {
	if prefix != "" && !slices.ContainsFunc(all, func(m member) bool { return m.value != "null" }) {
		return append(dst, "null"...)
	}
	dst = append(dst, '{')
	var nested []string
	for i, m := range all {
		outer, _, inside := strings.Cut(m.name[len(prefix):], ".")
		if inside = inside && t.paths[m.name]; inside && slices.Contains(nested, outer) {
			continue
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		if !inside {
			dst = append(append(jsonwalk.AppendQuoted(dst, m.name[len(prefix):]), ':'), m.value...)
			continue
		}
		path := prefix + outer + "."
		inner := slices.DeleteFunc(slices.Clone(all), func(m member) bool { return !t.paths[m.name] || !strings.HasPrefix(m.name, path) })
		dst, nested = t.nest(append(jsonwalk.AppendQuoted(dst, outer), ':'), inner, path), append(nested, outer)
	}
	return append(dst, '}')
}
